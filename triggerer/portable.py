"""Objects that travel between processes as a class path and their constructor's arguments."""

import functools
import importlib
import inspect
import sys
from typing import Any, Self

from triggerer.errors import CodeChanged, UsageError, explain
from triggerer.loading.modules import resolve


class Portable:
    """Remembers how it was constructed, so that another process can construct its equal."""

    _constructed_with: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        # Not a plain assignment, which a frozen dataclass would refuse.
        object.__setattr__(instance, "_constructed_with", (args, kwargs))
        return instance

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The class path and keyword arguments that rebuild this object. Define your own to store something else."""
        args, kwargs = self._constructed_with
        cls: type = type(self)
        names = _positional_names(cls)
        if len(args) > len(names):
            raise UsageError(
                f"{type(self).__name__} takes arguments that have no name; name them, or define serialize()"
            )
        return path_of(type(self)), dict(zip(names, args, strict=False)) | kwargs


@functools.cache
def _positional_names(cls: type) -> list[str]:
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]  # type: ignore[misc]
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    if not names and cls.__base__ and any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return _positional_names(cls.__base__)
    return names


def path_of(target: Any) -> str:
    """The path by which another process finds a class or a function.

    One of ours is known by its public name, as in `triggers:S3KeyTrigger`, so that stored waits outlast a move.
    """
    package = target.__module__.partition(".")[0]
    if package in ("triggerer", "triggers"):
        ours = importlib.import_module(package)
        if target.__qualname__ in ours.__all__ and getattr(ours, target.__qualname__) is target:
            return f"{package}:{target.__qualname__}"
    if "<" in target.__qualname__:
        raise UsageError(
            f"{target.__qualname__} has no name that another process can import; define it at the top level of its file"
        )
    return f"{target.__module__}.{target.__qualname__}"


def with_shared_names(members: dict[str, Any]) -> dict[str, Any]:
    """Each wait would otherwise keep its own copy of every name that it was decoded with."""
    return {sys.intern(name): value for name, value in members.items()}


def rebuild(classpath: str, kwargs: dict[str, Any]) -> Any:
    cls = resolve(classpath)
    try:
        return cls(**with_shared_names(kwargs))
    except TypeError as error:
        raise CodeChanged(f"{cls.__name__} no longer takes its stored arguments: {explain(error)}") from None
