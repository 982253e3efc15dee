"""What 5,000 FileSensors with globs cost beside 100,000 files, and how soon one sees its file."""

import asyncio
import time
from statistics import median

from benchmarks.harness import cpu_seconds, memory_mib
from benchmarks.rounds import start_nodes
from tests.rig import until

INTERVAL = 10
_DAG = """
from sensors import FileSensor

class Landed(FileSensor):
    def execute_complete(self, context, event):
        mark("seen", task=self.task_id)

with DAG("globs"):
    for n in range({waits}):
        pattern = ("orders_%d_*.csv", "*_shop%d.csv", "*_eu_%d_*.csv")[n % 3] % n
        Landed(task_id=str(n), filepath="{start}/" + pattern, recursive=True, deferrable=True, poke_interval={interval})
"""
_NAMES = ("orders_%d_a.csv", "a_shop%d.csv", "a_eu_%d_a.csv")


async def _arrive(service, folder, n):
    """The seconds from a rename into place until the task goes on."""
    (draft := service.folder / "draft").write_text("rows")
    began = time.time()
    draft.rename(folder / (_NAMES[n % 3] % n))
    [seen] = await until(lambda: service.marks("seen", task=str(n)), timeout=3 * INTERVAL)
    return seen["at"] - began


async def globs(bench, waits, files, folders):
    """With `folders`, the files are spread over so many, and each glob begins with `**`."""
    async with bench.service() as service:
        landing = service.folder / "landing"
        places = [landing / f"day_{n}" for n in range(folders)] or [landing]
        for place in places:
            place.mkdir(parents=True)
        for n in range(files):
            (places[n % len(places)] / f"orders_old{n}_us_20260101.csv").touch()
        service.write(_DAG.format(waits=waits, start=f"{landing}/**" if folders else landing, interval=INTERVAL))
        node = await start_nodes(service)
        await service.client.start("globs")
        await service.reach("deferred", waits, timeout=300)
        await asyncio.sleep(INTERVAL + 2)  # The first checks, and the first round of them all.
        work = f"{waits:,} globs over {files:,} files in {f'{folders:,} folders' if folders else 'one folder'}"
        before, began = cpu_seconds(node.tree()), time.time()
        delays = []
        for n in range(0 if folders else 4):
            delays.append(await _arrive(service, landing, n))
            await asyncio.sleep(began + (n + 1) * INTERVAL / 2 - time.time())
        await asyncio.sleep(began + 2 * INTERVAL - time.time())
        bench.record(f"{work}: CPU", 100 * (cpu_seconds(node.tree()) - before) / (time.time() - began), "% of a core")
        bench.record(f"{work}: memory", memory_mib(node.tree()), "MiB")
        bench.record(
            f"{work}: faulted", (await service.sql("select count(*) from check_log where faulted"))[0][0], "waits"
        )
        if delays:
            bench.record(f"{work}: arrival to resume, median", median(delays), "s")
            bench.record(f"{work}: arrival to resume, slowest", max(delays), "s")


async def measure(bench):
    await globs(bench, *((500, 10_000) if bench.quick else (5000, 100_000)), folders=0)
