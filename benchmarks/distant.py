"""Short tasks on 32 slots, with a relay that holds each of the database's replies for 5 ms."""

import time

from benchmarks import workload
from benchmarks.harness import cpu_seconds
from tests.rig.proxy import Proxy

TASKS_PER_RUN = 4
DAGS = f"""
def passes(value):
    print("got", value)
    return value + 1

def pushes(ti, before):
    ti.xcom_push("rows", ti.xcom_pull(before, "rows", default=0) + 1)

with DAG("passes"):
    value = 0
    for n in range({TASKS_PER_RUN}):
        value = task(passes, task_id=f"step_{{n}}")(value)

with DAG("pushes"):
    chain(*(task(pushes, task_id=f"step_{{n}}")(before=f"step_{{max(n - 1, 0)}}") for n in range({TASKS_PER_RUN})))
"""
WORK = {"passes": "print and pass a result", "pushes": "pull and push a value by key"}


async def _run(service, dag_id, tasks):
    """The seconds that so many tasks take."""
    before, began = await service.count("success"), time.time()
    await service.client.start_many(dag_id, [{}] * (tasks // TASKS_PER_RUN))
    ended = await workload.settled(service, step=0.05)
    assert await service.count("success") == before + tasks
    return ended - began


async def measure(bench):
    tasks = 2000 if bench.quick else 20_000
    for dag_id, work in WORK.items():
        async with bench.service() as service, Proxy(service.url, delay=0.005) as relay:
            service.write(DAGS)
            node = await service.serve("--slots", 32, TRIGGERER_DATABASE_URL=relay.url)
            await _run(service, dag_id, 400)  # Starts the processes.
            before = cpu_seconds(node.tree())
            seconds = await _run(service, dag_id, tasks)
            work = f"The database 5 ms away, tasks that {work}"
            bench.record(work, tasks / seconds, "tasks/s")
            bench.record(f"{work}: the node's CPU", 1000 * (cpu_seconds(node.tree()) - before) / tasks, "ms")
