"""A package's public names, each imported on first use."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def _missing(package: str, name: str) -> Any:
    raise AttributeError(f"module {package!r} has no attribute {name!r}")


def on_use(
    package: str, modules: Mapping[str, tuple[str, ...]], otherwise: Callable[[str, str], Any] = _missing
) -> tuple[list[str], Callable[[str], Any]]:
    """The `__all__` and `__getattr__` of `package`, from the names that each of its modules gives."""
    homes = {name: f"{package}.{module}" for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        return getattr(importlib.import_module(homes[name]), name) if name in homes else otherwise(package, name)

    return sorted(homes), find
