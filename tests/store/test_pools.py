"""Pools, priority and queues, across two workers."""

import asyncio
import json

import asyncpg

from tests.rig import MODES, until


def spans(service, pool):
    ends = {mark["task"]: mark["at"] for mark in service.marks("end", pool=pool)}
    return [(mark["at"], ends[mark["task"]], mark["slots"]) for mark in service.marks("start", pool=pool)]


def most_slots(found):
    return max(sum(slots for start, end, slots in found if start <= moment < end) for moment, _, _ in found)


async def test_pools_hold_across_two_workers(service):
    service.write(f"""
        from datetime import UTC, datetime, timedelta
        from triggers import DateTimeTrigger

        class Marked(BaseOperator):
            def mark(self, kind):
                mark(kind, task=self.task_id, pool=self.pool, slots=self.pool_slots, worker=os.getppid())

        class Works(Marked):
            def execute(self, context):
                self.mark("start")
                while self.pool == "four" and not flag("full"):
                    time.sleep(0.02)
                time.sleep(0.03)
                self.mark("end")

        class DefersAndRetries(Marked):
            def execute(self, context):
                if context["try_number"] == 1:
                    self.mark("start")
                self.defer(DateTimeTrigger(datetime.now(UTC) + timedelta(seconds=0.05)))
            def execute_complete(self, context, event):
                assert context["try_number"] == 2
                self.mark("end")

        with DAG("limits"):
            for n in range(24):
                Works(task_id=str(n), pool="four", pool_slots=1 if n < 4 else n % 4 + 1)
        with DAG("no_gap"):
            for n in range(6):
                DefersAndRetries(task_id=str(n), pool="counting", retries=1, retry_delay=0.1, priority_weight=n)
        with DAG("priority"):
            for weight in (2, -5, 9, 1, 3):
                Works(task_id=f"w{{weight}}", pool="one", priority_weight=weight)
        with DAG("sensors"):
            for name, mode in {MODES}.items():
                for n in range(2):
                    task.sensor(lambda: flag("open"), task_id=f"{{name}}{{n}}", pool=name, poke_interval=60, **mode)()
        with DAG("misfits"):
            EmptyOperator(task_id="unknown", pool="nowhere") >> EmptyOperator(task_id="after")
            EmptyOperator(task_id="large", pool="one", pool_slots=2, priority_weight=9)
            EmptyOperator(task_id="behind", pool="one")
        with DAG("queues"):
            for queue in ("default", "gpu"):
                PythonOperator(task_id=queue, queue=queue, python_callable=os.getppid)
    """)
    client = service.client
    await asyncio.gather(
        service.serve("--slots", 3), service.serve("--slots", 3, "--roles", "worker", "--queues", "default,gpu")
    )
    for name, slots in {"four": 4, "one": 1, **dict.fromkeys(MODES, 1)}.items():
        await client.set_pool(name, slots)
    assert (await service.command("pools", "set", "counting", 2, "--include-deferred")).returncode == 0

    async def counts(name):
        [pool] = [pool for pool in await client.pools() if pool["name"] == name]
        return {key: pool[key] for key in ("running", "queued", "deferred", "open")}

    assert await counts("default_pool") == {"running": 0, "queued": 0, "deferred": 0, "open": 128}
    run = await client.start("limits")
    await until(lambda: len(service.marks("start")) >= 4)
    assert await counts("four") == {"running": 4, "queued": 50, "deferred": 0, "open": 0}
    service.raise_flag("full")
    assert (await client.wait(run)).state == "success"
    assert most_slots(spans(service, "four")) == 4
    assert len({mark["worker"] for mark in service.marks("start")}) == 2

    assert (await service.run("no_gap")).state == "success"
    assert most_slots(spans(service, "counting")) == 2

    await service.run("priority")
    assert [mark["task"] for mark in service.marks("start", pool="one")] == ["w9", "w3", "w2", "w1", "w-5"]

    misfits = await service.run("misfits")
    assert [task.state for task in misfits.tasks] == ["failed", "upstream_failed", "failed", "success"]
    assert "there is no pool 'nowhere'; make it with `triggerer pools set nowhere" in misfits.task("unknown").error
    assert "needs 2 slots, and the pool 'one' has 1" in misfits.task("large").error

    gpu_worker = (await service.run("queues")).task("gpu").result
    assert gpu_worker in [process.pid for process in service.processes[1].tree()]

    await client.start("sensors")
    await service.reach("deferred", 2)
    await service.reach("up_for_reschedule", 2)
    assert await counts("poke") == {"running": 1, "queued": 1, "deferred": 0, "open": 0}
    assert await counts("reschedule") == {"running": 0, "queued": 0, "deferred": 0, "open": 1}
    assert await counts("deferrable") == {"running": 0, "queued": 0, "deferred": 2, "open": 1}
    await client.set_pool("deferrable", 3, include_deferred=True)
    assert await counts("deferrable") == {"running": 0, "queued": 0, "deferred": 2, "open": 1}
    await client.set_pool("poke", 2)
    await service.reach("running", 2)


async def test_a_new_size_keeps_whether_a_pool_counts_deferred_tasks(service):
    async def counts_deferred(*arguments):
        return json.loads((await service.command("pools", "set", "p", *arguments, "--json")).stdout)["include_deferred"]

    assert not await counts_deferred(1)
    assert await counts_deferred(1, "--include-deferred")
    assert await counts_deferred(2)
    await service.client.set_pool("p", 3)
    [pool] = [pool for pool in await service.client.pools() if pool["name"] == "p"]
    assert (pool["slots"], pool["include_deferred"]) == (3, True)
    assert not await counts_deferred(3, "--no-include-deferred")


async def test_a_change_of_size_does_not_undo_a_change_of_include_deferred_that_it_waited_for(service):
    await service.client.set_pool("p", 1)
    other = await asyncpg.connect(service.url, server_settings={"search_path": "triggerer"})
    async with other.transaction():
        await other.execute("select set_pool('p', 1, true)")
        resize = asyncio.create_task(service.client.set_pool("p", 5))
        await until(lambda: service.sql("select from pg_locks where locktype = 'advisory' and not granted"))
    await other.close()
    await resize
    assert await service.sql("select from pool where name = 'p' and slots = 5 and include_deferred")


async def test_tasks_that_never_fit_all_fail_wherever_they_are_queued(service):
    service.write("""
        with DAG("mixed"):
            for n in range(250):
                EmptyOperator(task_id=f"fits_{n}", pool="one")
                EmptyOperator(task_id=f"large_{n}", pool="one", pool_slots=2, queue=["default", "unserved"][n % 2])
    """)
    await service.client.set_pool("one", 1)
    await service.serve()
    await service.run("mixed")
    ends = await service.sql("select split_part(name, '_', 1), state::text, count(*) from task group by 1, 2")
    assert sorted(map(tuple, ends)) == [("fits", "success", 250), ("large", "failed", 250)]
