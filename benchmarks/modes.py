"""1,000 S3 sensors in poke, reschedule and deferrable mode, on one node with the default 32 slots.

They check every 10 s. First they wait, and the cost of that is measured. Then the objects arrive, evenly over one
interval. "Keys watched" is how many sensors have looked at all by then: in poke mode only as many as there are slots,
and in reschedule mode as many as the CPU allows.
"""

import asyncio
import contextlib
import statistics
import time

from benchmarks.harness import cpu_seconds, memory_mib, percentile
from tests.rig import MODES, until
from tests.rig.standin import StandIn

SLOTS = 32
STEPS = 20
DAG = """
from sensors import S3KeySensor

class Marks(S3KeySensor):
    def execute_complete(self, context, event):
        mark("resumed", key=event[0]["Key"])
        return event

with DAG("sensors"):
    for number in range({sensors}):
        Marks(task_id=f"key_{{number}}", bucket_key=f"s3://{bucket}/in/{{number:04}}",
              poke_interval={interval}, **{mode})
"""
# Only a transaction that writes takes an id.
WRITTEN = "select (pg_current_wal_insert_lsn() - '0/0')::bigint, txid_snapshot_xmax(txid_current_snapshot())"


async def measure(bench):
    sensors, interval, slots = (50, 1, 4) if bench.quick else (1000, 10, SLOTS)
    with StandIn() as server:
        for name, mode in MODES.items():
            async with bench.service() as service:
                service.write(DAG.format(sensors=sensors, bucket=name, interval=interval, mode=mode))
                node = await service.serve("--slots", slots, TRIGGERER_CONN_AWS_DEFAULT=server.connection())
                run = await service.client.start("sensors")
                await _all_wait(service, server, name, slots if name == "poke" else sensors, interval)
                figures = await _waiting(service, node, server, interval)
                arrived = await _arrive(server, name, sensors, interval)
                result = await service.client.wait(run, timeout=300)
                assert result.state == "success", result
                delays = [mark["at"] - arrived[mark["key"]] for mark in service.marks("resumed")]
            figures += [
                ("arrival to resume, median", statistics.median(delays), "s"),
                ("arrival to resume, 99th percentile", percentile(delays, 0.99), "s"),
            ]
            for work, value, unit in figures:
                bench.record(f"{sensors:,} S3 sensors, {name}: {work}", value, unit)


async def _all_wait(service, server, name, watched, interval):
    """Until every sensor that can has made its first check."""
    if name != "poke":
        await service.reach("deferred" if name == "deferrable" else "up_for_reschedule", watched, timeout=300)
        listings = server.counts["LIST"]
        await until(lambda: server.counts["LIST"] > listings, 300)
    else:
        paths = set()
        server.intercept = lambda request: paths.add(request.path)
        await until(lambda: paths, 300)
        with contextlib.suppress(TimeoutError):
            await until(lambda: len(paths) >= watched, 2 * interval)
    # So that the interval measured holds one whole round, and none of what a new node does once, in its first lull.
    await asyncio.sleep(interval * 1.25)


async def _arrive(server, bucket, sensors, interval):
    """When each key arrived."""
    arrived = {}
    for step in range(STEPS):
        keys = [f"in/{number:04}" for number in range(step, sensors, STEPS)]
        server.put(bucket, *keys)
        arrived |= dict.fromkeys(keys, time.time())
        await asyncio.sleep(interval / STEPS)
    return arrived


async def _checks(node):
    lines = (await node.get("/metrics"))[1].splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("triggerer_checks_total"))


async def _waiting(service, node, server, interval):
    [(wal, transactions)] = await service.sql(WRITTEN)
    checks = await _checks(node)
    requests, cpu, began = server.requests, cpu_seconds(node.tree()), time.monotonic()
    held = []
    while time.monotonic() < began + interval:
        held.append(await service.count("running"))
        await asyncio.sleep(0.1)
    per_minute = 60 / (seconds := time.monotonic() - began)
    requests, cpu = server.requests - requests, cpu_seconds(node.tree()) - cpu
    checks = await _checks(node) - checks
    [(later_wal, later_transactions)] = await service.sql(WRITTEN)
    [(watched,)] = await service.sql("select count(*) from task where first_started is not null")
    return [
        ("keys watched", watched, "keys"),
        ("checks", checks * per_minute, "per min"),
        ("slots held", statistics.mean(held), "slots"),
        ("CPU", 100 * cpu / seconds, "% of a core"),
        ("memory", memory_mib(node.tree()), "MiB"),
        ("S3 requests", requests * per_minute, "per min"),
        ("database commits that write", (later_transactions - transactions) * per_minute, "per min"),
        ("database log written", (later_wal - wal) * per_minute / 1024, "KiB per min"),
    ]
