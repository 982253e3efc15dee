"""Many waits fire at once, and each resumes in a user's own `execute_complete` in a worker's process."""

import time

from benchmarks import workload
from benchmarks.floor import Floor


async def burst(service, count, dag_id="many"):
    await workload.defer(service, count, dag_id=dag_id)
    await workload.all_started(service, count)
    before = await service.count("success")
    seconds = await workload.open_gate(service)
    assert await service.count("success") == before + count
    return count / seconds


async def measure(bench):
    count = 5000 if bench.quick else 20_000
    async with Floor(bench.postgres, count) as floor:
        bench.record("Burst", await floor.burst(32), "wakes/s", "floor")
    for dag_id, work in (("many", "Burst"), ("one", "Burst, each task a run of its own")):
        async with bench.service() as service:
            service.write(workload.DAGS)
            await service.serve()
            bench.record(work, await burst(service, count, dag_id), "wakes/s")
    async with bench.service() as service:
        service.write(workload.DAGS)
        await service.serve()
        began = time.perf_counter()
        await service.client.start_many("one", [{"n": n} for n in range(count)])
        bench.record("Runs started", count / (time.perf_counter() - began), "runs/s")
        await service.sql("select (act('cancel', array_agg(id), false, false)).tasks from task")
        await workload.settled(service, "exists (select from postponed)")
        began = time.perf_counter()
        for n in range(300):
            await service.client.start("one", {"n": n})
        bench.record("Runs started, one at a time", 300 / (time.perf_counter() - began), "runs/s")
