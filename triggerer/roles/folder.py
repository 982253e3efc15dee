"""Notices changes to the DAG folder. It compares listings, which also works for swapped symlinks and network disks."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio.to_thread

from triggerer.roles.ignore_file import IGNORE_FILE, ignore_rule
from triggerer.runtime.dag_files.inputs import stamp
from triggerer.runtime.messages import Opened, Stamp

REREAD_SECONDS = 300.0  # For code that depends on something other than the folder, such as the date.
_RESTLESS_SECONDS = 6.0
_SKIPPED_FOLDERS = ("__pycache__", "site-packages", "node_modules")

Listing = dict[str, Stamp]


def list_folder(folder: Path) -> Listing:
    """The Python files by their paths within the folder: ignored ones too, where a DAG file could import them."""
    ignored = ignore_rule(folder)
    listing: Listing = {}
    seen: set[tuple[int, int]] = set()
    pending = [""]
    while pending:
        prefix = pending.pop()
        with suppress(OSError):
            status = os.stat(folder / prefix)
            if (status.st_dev, status.st_ino) in seen or (prefix and os.path.exists(folder / prefix / "pyvenv.cfg")):
                continue
            seen.add((status.st_dev, status.st_ino))
            for entry in sorted(os.scandir(folder / prefix), key=lambda entry: entry.name):
                path = prefix + entry.name
                is_hidden = entry.name.startswith(".") and path != IGNORE_FILE
                if is_hidden or entry.name in _SKIPPED_FOLDERS or path.encode(errors="replace").decode() != path:
                    continue
                with suppress(OSError):
                    if entry.is_dir() and (entry.name.isidentifier() or not ignored(path)):
                        pending.append(f"{path}/")
                    elif entry.is_file() and (path.lower().endswith(".py") or path == IGNORE_FILE):
                        listing[path] = stamp(entry.path)
    return listing


def dag_files(folder: Path, listing: Listing) -> list[str]:
    """The files to import. A package's modules are helpers, unless they speak of DAGs."""
    ignored = ignore_rule(folder)
    files = []
    for file in sorted(listing):
        package, _, name = file.rpartition("/")
        if name.lower().endswith(".py") and name != "__init__.py" and not ignored(file):
            with suppress(OSError):  # The import then reports why the file cannot be read.
                if f"{package}/__init__.py" in listing and b"dag" not in (folder / file).read_bytes().lower():
                    continue
            files.append(file)
    return files


def changes(old: Listing, new: Listing) -> set[str]:
    return set() if old is new else {path for path, _ in old.items() ^ new.items()}


class DagFolder:
    """The folder as it was last seen: its Python files, and whatever else their imports have read in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.listing: Listing = {}
        self._inputs: dict[str, tuple[float, float]] = {}  # Until when each is left alone, and for how long that was.

    def opened(self, news: Opened) -> None:
        if news.stamp and news.path not in self.listing:
            self.listing[news.path], self._inputs[news.path] = news.stamp, (0, 0)

    async def look(self) -> set[str]:
        """The paths that have changed since the last look."""

        def read(inputs: list[str]) -> tuple[Listing, Listing]:
            return list_folder(self.path), {path: stamp(self.path / path) for path in inputs}

        now = time.monotonic()
        due = [path for path, (until, _) in self._inputs.items() if until <= now]
        latest, stamps = await anyio.to_thread.run_sync(read, due)
        # A folder that is gone is being swapped or remounted. That does not delete every DAG.
        if not self.path.is_dir():
            return set()
        for path, (until, rest) in self._inputs.items():
            latest[path] = stamps.get(path, self.listing[path])
            if latest[path] != self.listing[path]:
                # An import may change its own input, and would then be repeated every second.
                rest = min(max(rest * 4, 1), REREAD_SECONDS) if now < until + _RESTLESS_SECONDS else 0
                self._inputs[path] = now + rest, rest
        if changed := changes(self.listing, latest):
            self.listing = latest
        return changed

    async def watch(self, changed: Callable[[set[str]], None]) -> None:
        pause = 1.0
        while True:
            await asyncio.sleep(pause)
            began = time.monotonic()
            if paths := await self.look():
                changed(paths)
            pause = min(max(1.0, 50 * (time.monotonic() - began)), 5.0)
