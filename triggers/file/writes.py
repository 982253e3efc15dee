"""Tells from a disk's own records whether a file may still be being written. All of it blocks."""

import os
import time
from collections.abc import Mapping

from ..clients.disk import is_remote
from ..listings.stillness import seconds_needed

_ONE_TICK_NS = 10_000_000  # The coarsest step of the kernel's clock for files.


class Writes:
    """For one look. `renamed` has the paths that were heard to be renamed into place, with the time of that."""

    def __init__(self, quiet_period: float, renamed: Mapping[str, int]) -> None:
        self._quiet_period, self._renamed, self._now = quiet_period, renamed, time.time()
        self._folders: dict[str, tuple[int, bool]] = {}

    def seconds_needed(self, path: str, status: os.stat_result, changed: float) -> float:
        """For how long a file that says it `changed` then must be seen unchanged."""
        age = self._now - changed
        if not seconds_needed(self._quiet_period, age, by_our_clock=False):
            return 0
        moved_at, is_ours = self._folder(os.path.dirname(path))
        needed = seconds_needed(self._quiet_period, age, is_ours)
        return 0 if not needed or status.st_mtime_ns <= max(moved_at, self._moved_at(path)) else needed

    def _folder(self, path: str) -> tuple[int, bool]:
        """When it, or a folder above it, was renamed into place; and whether its times are by our own clock."""
        if path not in self._folders:
            above = os.path.dirname(path)
            moved_at = 0 if above == path else max(self._moved_at(path), self._folder(above)[0])
            self._folders[path] = moved_at, not is_remote(os.path.realpath(path))
        return self._folders[path]

    def _moved_at(self, path: str) -> int:
        """A rename sets the change time of what is renamed, but not its modification time, and that of its folder."""
        heard = self._renamed.get(path, 0)
        try:
            own, folder = os.lstat(path), os.stat(os.path.dirname(path))
        except OSError:
            return heard
        shows = own.st_mtime_ns < own.st_ctime_ns <= folder.st_mtime_ns <= own.st_ctime_ns + _ONE_TICK_NS
        return max(heard, own.st_ctime_ns if shows else 0)
