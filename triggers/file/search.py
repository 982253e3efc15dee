"""Finds what a path or glob matches. Unlike `glob`, it tells a folder that cannot be read from one that is empty."""

import itertools
import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from triggerer import FailTask

from .listings import Listing, Listings, Matches, Place, Tree, status_of
from .patterns import is_pattern

MAX_MATCHES = 100_000
MAX_PLACES = 64


class Search:
    """One look at the disk, which blocks. Searches that are given the same `listings` read each folder once."""

    def __init__(self, base: str, pattern: str, recursive: bool, listings: Listings) -> None:
        self._recursive, self._listings = recursive, listings
        self.held: list[Matches] = []  # Whoever keeps these makes the next such search cheap.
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
        if part == "**" and self._recursive and self._listings.for_crowd and rest and rest[0] not in ("**", ".."):
            for folder in self._tree(path).holding(rest[0], self.held):
                yield from self._branch(folder, rest)
        elif part == "**" and self._recursive:
            for folder, _ in self._folders(path, hidden=False):
                if not rest:
                    yield from self._branch(folder, [])
                yield from self._branch(folder, rest or ["*"])
        elif is_pattern(part):
            if not (read := self._listings.read(path)):
                return
            self._note(path, part)
            for name in read[0].matching(part, self.held):
                if part.startswith(".") or not name.startswith("."):
                    yield from self._branch(os.path.join(path, name), rest)
        elif self._listings.exists(below := os.path.join(path, part)):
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
            if (status := status_of(path)) and not stat.S_ISDIR(status.st_mode):
                yield path, status
                continue
            for folder, listing in self._folders(path, hidden=True):
                for name in listing.names:
                    with suppress(PermissionError):
                        if (status := status_of(file := os.path.join(folder, name))) and stat.S_ISREG(status.st_mode):
                            yield file, status

    def _counts(self, path: str) -> bool:
        """Whether this is a file, or a folder with a file at any depth."""
        status = status_of(path)
        if status is None or not stat.S_ISDIR(status.st_mode):
            return status is not None and stat.S_ISREG(status.st_mode) and not self._only_folders
        for folder, listing in self._folders(path, hidden=True):
            if any(os.path.isfile(os.path.join(folder, name)) for name in listing.names):
                return True
        self.empty_folder = path
        return False

    def _folders(self, top: str, hidden: bool) -> Iterator[tuple[str, Listing]]:
        """`top` and the folders below it. Links are followed, but never back to a folder on the way there."""
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        while pending:
            folder, above = pending.pop()
            if (real := os.path.realpath(folder)) in above:
                continue
            try:
                if not (read := self._listings.read(folder, walking=True)):
                    continue
            except PermissionError as error:
                if folder == top:
                    raise
                self.unreadable = error
                continue
            self._note(folder, "*")
            yield folder, read[0]
            for name in read[1] or ():
                if hidden or not name.startswith("."):
                    pending.append((os.path.join(folder, name), (*above, real)))

    def _tree(self, top: str) -> Tree:
        """One search walks it for all."""
        if not (tree := self._listings.trees.get(top)):
            own, self.places, self.unreadable = (self.places, self.unreadable), set(), None
            try:
                tree = self._listings.trees[top] = Tree(top, self._folders(top, hidden=False))
                tree.places, tree.unreadable = self.places, self.unreadable
            finally:
                self.places, self.unreadable = own
        self.places.update(itertools.islice(tree.places, MAX_PLACES - len(self.places)))
        self.unreadable = tree.unreadable or self.unreadable
        return tree

    def _note(self, folder: str, pattern: str) -> None:
        if len(self.places) < MAX_PLACES:
            self.places.add((folder, pattern))
