"""Lets users' modules share a name with `sensors`, `triggers` or a module in them, with neither hidden.

Such a name always imports ours. What ours lacks comes from the user's namesake, and so does a name that both define
when the user's own code asks for it. The manual promises both. `pkgutil.extend_path` alone would never run their
`__init__.py`, and would hide their `sensors.py`, or their `sensors/s3.py`, behind ours.
"""

import ast
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGES = ("sensors", "triggers")
_SITE = Path(__file__).parents[2]


class Namesakes:
    """A finder for `sys.meta_path`. `load` gives the module of a file, by its path within `folder`."""

    def __init__(self, folder: Path, load: Callable[[str], ModuleType]) -> None:
        self._folder, self._load = folder, load

    def install(self) -> None:
        others = [finder for finder in sys.meta_path if not isinstance(finder, Namesakes)]
        is_first, sys.meta_path[:] = len(others) == len(sys.meta_path), [self, *others]
        if is_first and not any(
            os.path.exists(f"{self._folder}/{name}{end}") for name in PACKAGES for end in ("", ".py")
        ):
            return  # The usual case, and each fork comes through here.
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in PACKAGES and _our_spec(name):
                self.join(module)

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        """Ours, even when the user's folder is ahead of it on the path."""
        if name.partition(".")[0] not in PACKAGES or not (spec := _our_spec(name)):
            return None
        if self._file_of(name) or self._folder.joinpath(*name.split(".")).is_dir():
            spec.loader = _JoiningLoader(self, name, str(spec.origin))
        return spec

    def _file_of(self, name: str) -> str | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if (self._folder / file).is_file() and self._folder.resolve() != _SITE.resolve():
                return file
        return None

    def join(self, ours: ModuleType) -> None:
        """Make `ours` answer for its namesake too, if there is one."""
        ours.__class__ = ModuleType
        theirs = self._folder.joinpath(*ours.__name__.split("."))
        if "." in ours.__name__ and "__path__" in vars(ours):  # `extend_path` sees to the top of each package.
            ours.__path__[1:] = [str(theirs)] if theirs.is_dir() else []
        file = self._file_of(ours.__name__) or ""
        if not file:
            return
        # Read, not run: a namesake that is broken, or is a DAG file, must not touch those who want nothing from it.
        defined: set[str] = set()
        with suppress(SyntaxError, ValueError, OSError):
            defined = set(_names(ast.parse((self._folder / file).read_bytes()).body, ours.__name__))
        load, inside = self._load, os.path.join(self._folder, "")

        class Joined(ModuleType):
            def __getattribute__(self, name: str) -> Any:
                if name in defined and not name.startswith("__"):
                    caller = sys._getframe(1).f_code.co_filename
                    if caller.startswith(inside) and "site-packages" not in caller and name in vars(load(file)):
                        return getattr(load(file), name)
                try:
                    return super().__getattribute__(name)
                except (AttributeError, ImportError):
                    if name.startswith("__") or not hasattr(load(file), name):
                        raise
                return getattr(load(file), name)

        ours.__class__ = Joined


class _JoiningLoader(importlib.machinery.SourceFileLoader):
    def __init__(self, namesakes: Namesakes, name: str, path: str) -> None:
        super().__init__(name, path)
        self._namesakes = namesakes

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._namesakes.join(module)


def _our_spec(name: str) -> importlib.machinery.ModuleSpec | None:
    return importlib.machinery.PathFinder.find_spec(name, [str(_SITE.joinpath(*name.split(".")[:-1]))])


def _names(statements: list[ast.stmt], module: str) -> Iterator[str]:
    """The names that a file binds at its top level, other than by importing them from `module`."""
    for statement in statements:
        match statement:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                yield statement.name
            case ast.ImportFrom() if statement.level or statement.module != module:
                yield from (alias.asname or alias.name for alias in statement.names)
            case ast.Assign() | ast.AnnAssign():
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        yield node.id
            case ast.If() | ast.Try():
                yield from _names(statement.body + statement.orelse, module)
