"""Ten minutes of 200 runs a second that each defer once, with a retention of 30 s. Minute 3 against minute 10."""

import asyncio
import time
from statistics import median

from benchmarks import workload
from benchmarks.harness import memory_mib

BRIEF = """
class Brief(Repeats):
    def execute(self, context):
        self.defer(Pause())
    def execute_complete(self, context, event):
        if context["conf"]:
            mark("steady", wake=time.time() - event[1])
with DAG("brief"):
    Brief(task_id="wait")
"""
_TABLES = "select sum(pg_total_relation_size(relid)) from pg_stat_user_tables"


async def measure(bench):
    minute = 3 if bench.quick else 60
    async with bench.service() as service:
        service.write(workload.DAGS + BRIEF)
        node = await service.serve("--retention-days", minute / 2 / 86400)
        began = time.time()
        for number in range(1, 11):
            for tick in range(minute * 20):
                await service.client.start_many("brief", [{"measured": True}] + [None] * 9)
                await asyncio.sleep(max(began + (number - 1) * minute + (tick + 1) / 20 - time.time(), 0))
            if number in (3, 10):
                wakes = [mark["wake"] for mark in service.marks("steady") if mark["at"] > time.time() - minute]
                bench.record(f"Steady load, minute {number}: wake, median", median(wakes) * 1000, "ms")
                bench.record(f"Steady load, minute {number}: memory", memory_mib(node.tree()), "MiB")
                bench.record(
                    f"Steady load, minute {number}: tables", float((await service.sql(_TABLES))[0][0]) / 2**20, "MiB"
                )
