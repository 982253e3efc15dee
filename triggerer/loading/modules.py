"""Imports users' code: DAG files under private module names, so that none hides a package."""

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import pkgutil
import sys
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from urllib.parse import unquote

from triggerer.errors import CodeChanged, CodeMissing, UsageError, explain, nearest
from triggerer.loading.namesakes import PACKAGES, Namesakes

_PREFIX = "dagfile:"
_TURN_SECONDS = 20  # An import that hangs must not hold up the others for good.

_folder = Path()
_loaded: dict[str, ModuleType] = {}
_resolved: dict[str, Any] = {}
_moved: dict[str, str] = {}  # A DAG file that is gone, and the one that has its DAG now.
_digests: dict[str, int] = {}  # Of each of the folder's files, as it was last imported.
_code_of: weakref.WeakKeyDictionary[type, dict[str, int]] = weakref.WeakKeyDictionary()
_loading: dict[str, threading.RLock] = {}
_turn = threading.RLock()


class _FreshSource(importlib.machinery.SourceFileLoader):
    """Skips cached bytecode, which misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        _digests[self.path] = zlib.crc32(source := self.get_data(self.path))
        return self.source_to_code(source, self.path)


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
    _digests.clear()
    _resolved.clear()
    _moved.clear()
    for name, module in list(sys.modules.items()):
        if isinstance(getattr(getattr(module, "__spec__", None), "loader", None), _FreshSource):
            del sys.modules[name]


def forget_files(files: Iterable[str]) -> None:
    """Import these DAG files anew, should they be needed again."""
    _resolved.clear()
    _moved.clear()
    for file in files:
        if module := _loaded.pop(file, None):
            sys.modules.pop(module.__name__, None)


def reaches_all(changed: Iterable[str]) -> bool:
    """Whether a change can alter what an import gives although no process has read the path: a new namesake does."""
    return any(path.partition("/")[0].removesuffix(".py") in PACKAGES for path in changed)


def is_loaded(file: str) -> bool:
    return file in _loaded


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


def module_of(file: str) -> str:
    return _PREFIX + file.removesuffix(".py").replace("%", "%25").replace(".", "%2E")


def load_file(file: str) -> ModuleType:
    """The module of a DAG file, given by its path within the folder. Its import errors pass through."""
    if file in _loaded:
        return _loaded[file]
    with _in_turn(), _loading.setdefault(file, threading.RLock()):  # A defaultdict may give two threads two locks.
        if file not in _loaded:
            name = module_of(file)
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


def _split(path: str) -> tuple[str, list[str]]:
    """The DAG file that a path starts with, and the names after it. It has a suffix only if that is unusual."""
    module, *names = path.removeprefix(_PREFIX).split(".")
    file = unquote(module)
    return file if file.lower().endswith(".py") else f"{file}.py", names


def file_of(path: str) -> str | None:
    """The DAG file that a dotted path leads into, if it does."""
    return _split(path)[0] if path.startswith(_PREFIX) else None


def resolve(path: str) -> Any:
    """The class or function at a dotted path, which may start with a DAG file's private name."""
    if path not in _resolved:
        try:
            if path.startswith(_PREFIX):
                file, names = _split(path)
                target: Any = load_file(_moved.get(file, file))
                for name in names:
                    target = getattr(target, name)
            else:
                with _in_turn():
                    target = pkgutil.resolve_name(path)
        except (Exception, SystemExit) as error:
            gone = isinstance(error, AttributeError | ModuleNotFoundError) and f"{error.name}." in f"{path}."
            message = f"cannot load {path.removeprefix(_PREFIX)}: {explain(error)}"
            raise (CodeChanged if gone else CodeMissing)(message) from None
        _resolved[path] = target
    return _resolved[path]


def follow_move(path: str, current_file: Callable[[], str | None]) -> None:
    """If `path` is in a DAG file that is gone, resolve it from now on in the one that `current_file` names."""
    file, _ = _split(path)
    is_gone = path.startswith(_PREFIX) and file not in _moved and not (_folder / file).exists()
    if is_gone and (now := current_file()) and now != file:
        _moved[file] = now


def note_code(cls: type) -> None:
    """Remember the files that a class of the folder was made from: its own, and the helpers that it may use."""
    own = {getattr(sys.modules.get(base.__module__), "__file__", None) for base in getattr(cls, "__mro__", ())}
    if own & _digests.keys():
        dag_files = {module.__file__ for module in list(_loaded.values())}
        _code_of.setdefault(
            cls, {path: crc for path, crc in _digests.copy().items() if path in own or path not in dag_files}
        )


def was_edited(cls: type) -> bool:
    try:
        return any(zlib.crc32(Path(path).read_bytes()) != crc for path, crc in _code_of.get(cls, {}).items())
    except OSError:
        return True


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
