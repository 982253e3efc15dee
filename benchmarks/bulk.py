"""Another DAG's wakes, while 100,000 tasks are published, started, cancelled, cleared and handed over."""

import asyncio
import time

from benchmarks.harness import percentile
from tests.rig import until

# Each wake is due at a time that was fixed beforehand, so a stall delays all that fall within it.
TICKS = """
class Tick(BaseTrigger):
    def __init__(self, at):
        self.at = at
    async def run(self):
        await asyncio.sleep(self.at - time.time())
        yield TriggerEvent(self.at)

class Ticks(BaseOperator):
    def execute(self, context):
        self.defer(Tick(time.time() + 1 + int(self.task_id) / 50))
    def execute_complete(self, context, event):
        mark("tick", due=event)
        self.defer(Tick(event + 2))

with DAG("ticks"):
    for n in range(100):
        Ticks(task_id=str(n), queue="ticks")
"""
LARGE = """
class Forever(BaseTrigger):
    async def run(self):
        await asyncio.Event().wait()
        yield

class Waits(BaseOperator):
    def execute(self, context):
        self.defer(Forever())
    def execute_complete(self, context, event):
        pass

with DAG("large"):
    root = EmptyOperator(task_id="root")
    root >> [Waits(task_id=f"t{{n}}") for n in range({count})] >> EmptyOperator(task_id="last")
"""


async def measure(bench):
    count = 10_000 if bench.quick else 100_000
    async with bench.service() as service:
        client = service.client
        service.write(TICKS, "ticks.py")
        # Each DAG has nodes of its own, so the two share only the database and the cores.
        await service.serve("--roles", "scheduler", "--import-timeout", 300)
        await service.serve("--roles", "worker,triggerer", "--queues", "ticks")
        await client.start("ticks")
        await until(lambda: len(service.marks("tick")) > 150)

        async def during(what, work):
            began = time.time()
            await work
            ended = time.time()
            await asyncio.sleep(1)
            late = [mark["at"] - mark["due"] for mark in service.marks("tick") if began <= mark["due"] <= ended + 0.5]
            bench.record(f"{count:,} tasks {what}", ended - began, "s")
            bench.record(
                f"{count:,} tasks {what}: another DAG's wake, 99th percentile", percentile(late, 0.99) * 1000, "ms"
            )

        async def published():
            service.write(LARGE.format(count=count - 2), "large.py")
            await until(lambda: service.sql("select from dag where dag_id = 'large'"), 300, 0.2)

        async def all_wait():
            return any(node["running_triggers"] >= count - 2 for node in await client.nodes())

        await during("published", published())
        await during("started", client.start("large", run_id="r"))
        node = await service.serve("--roles", "worker,triggerer")
        await during("queued and deferred", until(all_wait, 600, 0.5))
        await during("handed over", node.stop())
        await during("cancelled", client.cancel("large", "r"))
        await during("cleared", client.clear("large", "r"))
