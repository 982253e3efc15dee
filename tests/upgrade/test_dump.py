"""The quick form of the upgrade, on a database that the release left. It needs neither the release nor the history."""

import contextlib
import json
from datetime import datetime

import asyncpg
import pytest

from tests.upgrade import dump
from tests.upgrade.built_in import Moments
from tests.upgrade.records import Records
from tests.upgrade.runs import together


async def restore(service):
    connection = await asyncpg.connect(service.url)
    await connection.execute(dump.DUMP.read_text())
    await connection.close()


@pytest.mark.timeout(300)
async def test_todays_code_finishes_all_that_is_in_a_dump_of_the_release(service, postgres):
    await restore(service)
    # However old the dump is, its signals are within their lifetime and its runs within their retention.
    await service.sql("update signal set sent_at = now()")
    service.environment["TRIGGERER_RETENTION_DAYS"] = "36500"

    refused = await service.command("status")
    assert refused.returncode == 2 and "triggerer db migrate" in refused.stderr

    shown = json.loads(dump.SHOWN.read_text())
    scenes = [Records(service, shown["history"]), Moments(service, datetime.fromisoformat(shown["moment"]))]
    for scene in scenes:
        scene.write()
    async with contextlib.AsyncExitStack() as stack:
        stages = await dump.set_up(service, postgres, stack)
        service.raise_flag("new")
        node = await service.serve("--queues", "default,aside")
        old = (await service.client.waits(stages[0].dag_id)).items[0]
        for search in (f"{old.dag_id} / {old.task_id}".upper(), old.waits_for[:200]):
            assert old.id in await service.client.matching_waits(search=search)
        await together(*(scene.finish() for scene in scenes + stages))
        assert node.popen.poll() is None and "Traceback" not in node.log


async def test_the_waits_of_the_release_are_found_by_ids_that_are_not_ascii(service):
    await restore(service)
    await service.sql("update run set run_id = 'Übergröße-' || id")
    assert (await service.command("db", "migrate")).returncode == 0
    client = service.client
    waits = (await client.waits(limit=1000)).items
    assert await client.matching_waits(search="Übergröße") == [wait.id for wait in waits]
    assert waits[0].id in await client.matching_waits(search=waits[0].task_id, run_id=waits[0].run_id)


async def test_a_migration_replaces_every_routine_of_the_release_and_nothing_of_the_users(service):
    await restore(service)
    await service.sql("create view triggerer.mine as select * from triggerer.backlog")
    await service.sql("create view public.all_tasks as select * from triggerer.task")
    refused = await service.command("db", "migrate")
    assert refused.returncode == 2 and "built on: public.all_tasks; drop them" in refused.stderr
    await service.sql("drop view public.all_tasks")
    assert (await service.command("db", "migrate")).returncode == 0
    others = """
        select proname from pg_proc where pronamespace = 'triggerer'::regnamespace
        union select viewname from pg_views where schemaname = 'triggerer'
        except select unnest(routines) from installed order by 1
    """
    assert [name for (name,) in await service.sql(others)] == ["backlog", "mine"]
