"""The store's versions: numbered migrations for the tables, and the routines, which are installed as a whole."""

import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import asyncpg

from triggerer.errors import UsageError

_HERE = Path(__file__).parent
_MIGRATIONS = sorted((_HERE / "migrations").glob("*.sql"))
# A view, or an SQL body, is resolved as it is made, so what those name goes first.
_ROUTINES = sorted(
    (_HERE / "routines").glob("*.sql"), key=lambda path: (path.stem != "records", path.stem != "decisions", path)
)
VERSION = len(_MIGRATIONS)

_DROP_ROUTINES = """
do $$ declare names text; begin
    select string_agg(oid::regprocedure::text, ', ') into names from pg_proc where pronamespace = 'triggerer'::regnamespace;
    execute coalesce('drop function ' || names || ' cascade', '');
    select string_agg(quote_ident(viewname), ', ') into names from pg_views
    where schemaname = 'triggerer' and viewname <> 'backlog';
    execute coalesce('drop view ' || names, '');
end $$
"""  # noqa: E501
# A plan is cached while the tables are still empty, and must stay right when they hold millions of rows.
# The hottest routines are called only by others, whose settings they inherit. Setting them again costs 4% of a wake.
_PIN_PLANS = """
do $$ declare routine regprocedure; begin
    for routine in select p.oid from pg_proc p join pg_language l on l.oid = p.prolang
        where p.pronamespace = 'triggerer'::regnamespace and l.lanname = 'plpgsql'
            and proname not in ('enter', 'end_waits', 'wake', 'wake_and_claim', 'claim_waits', 'defer_tasks', 'finish',
                'after_runs_end', 'claim', 'count_slots')
    loop
        execute format('alter function %s set search_path = triggerer set plan_cache_mode = force_generic_plan
            set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
            set jit = off', routine);
    end loop;
end $$
"""
FINGERPRINT = """
select encode(sha256(convert_to(string_agg(proname || prosrc, '' order by proname), 'UTF8')), 'hex')
from pg_proc where pronamespace = 'triggerer'::regnamespace
"""


class OtherVersion(UsageError):
    """The database's version is not this process's. Trying again does not help."""


class Installed(NamedTuple):
    version: int = 0
    release: str = ""
    build: str = ""

    def is_newer(self) -> bool:
        return self.build != build() and (self.version, _numbers(self.release)) > (VERSION, _numbers(release()))

    def refusal(self) -> OtherVersion:
        if self.is_newer():
            return OtherVersion(
                f"the database was migrated by triggerer {self.release} to schema version {self.version}, and this is "
                f"{release()} with version {VERSION}; upgrade triggerer here"
            )
        if not self.version:
            return OtherVersion("the database has no schema yet; run `triggerer db migrate`, or `triggerer serve`")
        what = f"schema version {self.version}" if self.version < VERSION else "the routines of another build"
        return OtherVersion(
            f"the database has {what}; use the triggerer that its nodes run, or upgrade it with "
            "`triggerer db migrate`, which stops those nodes"
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


@functools.cache
def release() -> str:
    import importlib.metadata  # On use: it is slow, and most commands find their own build installed.

    return importlib.metadata.version("triggerer")


@functools.cache
def build() -> str:
    """Names this version of the store. Releases that have the same can share a database."""
    texts = [str(VERSION), _PIN_PLANS, *(path.read_text("utf-8") for path in _ROUTINES)]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


async def read_installed(connection: asyncpg.Connection) -> Installed:
    tables = """
        select bool_or(tablename = 'migration'), bool_or(tablename = 'installed')
        from pg_tables where schemaname = 'triggerer'
    """  # Not `to_regclass`: after a wait for another migration, its cache still says that they are missing.
    [(migrated, named)] = await connection.fetch(tables)
    if not migrated:
        return Installed()
    more = ", release, build from triggerer.installed" if named else ""
    [row] = await connection.fetch(f"select (select max(version) from triggerer.migration){more}")
    return Installed(*row)


async def is_intact(connection: asyncpg.Connection) -> bool:
    """Whether the routines are still as they were installed."""
    return bool(await connection.fetchval(f"select fingerprint = ({FINGERPRINT}) from triggerer.installed"))


def routines(name: str) -> str:
    return (_HERE / "routines" / f"{name}.sql").read_text("utf-8")


async def install(connection: asyncpg.Connection, version: int) -> None:
    """Bring a schema from `version` to this one, within the caller's transaction."""
    if not await connection.fetchval("select to_regnamespace('triggerer') is not null"):
        await connection.execute("create schema triggerer")  # `if not exists` would need the right to make one.
    await connection.execute(
        "create table if not exists migration (version int primary key, applied_at timestamptz not null default now())"
    )
    await connection.execute(_DROP_ROUTINES)
    for number, path in list(enumerate(_MIGRATIONS, 1))[version:]:
        await connection.execute(path.read_text("utf-8"))
        await connection.execute("insert into migration values ($1)", number)
    for path in _ROUTINES:
        await connection.execute(path.read_text("utf-8"))
    await connection.execute(_PIN_PLANS + "; delete from installed")
    await connection.execute(f"insert into installed values ($1, $2, ({FINGERPRINT}))", release(), build())
