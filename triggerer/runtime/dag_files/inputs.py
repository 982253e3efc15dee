"""Finds the files and folders that users' modules read as they are imported, so that the node can watch those too."""

import os
import stat
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from triggerer.errors import is_users_file
from triggerer.runtime.messages import Opened, Stamp

_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})

#: The paths that this process has told of.
opened: set[str] = set()


def stamp(path: str | Path) -> Stamp:
    """What changes when a file does, or when the names in a folder do."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return 0, 0, zlib.crc32(b"/".join(sorted(os.listdir(os.fsencode(path)))))
    except OSError:
        return 0, 0, -1
    return status.st_ctime_ns, status.st_size, status.st_ino


def report_inputs(folder: Path, tell: Callable[[Opened], None]) -> None:
    """From now on, `tell` of each path in the folder that is read while one of its modules is imported."""
    roots = f"{folder}/", f"{os.path.realpath(folder)}/"

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or isinstance(arguments[0], int) or (event == "open" and arguments[2] & os.O_WRONLY):
            return
        path = os.path.abspath(os.fsdecode(arguments[0] or ".")) + "/"
        root = next(filter(path.startswith, roots), None)
        if not root or not is_users_file(path) or not path.isprintable() or _is_bookkeeping(sys._getframe().f_back):
            return
        # In any thread, since an import may start some of its own.
        if any(_is_importing(frame, roots) for frame in sys._current_frames().values()):
            opened.add(name := os.path.relpath(path, root))
            tell(Opened(name, stamp(path[:-1])))

    sys.addaudithook(hook)


def _is_bookkeeping(caller: FrameType | None) -> bool:
    """The import system lists the folder for its own ends, and so does `stamp`."""
    return caller is None or str(caller.f_globals.get("__name__")).startswith(("importlib", __name__))


def _is_importing(frame: FrameType | None, roots: tuple[str, str]) -> bool:
    while frame:
        code, frame = frame.f_code, frame.f_back
        if code.co_name == "<module>" and code.co_filename.startswith(roots) and is_users_file(code.co_filename):
            return True
    return False
