"""Ten minutes of 200 runs a second that each defer once, beside a transaction that stays open as a dump's does."""

import asyncio
import time
from statistics import median

import asyncpg

from benchmarks import workload
from benchmarks.steady import BRIEF


async def measure(bench):
    minute = 6 if bench.quick else 60
    async with bench.service() as service:
        service.write(workload.DAGS + BRIEF)
        await service.serve()

        async def load(seconds, name):
            began, before = time.time(), await service.count("success")
            for tick in range(seconds * 20):
                await service.client.start_many("brief", [{"measured": True}] + [None] * 9)
                await asyncio.sleep(max(began + (tick + 1) / 20 - time.time(), 0))
            if name:
                ended, wakes = time.time(), [mark["wake"] for mark in service.marks("steady") if mark["at"] > began]
                bench.record(f"{name}: runs", (await service.count("success") - before) / (ended - began), "runs/s")
                bench.record(f"{name}: wake, median", median(wakes) * 1000, "ms")

        await load(minute // 2, "Before the open transaction")
        dump = await asyncpg.connect(service.url)
        await dump.execute("begin isolation level repeatable read; select from triggerer.task")
        await load(9 * minute, None)
        await load(minute, "Tenth minute of an open transaction")
        await dump.close()
