"""Untuned work: DAG files that share an import of 1 s and 80 MiB, as pandas is, and checks that block."""

import asyncio
import contextlib
import os
import time
from collections import defaultdict
from itertools import pairwise

from benchmarks.harness import cpu_seconds, memory_mib, percentile
from benchmarks.scheduler import PIPELINE
from tests.rig import until
from tests.rig.standin import StandIn

HEAVY = """
import time
TABLE = [[str(number)] for number in range(550_000)]
while time.process_time() < 1:
    pass
"""
POKES = """
import heavy

LOG = os.environ["MARKS"] + ".checks"

class Blocks(BaseSensorOperator):
    def poke(self, context):
        log = os.open(LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(log, f"{{self.task_id}} {{time.time()}}\\n".encode())
        os.close(log)
        time.sleep({seconds})

with DAG("d"):
    for number in range({waits}):
        Blocks(task_id=str(number), deferrable=True, poke_interval={interval}, **{options})
"""
LAMBDAS = """
import heavy
from sensors import HttpSensor

with DAG("d"):
    for number in range({waits}):
        HttpSensor(task_id=str(number), endpoint=f"lake/{{number}}", response_check=lambda got: got.text == "done",
                   deferrable=True, poke_interval={interval})
"""


@contextlib.asynccontextmanager
async def heavy_service(bench):
    async with bench.service() as service:
        (service.folder / "lib" / "heavy.py").write_text(HEAVY)
        yield service


async def watch(node, seconds):
    """The node's CPU seconds over that time, its greatest memory, and its most processes."""
    cpu, end, memory, processes = cpu_seconds(node.tree()), time.monotonic() + seconds, 0, 0
    while (left := end - time.monotonic()) > 0:
        await asyncio.sleep(min(left, 5))
        tree = node.tree()
        used = cpu_seconds(tree) - cpu
        memory, processes = max(memory, await asyncio.to_thread(memory_mib, tree)), max(processes, len(tree))
    return used, memory, processes


def delays(checks, period, since):
    """By how much each check since then came later than one period after the one before."""
    times = defaultdict(list)
    for name, at in checks:
        times[name].append(at)
    return [later - at - period for each in times.values() for at, later in pairwise(each) if later > since]


async def pokes(bench, waits, seconds, interval, rounds, **options):
    work = f"{waits:,} pokes of {seconds:g} s every {interval} s" + (", in threads" if options else "")
    async with heavy_service(bench) as service:
        service.write(POKES.format(waits=waits, seconds=seconds, interval=interval, options=options))
        (log := service.folder / "marks.checks").touch()
        node = await service.serve()
        await service.client.start("d")
        await until(lambda: len({line.split()[0] for line in log.read_text().splitlines()}) == waits, 300, 1)
        period, began = interval + seconds, time.time()
        cpu, memory, processes = await watch(node, rounds * period)
        checks = [(name, float(at)) for name, at in map(str.split, log.read_text().splitlines())]
    made = sum(began < at <= began + rounds * period for _, at in checks)
    bench.record(f"{work}: due checks made", 100 * made / (waits * rounds), "%")
    bench.record(f"{work}: delay, 99th percentile", percentile(delays(checks, period, began), 0.99), "s")
    bench.record(f"{work}: CPU for each", 1000 * cpu / made, "ms")
    bench.record(f"{work}: memory", memory, "MiB")
    bench.record(f"{work}: processes", processes, "processes")


async def slow_pokes(bench):
    await pokes(bench, 200 if bench.quick else 2000, 0.5, 10, 1 if bench.quick else 4)


async def threads(bench):
    await pokes(bench, 200 if bench.quick else 2000, 0.5, 10, 1 if bench.quick else 2, thread_safe=True)


async def many_pokes(bench):
    """The quick one has a tenth of the waits at ten times the pace, so the rate of checks is the same."""
    await pokes(bench, *((1000, 0.02, 6, 2) if bench.quick else (10_000, 0.02, 60, 1)))


async def folder(bench):
    files, cores = 50 if bench.quick else 500, os.sched_getaffinity(0)
    for allowed in (cores, {min(cores)}):
        async with heavy_service(bench) as service:
            for number in range(files):
                source = "import heavy\n" + PIPELINE.format(number=number, minute=number % 60)
                (service.dags / f"orders_{number}.py").write_text(source)
            began, memory = time.monotonic(), 0
            os.sched_setaffinity(0, allowed)
            node = service.spawn("serve", "--dags", service.dags, "--roles", "scheduler")
            os.sched_setaffinity(0, cores)
            ready = asyncio.create_task(node.ready())
            while not (await asyncio.wait([ready], timeout=0.5))[0]:
                memory = max(memory, memory_mib(node.tree()))
            await ready
            seconds = time.monotonic() - began
            assert sum(event["count"] for event in node.events("loaded DAGs")) == files, node.log
        work = f"Load {files} heavy DAG files" + (", on one core" if allowed is not cores else "")
        bench.record(work, seconds, "s")
        bench.record(f"{work}: memory", memory, "MiB")


@contextlib.asynccontextmanager
async def lambdas_waiting(bench, waits, interval):
    """The service, its node, and the requests so far; once every wait has been checked twice."""
    requests = []
    with StandIn() as server:
        server.put("lake", *map(str, range(waits)))
        server.intercept = lambda request: requests.append((request.path, time.time()))
        async with heavy_service(bench) as service:
            service.write(LAMBDAS.format(waits=waits, interval=interval))
            node = await service.serve(TRIGGERER_CONN_HTTP_DEFAULT=server.url)
            await service.client.start("d")
            await until(lambda: len(requests) >= 2 * waits, 300)
            yield service, node, requests
            assert await service.count("deferred") == waits, "some waits ended"


async def lambdas(bench):
    waits, interval = (500, 2) if bench.quick else (5000, 10)
    async with lambdas_waiting(bench, waits, interval) as (_, node, requests):
        began = time.time()
        _, memory, processes = await watch(node, 2 * interval)
    work = f"{waits:,} HTTP waits with a lambda, in a heavy file"
    bench.record(f"{work}: memory", memory, "MiB")
    bench.record(f"{work}: processes", processes, "processes")
    bench.record(f"{work}: delay, 99th percentile", percentile(delays(requests, interval, began), 0.99), "s")


async def unrelated_file(bench):
    waits, interval = 50 if bench.quick else 500, 2
    async with lambdas_waiting(bench, waits, interval) as (service, node, requests):
        began, before = time.time(), set(node.tree())
        service.write("import heavy\nwith DAG('other'): EmptyOperator(task_id='t')", "other.py")
        await until(lambda: service.sql("select from dag where dag_id = 'other'"), step=0.2)
        await asyncio.sleep(2 * interval)
        renewed = len(before - set(node.tree()))
    work = f"Add a DAG file beside {waits} such waits"
    bench.record(f"{work}: greatest delay of a check", max(delays(requests, interval, began)), "s")
    bench.record(f"{work}: processes renewed", renewed, "processes")


async def measure(bench):
    for part in (slow_pokes, threads, many_pokes, folder, lambdas, unrelated_file):
        await part(bench)
