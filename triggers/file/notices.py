"""The system's notices of changes in some folders, which block for a short step at a time."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Generator

from triggerer.sdk import load_driver

STEP_MS = 50

#: The paths that changed. One that was renamed into place has the time of that, in nanoseconds, and any other 0.
Batch = dict[str, int]


def notices(folders: list[str]) -> Generator[Batch, None, None]:
    # watchfiles reports a file that was made and written just as it does one that was renamed into place.
    return _from_inotify(folders) if sys.platform == "linux" else _from_watchfiles(folders)


def _from_inotify(folders: list[str]) -> Generator[Batch, None, None]:
    library = load_driver("inotify_simple", None)
    flags = library.flags
    wanted = flags.CREATE | flags.MODIFY | flags.ATTRIB | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
    with library.INotify() as inotify:
        watched: dict[int, list[str]] = {}  # Links give one folder several paths.
        for folder in folders:
            with contextlib.suppress(PermissionError):
                watch = inotify.add_watch(folder, wanted | flags.DELETE_SELF | flags.MOVE_SELF)
                watched.setdefault(watch, []).append(folder)
        while True:
            renamed = {
                os.path.join(folder, event.name) if event.name else folder: event.mask & flags.MOVED_TO
                for event in inotify.read(timeout=STEP_MS)
                for folder in watched.get(event.wd, ())
            }
            yield {path: _changed_at(path) if is_renamed else 0 for path, is_renamed in renamed.items()}
            if renamed:
                time.sleep(STEP_MS / 1000)  # The kernel merges a busy writer's events meanwhile.


def _changed_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def _from_watchfiles(folders: list[str]) -> Generator[Batch, None, None]:
    logging.getLogger("watchfiles.main").setLevel(logging.WARNING)
    for changes in load_driver("watchfiles", None).watch(
        *folders,
        watch_filter=None,
        debounce=STEP_MS,
        step=STEP_MS,
        rust_timeout=STEP_MS,
        yield_on_timeout=True,
        force_polling=False,
        recursive=False,
        ignore_permission_denied=True,
    ):
        yield {path: 0 for _, path in changes}
