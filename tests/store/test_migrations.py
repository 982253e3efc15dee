"""Who migrates, and what nodes of this version do when the next one comes. tests/upgrade starts from the release."""

import asyncio
import shutil
from pathlib import Path

import asyncpg
import pytest

import triggerer
from tests.rig import until
from tests.rig.service import Service
from tests.rig.waits import WAITS, finish_waits, start_waits
from triggerer import UsageError


def next_version(service, migration=None):
    """The variables under which `triggerer` is a copy with other routines, and perhaps one more migration."""
    copy = service.folder / "next"
    shutil.copytree(Path(triggerer.__file__).parent, copy / "triggerer")
    with (copy / "triggerer/store/routines/decisions.sql").open("a") as routines:
        routines.write("create or replace function novelty() returns int language sql return 1;\n")
    if migration:
        (copy / "triggerer/store/migrations/9999_next.sql").write_text(migration)
    return {"PYTHONPATH": f"{copy}:{service.environment['PYTHONPATH']}"}


def last_words(node):
    return [line for line in node.log.splitlines() if not line.startswith("{")]


async def test_other_commands_say_what_to_run_and_change_nothing(postgres, tmp_path):
    async with Service(tmp_path, await postgres.new_database(), migrate=False) as service:
        refused = await service.command("status")
        assert refused.returncode == 2 and "triggerer db migrate" in refused.stderr
        with pytest.raises(UsageError, match="triggerer db migrate"):
            await service.client.pools()
        assert await service.sql("select from pg_namespace where nspname = 'triggerer'") == []

        assert (await service.command("db", "migrate")).returncode == 0
        newer = next_version(service, "alter table task add novelty int")
        refused = await service.command("status", **newer)
        assert refused.returncode == 2 and "triggerer db migrate" in refused.stderr
        assert (await service.command("status")).returncode == 0


async def test_routines_are_installed_whenever_they_differ(service):
    await service.sql("create or replace function sweep_misfits(me node) returns void language plpgsql as 'begin end'")
    assert (await service.command("db", "migrate")).returncode == 0
    assert await service.sql("select from pg_proc where proname = 'sweep_misfits' and prosrc like '%no pool%'")
    assert (await service.command("db", "migrate", **next_version(service))).returncode == 0
    assert await service.sql("select novelty()")
    assert (await service.command("db", "migrate")).returncode == 0
    assert not await service.sql("select from pg_proc where proname = 'novelty'")


async def test_what_a_user_has_made_in_the_schema_outlives_a_migration(service):
    await service.sql("create extension pg_trgm schema triggerer")
    await service.sql("create function triggerer.answer() returns int language plpgsql as 'begin return 42; end'")
    await service.sql("create view triggerer.answered as select answer(), count(*) from run")
    await service.sql("create view public.census as select * from wait_census")
    service.write(WAITS)
    older, newer = await service.serve(), next_version(service)
    assert not older.events("migrated the database")

    refused = await service.command("db", "migrate", **newer)
    assert refused.returncode == 2 and "public.census" in refused.stderr and "answered" not in refused.stderr
    await finish_waits(service, await start_waits(service, 1))
    await service.sql("drop view public.census")

    assert (await service.command("db", "migrate", **newer)).returncode == 0
    assert await service.sql("select from answered where answer = 42 and similarity('a', 'a') = 1")
    assert await service.sql("select from pg_proc where proname = 'answer' and proconfig is null")


async def test_a_node_hands_over_to_the_next_version_and_exits_with_one_line(service):
    service.write(WAITS)
    older = await service.serve()
    runs = await start_waits(service, 30)
    newer = next_version(service, "alter table task add novelty int")

    trial = await service.command("run", service.dags / "dag.py", **newer)
    assert trial.returncode == 2 and "triggerer db migrate" in trial.stderr and older.popen.poll() is None

    await service.serve(**newer)
    assert await older.exited() == 2
    [line] = last_words(older)
    assert line.startswith("error: ") and "upgrade triggerer" in line
    await finish_waits(service, runs)
    assert not service.marks("kill")

    for arguments in (["serve", "--dags", service.dags], ["db", "migrate"], ["status"]):
        refused = await service.command(*arguments)
        assert refused.returncode == 2 and "upgrade triggerer" in refused.stderr and "Traceback" not in refused.stderr


async def test_a_migration_waits_for_a_lock_names_its_holder_and_lets_the_nodes_work(service):
    service.write(WAITS)
    older = await service.serve()
    backup = await asyncpg.connect(service.url, server_settings={"application_name": "pg_dump"})
    await backup.execute("begin; lock table triggerer.task in access share mode")
    await until(
        lambda: service.sql(
            "select from pg_stat_activity where application_name = 'pg_dump' and xact_start < now() - interval '2 s'"
        )
    )
    migration = service.spawn("db", "migrate", **next_version(service, "alter table task add novelty int"))
    await until(lambda: migration.events("(pg_dump) to end its transaction"))
    await finish_waits(service, await start_waits(service, 3))
    await backup.close()
    assert await asyncio.gather(migration.exited(), older.exited()) == [0, 2]


async def test_a_migration_that_is_killed_can_be_run_again(service):
    pausing = "alter table task add novelty int; select pg_advisory_xact_lock(1);"
    newer = next_version(service, pausing)
    holder = await asyncpg.connect(service.url)
    await holder.execute("select pg_advisory_lock(1)")
    migration = service.spawn("db", "migrate", **newer)
    await until(
        lambda: service.sql("select from pg_locks where locktype = 'advisory' and objid = 1 and not granted"), step=0.01
    )
    migration.kill()
    await holder.close()
    assert (await service.command("status")).returncode == 0
    assert (await service.command("db", "migrate", **newer)).returncode == 0
    assert await service.sql("select count(novelty) from task")
