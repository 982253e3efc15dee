"""What one look at the disk has read, so that all of its searches share it. All of it blocks.

Every look reads its folders anew. For a crowd of searches, what each pattern matched among many names is kept from one
look to the next, and only the names that have come since are matched.
"""

import errno
import functools
import os
import threading
import time
import weakref
from collections.abc import Collection, Iterable

from .patterns import Names, is_pattern

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_CROWD = 16
_MANY_NAMES = 1000
_MOST_KEPT = 500_000  # Names that one look keeps of its folders.

Place = tuple[str, str]  # A folder, and the name or pattern whose arrival there could change the answer.


class Matches:
    """The names that one pattern matches. They are kept up to date for as long as someone holds this."""

    __slots__ = ("__weakref__", "index", "names")

    def __init__(self, index: "_Index", names: set[str]) -> None:
        self.index, self.names = index, frozenset(names)


class _Index:
    """The names in a large folder or tree, as of its latest reading. Looks in other threads share it."""

    def __init__(self) -> None:
        self._lock, self._read_at = threading.Lock(), 0.0
        self._names: set[str] = set()
        self._searchable: Names | None = None
        self._matches = weakref.WeakValueDictionary[str, Matches]()

    def update(self, names: set[str], read_at: float) -> None:
        with self._lock:
            if read_at < self._read_at:
                return
            self._read_at = read_at
            if names != self._names:
                come, gone = Names(names - self._names), self._names - names
                self._names, self._searchable = names, None
                for pattern, matches in list(self._matches.items()):
                    if (more := come.matching(pattern)) or not gone.isdisjoint(matches.names):
                        matches.names = matches.names - gone | more

    def matches(self, pattern: str) -> Matches:
        with self._lock:
            if (matches := self._matches.get(pattern)) is None:
                self._searchable = self._searchable or Names(self._names)
                matches = self._matches[pattern] = Matches(self, self._searchable.matching(pattern))
            return matches


_indexes = weakref.WeakValueDictionary[tuple[str, bool], _Index]()


class Listing:
    """The names in a folder, or with `is_tree` in all the folders from there down."""

    def __init__(
        self, path: str, names: Collection[str], read_at: float, for_crowd: bool, is_tree: bool = False
    ) -> None:
        self.names, self._read_at, self._key = names, read_at, (path, is_tree)
        self._is_indexed = for_crowd and len(names) >= _MANY_NAMES

    def matching(self, pattern: str, held: list[Matches]) -> Iterable[str]:
        if not self._is_indexed:
            return self._searchable.matching(pattern)
        held.append(matches := self._index.matches(pattern))
        return matches.names

    @functools.cached_property
    def _searchable(self) -> Names:
        return Names(self.names)

    @functools.cached_property
    def _index(self) -> _Index:
        index = _indexes.setdefault(self._key, _Index())
        index.update(set(self.names), self._read_at)
        return index


class Tree:
    """Tells which of many folders hold a name, without a visit to each."""

    def __init__(self, top: str, walk: Iterable[tuple[str, Listing]]) -> None:
        read_at = time.monotonic()
        self._folders = {folder: listing.names for folder, listing in walk}
        self.places: set[Place] = set()
        self.unreadable: PermissionError | None = None
        names = {name for held in self._folders.values() for name in held}
        self._listing = Listing(top, names, read_at, for_crowd=True, is_tree=True)

    def holding(self, part: str, held: list[Matches]) -> set[str]:
        names = self._listing.matching(part, held) if is_pattern(part) else [part]
        return {folder for name in names for folder in self._holders.get(name.casefold(), ())}

    @functools.cached_property
    def _holders(self) -> dict[str, list[str]]:
        """Some file systems ignore case."""
        holders: dict[str, list[str]] = {}
        for folder, names in self._folders.items():
            for name in names:
                holders.setdefault(name.casefold(), []).append(folder)
        return holders


class Listings:
    def __init__(self, searches: int = 1, cut: threading.Event | None = None) -> None:
        self.for_crowd, self._cut = searches >= _CROWD, cut
        self.trees: dict[str, Tree] = {}
        self._read: dict[str, tuple[Listing, list[str] | None]] = {}
        self._kept = 0
        #: Most searches of a look begin with the same folders.
        self.exists = functools.lru_cache(maxsize=256)(lambda path: status_of(path) is not None)

    def read(self, folder: str, walking: bool = False) -> tuple[Listing, list[str] | None] | None:
        """Its listing and, if `walking`, the names of the folders in it. None if it is no folder."""
        if self._cut and self._cut.is_set():  # Nobody waits for the answer, and others need the thread.
            raise InterruptedError
        if (known := self._read.get(folder)) and (known[1] is not None or not walking):
            return known
        read_at = time.monotonic()
        try:
            names, below = _scan(folder) if walking else (os.listdir(folder), None)
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            return None
        if self._kept > _MOST_KEPT:
            self._read, self._kept = {}, 0
        self._kept += len(names) + 1
        self._read[folder] = known = Listing(folder, names, read_at, self.for_crowd), below
        return known


def _scan(folder: str) -> tuple[list[str], list[str]]:
    names, below = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            names.append(entry.name)
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                below.append(entry.name)
    return names, below


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return None
