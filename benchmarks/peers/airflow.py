"""Airflow 3 with its LocalExecutor. Each figure comes from the better of its default and a tuned configuration.

Where the work is not the same as ours, it is lighter for Airflow, so that the whole takes minutes:

- A takeover moves 100 waits, where ours moves 10,000. A triggerer counts as dead after 4 s of
  silence, about as ours does; Airflow's default is 30 s.
- Memory and adoption are measured over 2,000 waits, where ours has 100,000, and adoption leaves out the start.
- The burst has 200 waits, where ours has 20,000.
- Waiting tasks are written straight into its database, and the idle service has not yet run a task.
"""

import asyncio
import random
import time
from collections import Counter
from statistics import median

from benchmarks.harness import cpu_seconds, memory_mib
from benchmarks.peers.airflow_stack import PATIENCE, airflow_stack
from benchmarks.peers.launch import kill, tree
from tests.rig import until
from tests.rig.standin import StandIn

TRIGGERER = {
    "TRIGGERER__CAPACITY": 20_000,
    "TRIGGERER__MAX_TRIGGER_TO_SELECT_PER_LOOP": 1000,
    "TRIGGERER__JOB_HEARTBEAT_SEC": 1,
    "TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": 4,
}
SCHEDULER = {"SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.05, "SCHEDULER__MAX_TIS_PER_QUERY": 64, "CORE__PARALLELISM": 64}
IDLE_SECONDS = 10


async def _polling(stack, standin, triggerer, kind, count, interval):
    """Requests, CPU seconds and MiB for one check of each of `count` waits, once each has made its first."""
    checks = Counter()
    standin.intercept = lambda request: checks.update([request.path] if "wait_" in request.path else [])
    await stack.seed(kind, count, interval)
    await until(lambda: len(checks) == count, PATIENCE, 0.25)
    checks.clear()
    requests, cpu = standin.requests, cpu_seconds(tree(triggerer))
    await until(lambda: len(checks) == count, PATIENCE, 0.25)
    rounds = checks.copy().total() / count
    requests, cpu = standin.requests - requests, cpu_seconds(tree(triggerer)) - cpu
    memory = memory_mib(tree(triggerer))
    await stack.clear()
    return requests / rounds, cpu / rounds, memory


async def _takeover(stack, holder, stop, count):
    """Seconds until all waits run on a new triggerer, and that triggerer."""
    await stack.seed("gated", count)
    await stack.all_started(count)
    standby = await stack.start("triggerer", **TRIGGERER)
    await asyncio.sleep(3 + random.random())  # Its runner starts; then any phase of the heartbeat.
    began = time.time()
    await stop(holder)
    seconds = await stack.all_started(count, began) - began
    await kill(holder)
    await stack.clear()
    return seconds, standby


async def _terminate(process):
    process.terminate()


async def _triggerers_alone(stack, standin, record, quick):
    """Three triggerers in turn, since memory is measured only on one that has held nothing large."""
    polled, moved, held = (40, 20, 200) if quick else (1000, 100, 2000)
    await stack.seed("gated", 0)  # It answers once the database is set up.
    triggerer = await stack.start("triggerer", **TRIGGERER)
    _, cpu, _ = await _polling(stack, standin, triggerer, "http", polled, 1 if quick else 4)
    record("HTTP poll: CPU", cpu / polled * 1000, "ms")

    seconds, triggerer = await _takeover(stack, triggerer, _terminate, moved)
    record("Takeover after SIGTERM", seconds, "s")
    requests, cpu, memory = await _polling(stack, standin, triggerer, "s3", polled, 2 if quick else 12)
    record(f"{polled:,} S3 keys: requests per round", requests, "requests")
    record(f"{polled:,} S3 keys: CPU per round", cpu * 1000, "ms")
    record(f"{polled:,} S3 keys: triggerer memory", memory, "MiB")

    seconds, triggerer = await _takeover(stack, triggerer, kill, moved)
    record("Takeover after kill -9", seconds, "s")
    empty = memory_mib(tree(triggerer))
    await stack.seed("gated", held)
    began = time.time()
    record("Adoption of waits", held / (await stack.all_started(held) - began), "waits/s")
    record("Memory per waiting trigger", (memory_mib(tree(triggerer)) - empty) * 2**20 / 1000 / held, "KB")
    await kill(triggerer)
    await stack.clear()


async def _whole_service(stack, record, quick):
    """The defaults cost least when idle; a scheduler that hardly sleeps wakes tasks soonest."""
    samples, count = (2, 20) if quick else (11, 200)
    components = ("scheduler", "api-server", "dag-processor", "triggerer")
    processes = [await stack.start(component) for component in components]
    await asyncio.sleep(5)
    await stack.database.execute("create extension pg_stat_statements; select pg_stat_statements_reset()")
    await asyncio.sleep(IDLE_SECONDS)
    calls = await stack.database.fetchval("select sum(calls) from pg_stat_statements")
    record("Idle service: statements", float(calls) / IDLE_SECONDS, "per s")
    record("Idle service: memory", memory_mib([each for process in processes for each in tree(process)]), "MiB")

    await kill(processes[0])
    await stack.start("scheduler", **SCHEDULER)
    await stack.seed("repeats", samples)
    await stack.all_succeeded()
    record("Wake, median", median(mark["wake"] for mark in stack.marks("wake")) * 1000, "ms")
    record("defer() to run(), median", median(mark["start"] for mark in stack.marks("wake")) * 1000, "ms")

    await stack.seed("gated", count)
    await stack.all_started(count)
    (stack.home / "gate").touch()
    await stack.all_succeeded()
    record("Burst", count / (time.time() - stack.marks("opened")[0]["at"]), "wakes/s")


async def measure(bench):
    def record(work, value, unit):
        bench.record(work, value, unit, "Airflow")

    with StandIn() as standin:
        async with airflow_stack(bench.postgres, standin) as stack:
            await _triggerers_alone(stack, standin, record, bench.quick)
            await _whole_service(stack, record, bench.quick)
