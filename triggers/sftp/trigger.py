"""Waits for files on an SFTP server."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
import stat
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from triggerer import Connection, NotYet, UsageError
from triggerer.sdk import Explained, load_driver, moment

from ..clients.rate import before_request
from ..listings.remote_folder import Entry, RemoteFileTrigger, Visit, read_path
from ..listings.stillness import QUIET_SECONDS
from .ssh import SFTPSession, SFTPSessions

if TYPE_CHECKING:
    from collections.abc import Iterator

    import asyncssh


@contextlib.contextmanager
def _unless_missing(path: str) -> Iterator[None]:
    ssh = load_driver("asyncssh", "sftp")
    try:
        yield
    except (ssh.SFTPNoSuchFile, ssh.SFTPNoSuchPath, ssh.SFTPNotADirectory):
        pass
    except ssh.SFTPPermissionDenied as error:
        raise Explained(f"the SFTP server does not let this login read {path}: {error.reason:.200}") from None


class SFTPTrigger(RemoteFileTrigger):
    """Fires when `path` is a file or, with `file_pattern`, a folder with a name that fits. Gives the paths.

    With `newer_than`, only what was changed at or after that moment counts.
    """

    drivers = {"asyncssh": "sftp"}  # noqa: RUF012
    listing_cost, entries_per_check = 4, 10  # Open, read, read the end, close.

    def __init__(
        self,
        path: str,
        file_pattern: str = "",
        sftp_conn_id: str = "sftp_default",
        newer_than: datetime | str | None = None,
        poke_interval: float | timedelta = 60,
        quiet_period: float | timedelta = QUIET_SECONDS,
    ) -> None:
        path = read_path(path, "path")
        if file_pattern and "/" in read_path(file_pattern, "file_pattern"):
            raise UsageError(
                f"file_pattern fits names within one folder, so put the folders of {file_pattern!r} in path"
            )
        folder, name = (path.rstrip("/") or "/", file_pattern) if file_pattern else posixpath.split(path)
        self.since = moment(newer_than, "newer_than").timestamp() if newer_than else None
        super().__init__(sftp_conn_id, folder, name, bool(file_pattern), poke_interval, quiet_period, self.since)

    def describe(self) -> str:
        since = "" if self.since is None else f", changed since {_text(self.since)}"
        return super().describe() + since

    async def look(self) -> list[Entry] | NotYet:
        if (found := await self._stat(self.path)) is None:
            return self.absent()
        if stat.S_ISDIR(found.permissions or 0):
            return NotYet(f"{self.path} is a folder; to wait for what is in it, give a file_pattern")
        if not self._is_new(self.path, found):
            return NotYet(f"{self.path} was last changed at {_text(found.mtime or 0)}, before newer_than")
        return [Entry(self.folder, self.name, found.size, found.mtime)]

    def wants(self, entry: Entry) -> bool:
        return self.since is None or entry.modified is None or entry.modified >= self.since

    async def confirm(self, entries: list[Entry]) -> list[Entry]:
        confirmed = [entry for entry in entries if entry.modified is not None]
        for entry in entries:
            if entry.modified is None and (target := await self._stat(entry.path)) and self._is_new(entry.path, target):
                is_folder = stat.S_ISDIR(target.permissions or 0)
                confirmed.append(entry._replace(size=target.size, modified=target.mtime, is_folder=is_folder))
        return confirmed

    def _is_new(self, path: str, found: asyncssh.SFTPAttrs) -> bool:
        if self.since is None:
            return True
        if found.mtime is None:
            raise UsageError(f"the SFTP server does not say when {path} was changed, so newer_than cannot be used")
        return found.mtime >= self.since

    async def _stat(self, path: str) -> asyncssh.SFTPAttrs | None:
        async def ask(session: SFTPSession, connection: Connection) -> asyncssh.SFTPAttrs | None:
            await before_request("sftp", connection)
            with _unless_missing(path):
                return await session.sftp.stat(path)
            return None

        return await SFTPSessions.run(Connection.get(self.conn_id), ask)

    async def walk(self, visit: Visit) -> bool:
        await self.walk_folder(self.folder, visit)
        return True

    async def walk_folder(self, folder: str, visit: Visit) -> None:
        async def ask(session: SFTPSession, connection: Connection) -> None:
            await before_request("sftp", connection)
            # A cancelled listing waits for the server to close its handle. Only the end of the session cuts that.
            reading = asyncio.create_task(read(session))
            try:
                await asyncio.shield(reading)
            finally:
                reading.cancel()
                reading.add_done_callback(lambda _: reading.cancelled() or reading.exception())

        async def read(session: SFTPSession) -> None:
            listing: Any = session.sftp.scandir(folder or ".")
            with _unless_missing(folder or "."):
                async with contextlib.aclosing(listing):
                    async for each in listing:
                        # A listing describes a link itself, and not what it leads to.
                        mode = each.attrs.permissions or 0
                        modified = None if stat.S_ISLNK(mode) else each.attrs.mtime
                        entry = Entry(folder, each.filename, each.attrs.size, modified, stat.S_ISDIR(mode))
                        if entry.name not in (".", "..") and "/" not in entry.name and not visit(entry):
                            break

        await SFTPSessions.run(Connection.get(self.conn_id), ask)


def _text(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(" ", "seconds")
