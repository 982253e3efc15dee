"""A package's public names, each imported on first use."""

import ast
import sys
from collections.abc import Callable
from typing import Any


def _missing(package: str, name: str) -> Any:
    raise AttributeError(f"module {package!r} has no attribute {name!r}")


def on_use(package: str, otherwise: Callable[[str, str], Any] = _missing) -> tuple[list[str], Callable[[str], Any]]:
    """The `__all__` and `__getattr__` of `package`, from the `from … import X as X` lines that type checkers read."""
    with open(str(sys.modules[package].__file__), "rb") as source:
        blocks = [node.body for node in ast.parse(source.read()).body if isinstance(node, ast.If)]
    homes = {each.name: node for node in blocks[0] if isinstance(node, ast.ImportFrom) for each in node.names}

    def find(name: str) -> Any:
        if not (home := homes.get(name)):
            return otherwise(package, name)
        return getattr(__import__(str(home.module), vars(sys.modules[package]), None, [name], home.level), name)

    return sorted(homes), find
