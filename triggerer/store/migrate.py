"""Brings the schema up to date: numbered migrations for the tables, then all routines afresh."""

from pathlib import Path

import asyncpg

from triggerer.authoring.errors import UsageError

_HERE = Path(__file__).parent
_MIGRATIONS = sorted((_HERE / "migrations").glob("*.sql"))
# The pure functions go first, since a view or an SQL body that names one is resolved as it is made.
_ROUTINES = sorted((_HERE / "routines").glob("*.sql"), key=lambda path: (path.stem != "decisions", path))
VERSION = len(_MIGRATIONS)

_PREPARE = """
select pg_advisory_xact_lock(8793, 2);
do $$ begin
    if to_regnamespace('triggerer') is null then create schema triggerer; end if;
end $$;
set local search_path = triggerer;
set local check_function_bodies = off;
create table if not exists migration (version int primary key, applied_at timestamptz not null default now());
"""
# A plan is cached while the tables are still empty, and must stay right when they hold millions of rows.
_PIN_PLANS = """
do $$ declare routine regprocedure; begin
    for routine in select p.oid from pg_proc p join pg_language l on l.oid = p.prolang
        where p.pronamespace = 'triggerer'::regnamespace and l.lanname = 'plpgsql'
    loop
        execute format('alter function %s set search_path = triggerer set plan_cache_mode = force_generic_plan
            set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
            set jit = off', routine);
    end loop;
end $$
"""


async def stored_version(connection: asyncpg.Connection) -> int:
    if not await connection.fetchval("select to_regclass('triggerer.migration') is not null"):
        return 0
    version: int = await connection.fetchval("select coalesce(max(version), 0) from triggerer.migration")
    if version > VERSION:
        raise UsageError(
            f"the database has schema version {version}, and this triggerer knows {VERSION}; upgrade triggerer"
        )
    return version


async def migrate(connection: asyncpg.Connection) -> None:
    if connection.get_server_version().major < 14:
        raise UsageError(f"triggerer needs PostgreSQL 14 or later, and this is {connection.get_server_version().major}")
    if await stored_version(connection) == VERSION:
        return
    async with connection.transaction():
        await connection.execute(_PREPARE)
        pending = list(enumerate(_MIGRATIONS, 1))[await stored_version(connection) :]
        for version, path in pending:
            await connection.execute(path.read_text("utf-8"))
            await connection.execute("insert into migration values ($1)", version)
        if pending:
            for path in _ROUTINES:
                await connection.execute(path.read_text("utf-8"))
            await connection.execute(_PIN_PLANS)
