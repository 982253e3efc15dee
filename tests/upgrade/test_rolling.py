"""Today's nodes start beside the release's, under the fault test's workload."""

import asyncio
import contextlib
import random

import asyncpg
import pytest

from tests.faults.storm import WORKLOAD, judge
from tests.rig import until
from tests.upgrade.release import has_traceback, made_way
from tests.upgrade.runs import PATIENCE, RUN, results, start, together
from triggerer import UsageError

pytestmark = pytest.mark.timeout(400)

MOST_BATCHES, BATCH = 600, 5
LONG_TASK = """
with DAG("long"):
    @task
    def works():
        mark("working")
        while not flag("done"):
            time.sleep(0.1)
        return "whole"
    works()
"""


async def version(service):
    return (await service.sql("select max(version) from migration"))[0][0]


async def lock_is_awaited(service, key):
    awaited = """select from pg_locks l join pg_database d on d.oid = l.database
                 where datname = current_database() and locktype = 'advisory' and objid = $1 and not granted"""
    await until(lambda: service.sql(awaited, key), step=0.01)


@contextlib.asynccontextmanager
async def held_migration(service):
    """A `db migrate` that has changed the tables, and that is held short of its commit while the block runs."""
    holder = await asyncpg.connect(service.url)
    try:
        await holder.execute("""
            create function public.hold() returns trigger language plpgsql set lock_timeout = 0
            as 'begin perform pg_advisory_xact_lock(99); return new; end';
            create trigger hold before insert on triggerer.migration for each row execute function public.hold();
            select pg_advisory_lock(99)
        """)
        migration = service.spawn("db", "migrate")
        await lock_is_awaited(service, 99)
        yield migration
    finally:
        await holder.close()


class Load:
    """Starts runs all the time, with whichever client the schema takes."""

    def __init__(self, old):
        self.old, self.service, self.started = old, old.service, []

    async def _feed(self):
        chance = random.Random(1)
        for batch in range(MOST_BATCHES):
            if self._enough:
                return
            confs = [{"pauses": [chance.uniform(0, 1), chance.uniform(0, 4)]} for _ in range(BATCH)]
            run_ids = [f"{batch}-{place}" for place in range(BATCH)]
            with contextlib.suppress(UsageError):  # The schema may change just then. Such a run is not acknowledged.
                if await version(self.service) == 1:
                    await self.old.call("start_many", "twice", confs, run_ids)
                else:
                    await self.service.client.start_many("twice", confs, run_ids)
                self.started += run_ids
            await asyncio.sleep(0.2)

    async def goes_on(self):
        """Wait until runs that start from now on have ended, and the watcher has had more events."""
        first, events = len(self.started), len(self.service.marks("consumed"))

        def has_gone_on():
            ended = {call["run"] for call in self.service.marks("call", method="resume 1")}
            return len(ended.intersection(self.started[first:])) >= 20 and len(self.service.marks("consumed")) > events

        await until(has_gone_on, PATIENCE, 0.5)

    async def ends_whole(self):
        await self.goes_on()
        self._enough = True
        await self._feeder
        found, _, _ = await judge(self.service, self.started)
        assert found == []
        assert await self.service.sql("select name, state, try_number, error from task where try_number <> 1") == []
        assert [process.log for process in self.service.processes if has_traceback(process)] == []

    def __enter__(self):
        self._enough, self._feeder = False, asyncio.create_task(self._feed())
        return self

    def __exit__(self, *exception):
        self._feeder.cancel()


@pytest.fixture
def under_load(service, old):
    @contextlib.asynccontextmanager
    async def under_load(count):
        service.write(WORKLOAD)
        nodes = await together(*(old.serve() for _ in range(count)))
        with Load(old) as load:
            await load.goes_on()
            yield nodes, load
            await load.ends_whole()

    return under_load


async def test_a_rolling_upgrade_under_load_breaks_no_promise_and_costs_no_retry(service, under_load):
    async with under_load(3) as (olds, _):
        news = [service.spawn("serve", "--dags", service.dags) for _ in range(3)]
        await together(*map(made_way, olds))
        await together(*(node.ready() for node in news))
    assert [node.popen.poll() for node in news] == [None] * 3
    assert sum(len(node.events("migrated the database")) for node in news) == 1


async def test_a_task_that_outlasts_the_grace_period_ends_first_and_other_work_goes_on(service, old, under_load):
    service.write(LONG_TASK, "long.py")
    async with under_load(2) as (olds, load):
        await start(old, "long")
        await until(lambda: service.marks("working"))
        new = service.spawn("serve", "--dags", service.dags, TRIGGERER_GRACE_PERIOD="3")
        await until(lambda: new.events("waiting for the task long.works"))
        await load.goes_on()
        assert (await version(service), [node.popen.poll() for node in olds]) == (1, [None, None])

        service.raise_flag("done")
        await together(*map(made_way, olds))
        await new.ready()
        assert await results(service, "long", RUN) == {"works": "whole"}
        assert len(service.marks("working")) == 1


async def test_a_migration_that_is_killed_while_it_waits_leaves_the_nodes_working(service, old, under_load):
    service.write(LONG_TASK, "long.py")
    async with under_load(2) as (olds, load):
        await start(old, "long")
        await until(lambda: service.marks("working"))
        migration = service.spawn("db", "migrate", TRIGGERER_GRACE_PERIOD="600")
        await until(lambda: "waiting for the older nodes" in migration.log)
        migration.kill()
        service.raise_flag("done")
        await load.goes_on()
        assert (await version(service), [node.popen.poll() for node in olds]) == (1, [None, None])

        assert await service.spawn("db", "migrate").exited() == 0
        await together(*map(made_way, olds))
        await service.serve()
        assert await results(service, "long", RUN) == {"works": "whole"}


async def test_a_migration_that_is_killed_before_its_commit_changes_nothing(service, old, under_load):
    async with under_load(1) as ([node], load):
        async with held_migration(service) as migration:
            migration.kill()
        await made_way(node)
        assert await version(service) == 1
        node = await old.serve()
        await load.goes_on()

        await together(service.serve(), made_way(node))
        refused = old.spawn("status")
        await made_way(refused)


async def test_a_migration_that_waited_for_another_finds_nothing_left_to_do(service, old):
    async with held_migration(service) as first:
        second = service.spawn("db", "migrate")
        await lock_is_awaited(service, 2)
    assert [await first.exited(), await second.exited()] == [0, 0]
    assert ["migrated the database" in each.log for each in (first, second)] == [True, False]
