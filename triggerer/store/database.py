"""Connections to PostgreSQL, and the named statements in `queries/`."""

from __future__ import annotations

import asyncio
import logging
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import asyncpg

from triggerer.connections.masking import mask
from triggerer.errors import UsageError, shorten
from triggerer.settings import Settings
from triggerer.store import schema
from triggerer.store.address import Address, tls_advice
from triggerer.store.migrate import migrate
from triggerer.store.private import private_server

MAX_CONNECTIONS = 4  # A node's heartbeat, its fenced writes and its listener each take one more.
_RETRY_PAUSE = 0.25
_REPEAT_SECONDS = 30.0
# Classes of errors: the connection, the sign-in or the server is gone; a value cannot be stored.
_OUTAGES, _BAD_VALUES = ("08", "28", "3D", "53", "57P", "58", "25006"), ("21", "22", "23", "54")
# Statements that undo what a role's or a database's defaults would do to ours. Each has a time limit of its own.
_NEEDED_SETTINGS = """
select format('%s = %L', name, wanted) from (values
    ('default_transaction_isolation', 'read committed'), ('lock_timeout', '0'), ('statement_timeout', '0'),
    ('idle_session_timeout', '0'), ('transaction_timeout', '0'),
    ('synchronous_commit', nullif('on', case current_setting('synchronous_commit') when 'off' then '' else 'on' end))
) needed(name, wanted) where current_setting(name, true) <> wanted
"""

#: What a process may do to a database of another version: nothing, migrate it if no node is using it, or stop those.
Migrating = Literal["never", "if unused", "always"]

log = logging.getLogger(__name__)  # Not structlog, which a short command would take long to import.


