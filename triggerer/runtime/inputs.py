"""Finds the files and folders that users' modules read as they are imported, so that the node can watch those too."""

import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from triggerer.authoring.errors import is_users_file
from triggerer.runtime.messages import Opened, Stamp

_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})


def stamp(path: str | Path) -> Stamp:
    """What changes when a file does, or when the names in a folder do."""
    try:
        if os.path.isdir(path):
            return 0, 0, zlib.crc32(b"/".join(sorted(os.listdir(os.fsencode(path)))))
        status = os.stat(path)
    except OSError:
        return 0, 0, -1
    return status.st_ctime_ns, status.st_size, status.st_ino


def report_inputs(folder: Path, tell: Callable[[Opened], None]) -> None:
    """From now on, `tell` of each path in the folder that is opened while one of its modules is imported."""
    roots = f"{folder}/", f"{os.path.realpath(folder)}/"

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or isinstance(arguments[0], int) or not _is_importing(sys._getframe(1), roots):
            return
        path = os.path.abspath(os.fsdecode(arguments[0] or ".")) + "/"
        root = next(filter(path.startswith, roots), None)
        if root and is_users_file(path) and path.isprintable() and not path.endswith(".py/"):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            tell(Opened(os.path.relpath(path, root), None if writes else stamp(path[:-1])))

    sys.addaudithook(hook)


def _is_importing(frame: FrameType | None, roots: tuple[str, str]) -> bool:
    # The import system lists the folder for its own ends, and so does `stamp`.
    if frame and (frame.f_code is stamp.__code__ or str(frame.f_globals.get("__name__")).startswith("importlib")):
        return False
    while frame:
        code, frame = frame.f_code, frame.f_back
        if code.co_name == "<module>" and code.co_filename.startswith(roots) and is_users_file(code.co_filename):
            return True
    return False
