"""A package's public names, each imported on first use."""

import ast
import importlib
import sys
from collections.abc import Callable
from typing import Any


def _missing(package: str, name: str) -> Any:
    raise AttributeError(f"module {package!r} has no attribute {name!r}")


def on_use(package: str, otherwise: Callable[[str, str], Any] = _missing) -> tuple[list[str], Callable[[str], Any]]:
    """The `__all__` and `__getattr__` of `package`, from the `from … import X as X` lines that type checkers read."""
    with open(str(sys.modules[package].__file__), "rb") as source:
        imports = [node for node in ast.walk(ast.parse(source.read())) if isinstance(node, ast.ImportFrom)]
    homes = {each.name: str(node.module) for node in imports for each in node.names if each.asname == each.name}

    def find(name: str) -> Any:
        return getattr(importlib.import_module(homes[name]), name) if name in homes else otherwise(package, name)

    return sorted(homes), find
