"""How a trigger reaches a user's function: the stored row holds a reference, never code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from triggerer.host import host
from triggerer.portable import Portable, path_of, with_shared_names


@dataclass
class PokeReturnValue:
    """What `poke` or a check function may return: whether the wait is over, and then the sensor's value."""

    is_done: bool
    xcom_value: Any = None

    def __bool__(self) -> bool:
        return bool(self.is_done)


class UserFunction(Portable):
    """A function that a trigger can call without blocking its loop. A sensor makes one with `user_function`.

    With a `job`, `path` is an attribute of that job's task, and the function also gets the context values that its
    parameters name. With none, it is an import path. Arguments and results must be stored values.
    """

    def __init__(
        self,
        path: str,
        job: dict[str, Any] | None = None,
        label: str = "",
        on_loop: bool = False,
        in_thread: bool = False,
    ) -> None:
        if job:  # In place, since `Portable` keeps it too.
            members = with_shared_names(job)
            job.clear()
            job.update(members)
        self.path, self.job, self.label, self.on_loop, self.in_thread = path, job, label or path, on_loop, in_thread

    @classmethod
    def of(cls, function: Callable[..., Any] | str) -> UserFunction:
        """The reference to a top-level function, given as itself or by its import path."""
        if isinstance(function, UserFunction):
            return function
        return cls(function if isinstance(function, str) else path_of(function))

    async def __call__(self, *args: Any) -> Any:
        """The function's result."""
        return await host().call(self, args, False)

    async def test(self, *args: Any) -> PokeReturnValue:
        """Whether the result, which need not be storable, is true; with its value if it is a `PokeReturnValue`."""
        done, value, _ = await host().call(self, args, True)
        return PokeReturnValue(done, value)
