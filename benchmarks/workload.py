"""The DAGs that the engine's benchmarks run, and ways to watch them that cost the service little."""

import time

import asyncpg

from tests.rig import until

TASKS_PER_RUN = 1000

DAGS = f"""
from datetime import datetime, UTC
from triggers import DateTimeTrigger

gate, started = [], [0]

async def watch_gate():
    reported = 0
    while not flag("gate"):
        if started[0] != reported:
            mark("started", count=(reported := started[0]), last=started[1])
        await asyncio.sleep(0.1)
    mark("opened")
    gate[0].set()

class Gated(BaseTrigger):
    "Sleeps until the gate opens, as all its like in the process do."
    def __init__(self, name):
        self.name = name
    async def run(self):
        if not gate:
            gate.extend([asyncio.Event(), asyncio.create_task(watch_gate())])
        started[:] = started[0] + 1, time.time()
        await gate[0].wait()
        yield TriggerEvent(self.name)

class Never(PollingTrigger):
    def __init__(self, name):
        self.name = name
    async def check(self):
        return NotYet("not there")

class Waits(BaseOperator):
    def execute(self, context):
        kind, name = context["conf"].get("kind"), f"{{context['run_id']}}/{{self.task_id}}"
        if kind == "timer":
            self.defer(DateTimeTrigger(datetime(2100, 1, 1, tzinfo=UTC)))
        self.defer(Never(name) if kind == "polling" else Gated(name), timeout=86400)
    def execute_complete(self, context, event):
        return len(event)

class Pause(BaseTrigger):
    async def run(self):
        began = time.time()
        await asyncio.sleep(0.02)
        yield TriggerEvent([began, time.time()])

class Repeats(BaseOperator):
    def execute(self, context):
        self.again(context["conf"]["samples"])
    def again(self, left):
        self.defer(Pause(), kwargs=dict(left=left, deferred=time.time()))
    def execute_complete(self, context, event, left, deferred):
        mark("wake", wake=time.time() - event[1], start=event[0] - deferred)
        time.sleep(0.005)
        if left:
            self.again(left - 1)

with DAG("one"):
    Waits(task_id="wait")
with DAG("repeats"):
    Repeats(task_id="wait")
with DAG("many"):
    for n in range({TASKS_PER_RUN}):
        Waits(task_id=f"wait_{{n}}")
"""

_BUSY = """
select exists (select from task where state = 'queued' order by generation)
    or exists (select from task where holds and state = 'running')
"""


async def settled(service, also="", step=0.01, timeout=900):
    """The time at which no task was queued or running, and the condition `also` was false."""
    connection = await asyncpg.connect(
        service.url, server_settings={"search_path": "triggerer", "enable_seqscan": "off"}
    )

    async def done():
        return not await connection.fetchval(_BUSY + (also and f" or {also}"))

    await until(done, timeout, step)
    ended = time.time()
    await connection.close()
    return ended


async def defer(service, count, kind="gated", dag_id="many"):
    """Make `count` tasks and let the running workers defer them."""
    await service.client.start_many(dag_id, [{"kind": kind}] * (count // TASKS_PER_RUN if dag_id == "many" else count))
    await settled(service, step=0.1)


async def all_started(service, count, since=0):
    """The time at which `count` gated triggers were running, in processes that spoke after `since`."""

    def latest():
        marks = {mark["pid"]: mark for mark in service.marks("started") if mark["last"] > since}.values()
        return sum(mark["count"] for mark in marks) >= count and max(mark["last"] for mark in marks)

    return await until(latest, 300, 0.1)


async def open_gate(service):
    """Seconds from the first yield until every result is stored."""
    service.raise_flag("gate")
    ended = await settled(service, "(select true from trigger order by id desc limit 1) is not null")
    return ended - min(mark["at"] for mark in service.marks("opened"))


async def wakes(service, samples):
    """The marks of one task that defers again and again. The first few warm the processes up."""
    before = len(service.marks("wake"))
    assert (await service.run("repeats", {"samples": samples + 10})).state == "success"
    return service.marks("wake")[before + 10 :]
