"""Imports users' code: DAG files under private module names, so that none hides a package."""

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import pkgutil
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from urllib.parse import unquote

from triggerer.errors import CodeMissing, UsageError, explain, nearest
from triggerer.loading.namesakes import PACKAGES, Namesakes

_PREFIX = "dagfile:"
_TURN_SECONDS = 20  # An import that hangs must not hold up the others for good.

_folder = Path()
_loaded: dict[str, ModuleType] = {}
_resolved: dict[str, Any] = {}
_loading: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
_turn = threading.RLock()


class _FreshSource(importlib.machinery.SourceFileLoader):
    """Skips cached bytecode, which misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _find_in_folder(path: str) -> importlib.machinery.FileFinder:
    if not Path(path).is_relative_to(_folder) or "site-packages" in path or not Path(path).is_dir():
        raise ImportError
    return importlib.machinery.FileFinder(
        path,
        (importlib.machinery.ExtensionFileLoader, importlib.machinery.EXTENSION_SUFFIXES),
        (_FreshSource, importlib.machinery.SOURCE_SUFFIXES),
    )


def use_folder(folder: Path) -> None:
    """Take DAG files, and the modules that they import, from `folder` as it is now."""
    global _folder
    if _find_in_folder in sys.path_hooks:
        _forget()
    else:
        sys.path_hooks.insert(0, _find_in_folder)
    _folder = folder
    sys.path.append(str(folder))  # Last, so that a user's `email.py` hides nothing.
    Namesakes(folder, load_file).install()
    for name in PACKAGES:
        if (package := sys.modules.get(name)) and (folder / name).is_dir():
            package.__path__[:] = pkgutil.extend_path(list(package.__path__)[:1], name)


def _forget() -> None:
    sys.path.remove(str(_folder))
    importlib.invalidate_caches()
    for package in filter(None, map(sys.modules.get, ("sensors", "triggers"))):
        package.__path__[1:] = [path for path in package.__path__[1:] if Path(path).parent != _folder]
    _loaded.clear()
    _resolved.clear()
    for name, module in list(sys.modules.items()):
        if isinstance(getattr(getattr(module, "__spec__", None), "loader", None), _FreshSource):
            del sys.modules[name]


@functools.cache
def _has_airflow() -> bool:
    return importlib.machinery.PathFinder.find_spec("airflow") is not None


@contextlib.contextmanager
def _in_turn() -> Iterator[None]:
    """Airflow's modules import one another in circles, and two threads that enter them at once break it for good."""
    with contextlib.ExitStack() as stack:
        if _has_airflow() and _turn.acquire(timeout=_TURN_SECONDS):
            stack.callback(_turn.release)
        yield


def load_file(file: str) -> ModuleType:
    """The module of a DAG file, given by its path within the folder. Its import errors pass through."""
    if file in _loaded:
        return _loaded[file]
    with _in_turn(), _loading[file]:
        if file not in _loaded:
            name = _PREFIX + file.removesuffix(".py").replace("%", "%25").replace(".", "%2E")
            if name in sys.modules:  # It is this thread that is running it, and it has imported its own namesake.
                return sys.modules[name]
            _loaded[file] = _execute(name, _folder / file, ".".join(Path(file).parent.parts))
        return _loaded[file]


def _execute(name: str, path: Path, package: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path, loader=_FreshSource(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if package:
        module.__package__ = package
    try:
        spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


def resolve(path: str) -> Any:
    """The class or function at a dotted path, which may start with a DAG file's private name."""
    if path not in _resolved:
        try:
            if path.startswith(_PREFIX):
                module, *names = path.removeprefix(_PREFIX).split(".")
                file = unquote(module)  # The name keeps only a suffix that is not the usual one.
                target: Any = load_file(file if file.endswith((".PY", ".Py", ".pY")) else f"{file}.py")
                for name in names:
                    target = getattr(target, name)
            else:
                with _in_turn():
                    target = pkgutil.resolve_name(path)
        except (Exception, SystemExit) as error:
            raise CodeMissing(f"cannot load {path.removeprefix(_PREFIX)}: {explain(error)}") from None
        _resolved[path] = target
    return _resolved[path]


def users_export(package: str, name: str) -> Any:
    """A module of our `sensors` or `triggers`, or of a user's folder of that name. `namesakes.py` finds the rest."""
    if not name.startswith("__"):
        ours = sys.modules[package]
        if importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        if name[0].isupper():
            raise ImportError(f"{package} has no {name}{nearest(name, ours.__all__)}")
    raise AttributeError(name)


def load_driver(module: str, extra: str | None) -> Any:
    """Import an outside system's client library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        if extra is None:
            raise
        raise UsageError(
            f"{module} is not installed; in triggerer's source folder, run: pip install '.[{extra}]'"
        ) from None
