"""Waits for a path in HDFS."""

from __future__ import annotations

import asyncio
import fnmatch
import heapq
import posixpath
import re
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import Any

from triggerer import FailTask, NotYet, PassingFault, UsageError
from triggerer.sdk import Explained

from ..clients.http import HTTP_DRIVERS
from ..listings.remote_folder import Entry, RemoteFileTrigger, Visit, read_path
from ..listings.stillness import QUIET_SECONDS
from . import name_nodes

MAX_FOLDERS = 1000
_MAX_CHOICES = 256
_MOST_ASKED_IF_OPEN = 100
_GLOB = re.compile(r"[*?[{]")


def glob_regex(glob: str) -> str:
    """Hadoop's globs for one name: the shell's, with [^a] and {a,b}. A name also fits its own spelling."""
    done, pending = [], [glob.replace("[^", "[!")]
    while pending:
        if not (braces := re.search(r"\{([^{}]*)\}", text := pending.pop())):
            done.append(fnmatch.translate(text))
        else:
            pending += [text[: braces.start()] + choice + text[braces.end() :] for choice in braces[1].split(",")]
        if len(done) + len(pending) > _MAX_CHOICES:
            raise UsageError(f"the braces of {glob!r:.200} give more than {_MAX_CHOICES} names; use * or ?")
    return "|".join([*done, re.escape(glob) + r"\Z"])


def _entry(folder: str, name: str, status: dict[str, Any]) -> Entry:
    modified = status.get("modificationTime")
    return Entry(folder, name, status["length"], modified / 1000 if modified else None, status["type"] == "DIRECTORY")


class WebHdfsTrigger(RemoteFileTrigger):
    """Fires when `filepath`, a path or a glob, is there. Gives the paths.

    A file must have `min_bytes`. A glob leaves out names that end in a dot and one of `ignored_ext`.
    """

    drivers = HTTP_DRIVERS
    listing_cost, entries_per_check = 1, 25

    def __init__(
        self,
        filepath: str,
        webhdfs_conn_id: str = "webhdfs_default",
        *,
        min_bytes: int = 0,
        ignored_ext: Sequence[str] = ("_COPYING_",),
        poke_interval: float | timedelta = 60,
        quiet_period: float | timedelta = QUIET_SECONDS,
    ) -> None:
        path = re.sub(r"^hdfs:///", "/", read_path(filepath, "filepath"), flags=re.IGNORECASE)
        if re.match(r"\w+://", path):
            raise UsageError(
                f"filepath must be a path such as /data/in, since the connection has the host; got {path!r}"
            )
        if {".", ".."} & set(path.split("/")):
            raise UsageError(f"filepath must not have . or .. in it, which HDFS does not allow; got {path!r}")
        folder, name = posixpath.split(re.sub("/+", "/", path).rstrip("/") or "/")
        self.min_bytes, self.ignored_ext = min_bytes, tuple(ignored_ext)
        self._endings = tuple(f".{each.lstrip('.')}" for each in ignored_ext)
        super().__init__(
            webhdfs_conn_id,
            folder,
            name,
            bool(_GLOB.search(path)),
            poke_interval,
            quiet_period,
            min_bytes,
            self._endings,
        )
        for part in path.split("/") if self.is_pattern else ():
            glob_regex(part)  # So that a bad glob fails here, and not the check of a whole folder.

    def describe(self) -> str:
        return super().describe() + (f", of at least {self.min_bytes:,} bytes" if self.min_bytes else "")

    def regex(self) -> str:
        return glob_regex(self.name)

    def wants(self, entry: Entry) -> bool:
        return (entry.size or 0) >= self.min_bytes and not entry.name.endswith(self._endings)

    async def look(self) -> list[Entry] | NotYet:
        if (answer := await name_nodes.ask(self.conn_id, "GETFILESTATUS", self.path)) is None:
            return self.absent()
        status = answer["FileStatus"]
        if status["length"] >= self.min_bytes:
            return [_entry(self.folder, self.name, status)]
        if status["type"] != "DIRECTORY":
            return NotYet(f"{self.path} has {status['length']:,} bytes of {self.min_bytes:,}")
        inside = posixpath.join(self.path, "*")
        return await WebHdfsTrigger(
            inside, self.conn_id, min_bytes=self.min_bytes, ignored_ext=self.ignored_ext
        ).matches()

    async def still_open(self, entries: list[Entry]) -> Entry | None:
        """Two looks would not show it: an open file keeps the time of its creation, and grows by whole blocks."""
        files = [entry for entry in entries if not entry.is_folder]
        newest = heapq.nlargest(_MOST_ASKED_IF_OPEN, files, key=lambda entry: entry.modified or 0)
        answers = await asyncio.gather(*map(self._is_open, newest))
        return next((entry for entry, is_open in zip(newest, answers, strict=True) if is_open), None)

    async def _is_open(self, entry: Entry) -> bool:
        try:
            answer = await name_nodes.ask(self.conn_id, "GET_BLOCK_LOCATIONS", entry.path, length="1")
        except PassingFault:
            raise
        except Explained:  # A gateway may lack the operation, and the login the right to read the file.
            return False
        return bool(answer and (answer.get("LocatedBlocks") or {}).get("isUnderConstruction"))

    async def walk(self, visit: Visit) -> bool:
        for folder in await self._expand(self.folder):
            async for status in self._list(folder):
                if not visit(_entry(folder, status["pathSuffix"], status)):
                    return False
        return True

    async def walk_folder(self, folder: str, visit: Visit) -> None:
        async for status in self._list(folder):
            if not visit(_entry(folder, status["pathSuffix"], status)):
                return

    async def _expand(self, glob: str) -> list[str]:
        """The folders that fit a glob."""
        if not _GLOB.search(glob):
            return [glob]
        parent, name = posixpath.split(glob)
        fits, found = re.compile(glob_regex(name)).match, []
        for folder in await self._expand(parent):
            if not _GLOB.search(name):
                found.append(posixpath.join(folder, name))
                continue
            async for status in self._list(folder):
                if status["type"] == "DIRECTORY" and fits(status["pathSuffix"]):
                    found.append(posixpath.join(folder, status["pathSuffix"]))
                if len(found) > MAX_FOLDERS:
                    raise FailTask(f"more than {MAX_FOLDERS:,} folders match {glob}; use a narrower glob")
        return found

    async def _list(self, folder: str) -> AsyncIterator[dict[str, Any]]:
        after, remaining = "", 1
        while remaining:
            try:
                answer = await name_nodes.ask(self.conn_id, "LISTSTATUS_BATCH", folder, startAfter=after)
                remaining = answer["DirectoryListing"]["remainingEntries"] if answer else 0
                answer = answer and answer["DirectoryListing"]["partialListing"]
            except name_nodes.UnknownOperation:  # Before Hadoop 2.8.
                answer, remaining = await name_nodes.ask(self.conn_id, "LISTSTATUS", folder), 0
            page = answer["FileStatuses"]["FileStatus"] if answer else []
            for status in page:
                if status["pathSuffix"]:  # A file lists itself, with no name.
                    yield status
            if not page:
                return
            after = page[-1]["pathSuffix"]
