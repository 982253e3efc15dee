"""Moves a database to this version. One version runs at a time, so the nodes of another first make way:

1. While the migration holds its lock, they claim nothing new.
2. When the users' code that they run has ended, their waits are taken from them. If it does not end within the grace
   period, the lock is given up, they work on, and the migration tries again later.
3. They are forgotten, which makes each exit with one line.
4. The schema changes, in one transaction.

A migration that is killed before its commit has changed nothing that matters. See also routines/upgrades.sql.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import asyncpg

from triggerer.errors import UsageError
from triggerer.store import schema

_ACK_SECONDS = 2.0  # For the nodes to acknowledge the events that they have stored, and to write their logs.
_REPEAT_SECONDS = 30.0

# A migration that is frozen must not hold the nodes back for ever.
_BEGIN = """
begin isolation level read committed;
set local search_path = triggerer;
set local check_function_bodies = off;
set local client_min_messages = warning;
set local statement_timeout = 0;
set local lock_timeout = '500ms';
set local idle_in_transaction_session_timeout = '60s';
"""
_LOCK_HOLDERS = """
select distinct format('session %s (%s)', pid, application_name) from pg_locks join pg_stat_activity using (pid)
where granted and pid <> pg_backend_pid() and datname = current_database() and xact_start < clock_timestamp() - interval '2 s'
    and relation in (select oid from pg_class where relnamespace = to_regnamespace('triggerer'))
"""  # noqa: E501
_STILL_CONNECTED = "select pid from pg_stat_activity where application_name = any($1)"

Connect = Callable[[], Awaitable[asyncpg.Connection]]

log = logging.getLogger(__name__)


class _Wait(Exception):
    """The migration cannot go on yet. The message says what it waits for."""


async def migrate(connect: Connect, grace: float | None) -> None:
    """With no `grace`, it refuses to stop any node."""
    said, said_at = "", 0.0
    while True:
        try:
            async with _transaction(connect) as connection:
                return await _attempt(connection, connect, grace)
        except _Wait as wait:
            what = str(wait)
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            what = "a lock that another session holds"
        if what != said or time.monotonic() > said_at + _REPEAT_SECONDS:
            said, said_at = what, time.monotonic()
            log.warning(f"waiting for {what}, to migrate the database")
        await asyncio.sleep(0.5)


@contextlib.asynccontextmanager
async def _transaction(connect: Connect) -> AsyncIterator[asyncpg.Connection]:
    connection = await connect()
    try:
        await connection.execute(_BEGIN)
        yield connection
        await connection.execute("commit")
    finally:
        connection.terminate()


async def _commit(connect: Connect, statement: str) -> list[Any]:
    """Run a statement whose effect the nodes must see while the migration's own transaction is open."""
    async with _transaction(connect) as connection:
        return await connection.fetch(statement)


async def _attempt(connection: asyncpg.Connection, connect: Connect, grace: float | None) -> None:
    if (major := connection.get_server_version().major) < 14:
        raise UsageError(f"triggerer needs PostgreSQL 14 or later, and this is {major}")
    installed = await schema.read_installed(connection)
    if installed.build == schema.build() and await schema.is_intact(connection):
        return
    try:
        await connection.execute("select pg_advisory_xact_lock(8793, 2)")
    except asyncpg.LockNotAvailableError:
        raise _Wait("another migration") from None
    installed = await schema.read_installed(connection)
    if installed.is_newer():
        raise installed.refusal()
    if installed.build == schema.build() and await schema.is_intact(connection):
        return
    await schema.refuse_dependent_views(connection, installed.version)
    if holders := await connection.fetch(_LOCK_HOLDERS):  # Asked first, so that the nodes work on meanwhile.
        raise _Wait(f"{', '.join(name for (name,) in holders)} to end its transaction")
    if installed.version and installed.build != schema.build():
        if installed.version == 1:
            async with _transaction(connect) as other:
                await other.execute(schema.routines("upgrades"))
        if grace is None and await connection.fetch("select from nodes_at_work()"):
            raise installed.refusal()
        await _stop_nodes(connection, connect, grace or 0)
    await schema.install(connection, installed.version)
    if installed.version:
        log.info("migrated the database", extra={"fields": {"version": schema.VERSION}})


async def _stop_nodes(connection: asyncpg.Connection, connect: Connect, grace: float) -> None:
    async def wait_for_long_work() -> None:
        oldest = "select what, node from work_to_finish() where since < clock_timestamp() - $1::float8 * interval '1 s'"
        for what, node in await connection.fetch(f"{oldest} order by since limit 1", grace):
            raise _Wait(f"{what} to end on the older node {node}, or for that node to be stopped")

    await wait_for_long_work()
    await connection.execute("select pg_advisory_xact_lock(8793, 5)")
    if nodes := await connection.fetch("select connections, lease from nodes_at_work()"):
        log.info("waiting for the older nodes to hand over", extra={"fields": {"count": len(nodes)}})
    while not (await _commit(connect, "select recall_waits()"))[0][0]:
        await wait_for_long_work()
        await asyncio.sleep(0.1)
    await asyncio.sleep(_ACK_SECONDS if nodes else 0)
    while await _commit(connect, "select retire_node(id), hint('due') from node"):
        pass
    # Behind a pooler nothing shows whether a node has gone. One that is still there after its lease is frozen.
    names = [name for name, _ in nodes]
    give_up = time.monotonic() + max((min(lease.total_seconds(), 10) for _, lease in nodes), default=0)
    while time.monotonic() < give_up and (None in names or await _connected(connection, names)):
        await asyncio.sleep(0.05)
    with contextlib.suppress(asyncpg.InsufficientPrivilegeError):
        async with _transaction(connect) as other:
            await other.execute(f"select pg_terminate_backend(pid) from ({_STILL_CONNECTED}) frozen", names)


async def _connected(connection: asyncpg.Connection, names: list[str]) -> bool:
    await connection.execute("select pg_stat_clear_snapshot()")
    return bool(await connection.fetch(_STILL_CONNECTED, names))
