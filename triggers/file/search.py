"""Finds what a path or glob matches. Unlike `glob`, it tells a folder that cannot be read from one that is empty."""

import errno
import fnmatch
import itertools
import os
import re
import stat
import threading
from collections.abc import Iterator
from contextlib import suppress

from triggerer import FailTask

MAX_MATCHES = 100_000
MAX_PLACES = 64
_MAX_LISTINGS = 256

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

is_pattern = re.compile(r"[*?[]").search

Place = tuple[str, str]  # A folder, and the name or pattern whose arrival there could change the answer.
Listings = dict[str, dict[str, os.DirEntry[str]]]


def name_matches(name: str, pattern: str) -> bool:
    """A name such as "report[1].csv" also matches itself."""
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


class Search:
    """One look at the disk, which blocks. Searches that are given the same `listings` read each folder once."""

    def __init__(
        self, base: str, pattern: str, recursive: bool, listings: Listings, cut: threading.Event | None = None
    ) -> None:
        self._recursive, self._listings, self._cut = recursive, listings, cut
        self._only_folders = pattern.endswith("/")
        self.places: set[Place] = set()
        self.empty_folder: str | None = None
        self.unreadable: PermissionError | None = None
        found: set[str] = set()
        for path in self._expand(base, [part for part in pattern.split("/") if part not in ("", ".")]):
            found.add(path)
            if len(found) > MAX_MATCHES:
                raise FailTask(f"more than {MAX_MATCHES:,} paths match {pattern}; use a narrower pattern")
        self.found = sorted(found)

    def _expand(self, path: str, parts: list[str]) -> Iterator[str]:
        if not parts:
            if self._counts(path):
                yield path
            return
        part, rest = parts[0], parts[1:]
        if part == "**" and self._recursive:
            for folder in self._folders(path, hidden=False):
                if not rest and os.path.isdir(folder):
                    yield from self._branch(folder, [])
                yield from self._branch(folder, rest or ["*"])
        elif is_pattern(part):
            names = self._list(path, part)
            for name in {*fnmatch.filter(names, part), *({part} & names.keys())}:
                if part.startswith(".") or not name.startswith("."):
                    yield from self._branch(os.path.join(path, name), rest)
        elif _status(below := os.path.join(path, part)):
            yield from self._expand(below, rest)
        else:
            self._note(path, part)

    def _branch(self, path: str, parts: list[str]) -> Iterator[str]:
        """A wildcard may pass a folder that is someone else's, such as lost+found. That is no error."""
        try:
            yield from self._expand(path, parts)
        except PermissionError as error:
            self.unreadable = error

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        """The files that were found, and the first of those in the folders that were."""
        return itertools.islice(self._files(), MAX_MATCHES)

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        for path in self.found:
            if (status := _status(path)) and not stat.S_ISDIR(status.st_mode):
                yield path, status
                continue
            for folder in self._folders(path, hidden=True):
                for entry in self._list(folder, "*").values():
                    with suppress(PermissionError):
                        if (status := _status(entry.path)) and stat.S_ISREG(status.st_mode):
                            yield entry.path, status

    def _counts(self, path: str) -> bool:
        """Whether this is a file, or a folder with a file at any depth."""
        status = _status(path)
        if status is None or not stat.S_ISDIR(status.st_mode):
            return status is not None and stat.S_ISREG(status.st_mode) and not self._only_folders
        for folder in self._folders(path, hidden=True):
            if any(os.path.isfile(entry) for entry in self._list(folder, "*").values()):
                return True
        self.empty_folder = path
        return False

    def _folders(self, top: str, hidden: bool) -> Iterator[str]:
        """`top` and the folders below it. Links are followed, but never back to a folder on the way there."""
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        while pending:
            folder, above = pending.pop()
            if (real := os.path.realpath(folder)) in above:
                continue
            try:
                entries = self._list(folder, "*")
            except PermissionError as error:
                if folder == top:
                    raise
                self.unreadable = error
                continue
            yield folder
            for name, entry in entries.items():
                if (hidden or not name.startswith(".")) and _is_folder(entry):
                    pending.append((entry.path, (*above, real)))

    def _list(self, folder: str, pattern: str) -> dict[str, os.DirEntry[str]]:
        if self._cut and self._cut.is_set():  # Nobody waits for the answer, and others need the thread.
            raise InterruptedError
        if folder not in self._listings:
            if len(self._listings) >= _MAX_LISTINGS:
                self._listings.clear()
            try:
                with os.scandir(folder) as entries:
                    self._listings[folder] = {entry.name: entry for entry in entries}
            except OSError as error:
                if error.errno not in _ABSENT:
                    raise
                return {}
        self._note(folder, pattern)
        return self._listings[folder]

    def _note(self, folder: str, pattern: str) -> None:
        if len(self.places) < MAX_PLACES:
            self.places.add((folder, pattern))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return None