def _read_queries(path: Path) -> dict[str, str]:
    _, *parts = re.split(r"^-- name: (\w+)\n", path.read_text("utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


_BY_FILE = {path.stem: _read_queries(path) for path in (Path(__file__).parent / "queries").glob("*.sql")}
QUERIES = {name: text for queries in _BY_FILE.values() for name, text in queries.items()}
#: The statements that users' processes may ask for: those in files whose names start with "questions".
QUESTIONS = frozenset(name for file, queries in _BY_FILE.items() if file.startswith("questions") for name in queries)


class Unavailable(Exception):
    """The database did not answer. The statement may or may not have been committed."""


class Refused(Unavailable):
    """The database, or a pooler, answered with an error that may pass, or that someone may mend."""

    def __init__(self, message: str, lasting: bool) -> None:
        super().__init__(message)
        self.lasting = lasting  # It needs a person, as a missing right does.


class BadValue(UsageError):
    """PostgreSQL cannot hold one of the statement's values. Nothing was changed."""


class Fenced(Exception):
    """The node has lost its lease, and must rejoin before it writes."""


def _translated(error: Exception) -> Exception:
    state = str(getattr(error, "sqlstate", ""))
    if isinstance(error, UsageError):
        return error
    if state == "TR001":
        return Fenced()
    if getattr(error, "constraint_name", None) == "one_version":
        return schema.OtherVersion(str(error))
    if state.startswith(_BAD_VALUES):  # Its details would repeat the row.
        return BadValue(shorten(mask(getattr(error, "message", None) or str(error)), 300))
    if state and not state.startswith(_OUTAGES):
        return Refused(_describe(error), lasting=state.startswith("42"))
    return Unavailable(_describe(error))


class Database:
    """A few connections, opened on demand. Each statement is its own transaction."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.name = f"triggerer-{secrets.token_hex(6)}"  # Of its connections, in `pg_stat_activity`.
        self.pooled = True  # Behind a pooler, which may give each transaction another server connection.
        self.listening = False
        self.lock_waited = 0.0  # Seconds for which fenced statements have waited for the state lock, in all.
        self._begin = ""  # Behind a pooler, settings last for one transaction.
        self._refused_at: dict[str, float] = {}
        self._idle: list[asyncpg.Connection] = []
        self._free = asyncio.Semaphore(MAX_CONNECTIONS)

    async def _connect(self) -> asyncpg.Connection:
        return await self._address.connect(
            statement_cache_size=0 if self.pooled else 200,
            max_cached_statement_lifetime=0,
            max_cacheable_statement_size=0,
            server_settings={"application_name": self.name},
        )

    async def connect(self) -> asyncpg.Connection:
        """A session that is set up for our statements, on a database of our version."""
        connection = await self._connect()
        try:
            async with asyncio.timeout(10):
                needed = [setting for (setting,) in await connection.fetch(_NEEDED_SETTINGS)]
                if self.pooled:
                    local = "".join(f"; set local {setting}" for setting in needed)
                    self._begin = local and f"begin isolation level read committed{local}"
                elif needed:
                    await connection.execute("; ".join(f"set {setting}" for setting in needed))
                if (installed := await schema.read_installed(connection)).build != schema.build():
                    raise installed.refusal()
        except BaseException:
            connection.terminate()
            raise
        connection.add_log_listener(self._hear_notice)
        return connection

    def _hear_notice(self, _: object, notice: Any) -> None:
        if notice.hint == "lock wait":
            self.lock_waited += float(notice.message)

    async def prepare(self, migrating: Migrating, grace: float, private: bool) -> None:
        """Find out whether there is a pooler, and see that the database has our version."""
        connection = await self._connect()
        try:
            # A pooler hands out a process id of its own making.
            self.pooled = await connection.fetchval("select pg_backend_pid()") != connection.get_server_pid()
            # Whoever has made a private database also makes its schema.
            is_new = private and not (await schema.read_installed(connection)).version
        finally:
            await connection.close(timeout=2)
        if migrating != "never" or is_new:
            await migrate(self._connect, grace if migrating == "always" else None)
        self._idle.append(await self.connect())

    async def fetch(self, name: str, *args: Any, timeout: float = 60) -> list[Any]:
        """The rows of a named statement. Raises `Unavailable` if it may work later, and `BadValue` if it cannot."""
        async with self._free:
            return await self.fetch_now(name, *args, timeout=timeout)

    async def fetch_now(self, name: str, *args: Any, timeout: float) -> list[Any]:
        """`fetch`, on one more connection if all are busy: a heartbeat must not wait its turn."""
        connection, statement = None, QUERIES[name]
        try:
            while self._idle and (connection is None or connection.is_closed()):
                connection = self._idle.pop()
            if connection is None or connection.is_closed():
                connection = await self.connect()
            if begin := self._begin:
                await connection.execute(begin, timeout=timeout)
            rows = await connection.fetch(statement, *args, timeout=timeout)
            if begin:
                await connection.execute("commit", timeout=timeout)
        except BaseException as error:
            if connection:
                connection.terminate()
            if not isinstance(error, Exception):
                raise
            raise self._failure(name, _translated(error)) from None
        self._idle.append(connection)
        return rows

    def _failure(self, name: str, error: Exception) -> Exception:
        if isinstance(error, Unavailable):
            self.close()  # The others lead to the same server.
        if isinstance(error, Refused) and time.monotonic() > self._refused_at.get(name, 0):
            self._refused_at[name] = time.monotonic() + _REPEAT_SECONDS
            log.warning("the database refused a statement", extra={"fields": {"statement": name, "error": str(error)}})
        return error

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
                if isinstance(error, schema.OtherVersion):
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
async def open_database(
    settings: Settings, migrating: Migrating = "never", patience: float = 0
) -> AsyncIterator[Database]:
    """The database at the URL, or the private one. Waits `patience` seconds for it to answer."""
    async with AsyncExitStack() as stack:
        if not settings.database_url and not settings.private_database:
            raise UsageError("there is no database; set TRIGGERER_DATABASE_URL to postgresql://user:password@host/name")
        url = settings.database_url or await stack.enter_async_context(private_server(settings.home_folder))
        database = await _prepared(url, settings, migrating, patience)
        stack.callback(database.close)
        yield database


async def _prepared(url: str, settings: Settings, migrating: Migrating, patience: float) -> Database:
    give_up = asyncio.get_running_loop().time() + patience
    where = re.split(r"\?|\w*password\s*=", mask(url))[0].strip()  # A `Client`'s URL is not known to `mask`.
    while True:
        try:
            database = Database(Address(url, settings.database_ca))
            await database.prepare(migrating, settings.grace_period, private=not settings.database_url)
            return database
        except (asyncpg.PostgresError, asyncpg.InterfaceError, OSError, ValueError) as error:
            advice = tls_advice(error)
            if isinstance(error, ValueError) and not advice:
                raise UsageError(
                    "TRIGGERER_DATABASE_URL cannot be read; it must be like postgresql://user:password@host:5432/name, "
                    "with any of /?#@ in the password percent-encoded"
                ) from None
            passing = not str(getattr(error, "sqlstate", "")).startswith(("22", "23", "28", "3D", "42"))
            if advice or not passing or asyncio.get_running_loop().time() >= give_up:
                advice = advice or "check that it is running, and check TRIGGERER_DATABASE_URL"
                raise UsageError(f"cannot use the database at {where}: {_describe(error)}; {advice}") from None
            log.warning("waiting for the database", extra={"fields": {"url": where, "error": _describe(error)}})
            await asyncio.sleep(1)
