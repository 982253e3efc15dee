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

# Routines are known by name, since not all that the schema holds is ours: PostgreSQL puts there whatever an account
# named `triggerer` creates. Version 1 kept no list, and these are the names that only it has.
_ROUTINES_1 = (
    "adopted", "cancel_run", "cancel_tasks", "clear_tasks", "exchange", "exchange_callbacks", "judge_run", "keeps_slot",
    "mark_tasks", "on_workers", "pull",
)  # fmt: skip
_FIND_ROUTINES = """
select oid, 'function' as kind, oid::regprocedure::text as name from pg_proc
where pronamespace = to_regnamespace('triggerer') and proname = any($1)
union all
select oid, 'view', oid::regclass::text from pg_class
where relnamespace = to_regnamespace('triggerer') and relkind = 'v' and relname = any($1)
"""
_VIEWS_BUILT_ON = """
select string_agg(distinct ev_class::regclass::text, ', ') from pg_depend join pg_rewrite r on r.oid = objid
where classid = 'pg_rewrite'::regclass and ev_class <> all($1) and ev_class::regclass::text <> 'backlog'
    and (refobjid = any($1) or refobjid in (select to_regclass('triggerer.' || unnest($2::text[]))))
"""
# A plan is cached while the tables are still empty, and must stay right when they hold millions of rows.
# The hottest routines are called only by others, whose settings they inherit. Setting them again costs 4% of a wake.
_PIN_PLANS = """
do $$ declare routine regprocedure; begin
    for routine in select p.oid from pg_proc p join pg_language l on l.oid = p.prolang
        where p.pronamespace = 'triggerer'::regnamespace and l.lanname = 'plpgsql'
            and proname in (select unnest(routines) from installed)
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
from pg_proc where pronamespace = 'triggerer'::regnamespace and proname = any(installed.routines)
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


def _named(statement: str, paths: list[Path]) -> list[str]:
    return [name for path in paths for name in re.findall(rf"(?m)^{statement} (\w+)", path.read_text("utf-8"))]


def _routine_names() -> list[str]:
    return _named("create or replace (?:function|view)", _ROUTINES)


async def _installed_routines(connection: asyncpg.Connection, version: int) -> list[asyncpg.Record]:
    listed = await connection.fetchval("select routines from installed") if version > 1 else _ROUTINES_1
    return await connection.fetch(_FIND_ROUTINES, [*listed, *_routine_names()])


async def refuse_dependent_views(connection: asyncpg.Connection, version: int) -> None:
    """A user's view would be dropped with our routines, or would fail a migration after the nodes have stopped."""
    oids = [routine["oid"] for routine in await _installed_routines(connection, version)]
    if views := await connection.fetchval(_VIEWS_BUILT_ON, oids, _named("alter table", _MIGRATIONS[version:])):
        raise UsageError(
            f"the migration changes what these views are built on: {views}; drop them, migrate, and create them again"
        )


async def install(connection: asyncpg.Connection, version: int) -> None:
    """Bring a schema from `version` to this one, within the caller's transaction."""
    if not await connection.fetchval("select to_regnamespace('triggerer') is not null"):
        await connection.execute("create schema triggerer")  # `if not exists` would need the right to make one.
    await connection.execute(
        "create table if not exists migration (version int primary key, applied_at timestamptz not null default now())"
    )
    if found := await _installed_routines(connection, version):
        await connection.execute(";".join(f"drop {kind} if exists {name} cascade" for _, kind, name in found))
    for number, path in list(enumerate(_MIGRATIONS, 1))[version:]:
        await connection.execute(path.read_text("utf-8"))
        await connection.execute("insert into migration values ($1)", number)
    for path in _ROUTINES:
        await connection.execute(path.read_text("utf-8"))
    await connection.execute("delete from installed")
    await connection.execute("insert into installed values ($1, $2, $3, '')", release(), build(), _routine_names())
    await connection.execute(f"{_PIN_PLANS}; update installed set fingerprint = ({FINGERPRINT})")
