"""Finds what a process takes from the DAG folder: code, and the files and folders that code reads as it is imported.

An audit hook is the one way to see all of that. The manual's promise that an edited data file is picked up rests on
it, and so does renewing only the processes that an edit touched (the `heavy` benchmark).
"""

import os
import stat
import sys
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from types import FrameType
from typing import Any

from triggerer.errors import is_users_file
from triggerer.loading.modules import reaches_all
from triggerer.runtime.messages import Opened, Stamp

_EVENTS = frozenset({"open", "exec", "os.listdir", "os.scandir"})

_opened: set[str] = set()  # The paths that this process, or its parent, has told of.


def stamp(path: str | Path) -> Stamp:
    """What changes when a file does, or when the names in a folder do."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return 0, 0, zlib.crc32(b"/".join(sorted(os.listdir(os.fsencode(path)))))
    except OSError:
        return 0, 0, -1
    return status.st_ctime_ns, status.st_size, status.st_ino


def were_touched(changed: Collection[str]) -> bool:
    return not _opened.isdisjoint(changed) or reaches_all(changed)


def report_inputs(folder: Path, tell: Callable[[Opened], None]) -> None:
    """From now on, `tell` of the folder's code as it is run, and of each path that is read during an import of it."""
    roots = f"{folder}/", f"{os.path.realpath(folder)}/"

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or isinstance(arguments[0], int) or (event == "open" and arguments[2] & os.O_WRONLY):
            return
        given = getattr(arguments[0], "co_filename", "<") if event == "exec" else os.fsdecode(arguments[0] or ".")
        if given.startswith("<"):
            return
        path = os.path.abspath(given) + "/"
        root = next(filter(path.startswith, roots), None)
        if not root or not is_users_file(path) or path.encode(errors="replace").decode() != path:
            return
        caller = sys._getframe().f_back
        # The import system lists the folder for its own ends, and so does `stamp`.
        is_ours = caller is None or str(caller.f_globals.get("__name__")).startswith(("importlib", __name__))
        is_code = event == "exec" or (is_ours and given.lower().endswith(".py"))
        # In any thread, since an import may start some of its own.
        if is_code or (not is_ours and any(_is_importing(frame, roots) for frame in sys._current_frames().values())):
            _opened.add(name := os.path.relpath(path, root))
            tell(Opened(name, None if is_code else stamp(path[:-1])))

    sys.addaudithook(hook)


def _is_importing(frame: FrameType | None, roots: tuple[str, str]) -> bool:
    while frame:
        code, frame = frame.f_code, frame.f_back
        if code.co_name == "<module>" and code.co_filename.startswith(roots) and is_users_file(code.co_filename):
            return True
    return False
