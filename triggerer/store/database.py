"""Connections to PostgreSQL, and the named statements in `queries/`."""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import asyncpg
import structlog

from triggerer.authoring.errors import UsageError, shorten
from triggerer.authoring.masking import mask
from triggerer.settings import Settings
from triggerer.store.address import completed, tls_advice
from triggerer.store.migrate import migrate
from triggerer.store.private import private_server

MAX_CONNECTIONS = 5
_RETRY_PAUSE = 0.25

log = structlog.get_logger()


def _read_queries(path: Path) -> dict[str, str]:
    _, *parts = re.split(r"^-- name: (\w+)\n", path.read_text("utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


_BY_FILE = {path.stem: _read_queries(path) for path in (Path(__file__).parent / "queries").glob("*.sql")}
QUERIES = {name: text for queries in _BY_FILE.values() for name, text in queries.items()}
#: The statements that users' processes may ask for: those in files whose names start with "questions".
QUESTIONS = frozenset(name for file, queries in _BY_FILE.items() if file.startswith("questions") for name in queries)


class Unavailable(Exception):
    """The database did not answer. The statement may or may not have been committed."""


class BadValue(UsageError):
    """PostgreSQL cannot hold one of the statement's values. Nothing was changed."""


class Fenced(Exception):
    """The node has lost its lease, and must rejoin before it writes."""


def _is_outage(error: BaseException) -> bool:
    # Classes 08, 53, 57 and 58: connection, resources, shutdown and I/O. 25006: a primary that became a standby.
    if isinstance(error, asyncpg.PostgresError):
        return str(getattr(error, "sqlstate", "")).startswith(("08", "53", "57", "58", "40", "25006", "28", "3D"))
    return isinstance(error, OSError | TimeoutError | asyncpg.InterfaceError | asyncpg.InternalClientError) and not (
        isinstance(error, ValueError)
    )


class Database:
    """A few connections, opened on demand. Each statement is its own transaction."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.name = f"triggerer-{secrets.token_hex(6)}"  # Of its connections, in `pg_stat_activity`.
        self.pooled = False  # Behind a pooler, which may give each transaction another server connection.
        self.listening = False
        self._idle: list[asyncpg.Connection] = []
        self._free = asyncio.Semaphore(MAX_CONNECTIONS)

    async def connect(self) -> asyncpg.Connection:
        return await asyncpg.connect(
            self.url,
            timeout=10,
            statement_cache_size=0 if self.pooled else 200,
            max_cached_statement_lifetime=0,
            max_cacheable_statement_size=0,
            server_settings={"application_name": self.name},
        )

    async def prepare(self) -> None:
        """Find out whether there is a pooler, and migrate."""
        self.pooled = True
        connection = await self.connect()
        try:
            # A pooler hands out a process id of its own making.
            self.pooled = await connection.fetchval("select pg_backend_pid()") != connection.get_server_pid()
            await migrate(connection)
        finally:
            await connection.close(timeout=2)

    async def fetch(self, name: str, *args: Any, timeout: float = 60) -> list[Any]:
        """The rows of a named statement. Raises `Unavailable` in an outage."""
        async with self._free:
            return await self.fetch_now(name, *args, timeout=timeout)

    async def fetch_now(self, name: str, *args: Any, timeout: float) -> list[Any]:
        """`fetch`, on one more connection if all are busy: a heartbeat must not wait its turn."""
        connection = None
        try:
            while self._idle and (connection is None or connection.is_closed()):
                connection = self._idle.pop()
            if connection is None or connection.is_closed():
                connection = await self.connect()
            rows = await connection.fetch(QUERIES[name], *args, timeout=timeout)
        except BaseException as error:
            if connection:
                connection.terminate()
            if getattr(error, "sqlstate", None) == "TR001":
                raise Fenced from None
            if isinstance(error, asyncpg.DataError):
                raise BadValue(shorten(_describe(error), 300)) from None
            if _is_outage(error):
                self.close()  # The others lead to the same server.
                raise Unavailable(_describe(error)) from None
            raise
        self._idle.append(connection)
        return rows

    async def value(self, name: str, *args: Any) -> Any:
        """The first cell of a named statement, or None if it gives no row."""
        rows = await self.fetch(name, *args)
        return rows[0][0] if rows else None

    async def insist(self, name: str, *args: Any) -> list[Any]:
        """`fetch`, repeated until the database answers. For statements that are safe to run twice."""
        while True:
            try:
                return await self.fetch(name, *args)
            except Unavailable:
                await asyncio.sleep(_RETRY_PAUSE)

    async def listen(self, channel: str, hear: Callable[[str | None], None]) -> None:
        """Pass each notification to `hear`, until cancelled. None means that some may have been missed."""
        while not self.pooled:  # A pooler accepts LISTEN, and then delivers nothing.
            try:
                connection = await self.connect()
                try:
                    await self._hold(connection, channel, hear)
                finally:
                    self.listening = False
                    connection.terminate()
            except Exception as error:
                if not _is_outage(error):
                    raise
            await asyncio.sleep(_RETRY_PAUSE)

    async def _hold(self, connection: asyncpg.Connection, channel: str, hear: Callable[[str | None], None]) -> None:
        closed = asyncio.Event()
        connection.add_termination_listener(lambda _: closed.set())
        await connection.add_listener(channel, lambda _connection, _pid, _channel, payload: hear(str(payload)))
        self.listening = True
        hear(None)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(closed.wait(), 15)
            await connection.execute("select 1", timeout=5)  # A peer that vanished says nothing by itself.

    def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()


def _describe(error: BaseException) -> str:
    return mask(str(error) or "no answer in time")


@asynccontextmanager
async def open_database(settings: Settings, patience: float = 0) -> AsyncIterator[Database]:
    """The migrated database: the one at the URL, or the private one. Waits `patience` seconds for it to answer."""
    async with AsyncExitStack() as stack:
        if not settings.database_url and not settings.private_database:
            raise UsageError("there is no database; set TRIGGERER_DATABASE_URL to postgresql://user:password@host/name")
        url = settings.database_url or await stack.enter_async_context(private_server(settings.home_folder))
        database = await _prepared(url, settings.database_ca, patience)
        stack.callback(database.close)
        yield database


async def _prepared(url: str, authority: str, patience: float) -> Database:
    give_up, where = asyncio.get_running_loop().time() + patience, mask(url).partition("?")[0]
    while True:
        try:
            database = Database(completed(url, authority))
            await database.prepare()
            return database
        except (asyncpg.PostgresError, asyncpg.InterfaceError, OSError, ValueError) as error:
            advice = tls_advice(error)
            if isinstance(error, ValueError) and not advice:
                raise UsageError(
                    "TRIGGERER_DATABASE_URL cannot be read; it must be like postgresql://user:password@host:5432/name, "
                    "with any of /?#@ in the password percent-encoded"
                ) from None
            passing = not isinstance(error, asyncpg.PostgresError) or str(error.sqlstate).startswith(("08", "53", "57"))
            if advice or not passing or asyncio.get_running_loop().time() >= give_up:
                advice = advice or "check that it is running, and check TRIGGERER_DATABASE_URL"
                raise UsageError(f"cannot use the database at {where}: {_describe(error)}; {advice}") from None
            log.warning("waiting for the database", url=where, error=_describe(error))
            await asyncio.sleep(1)
