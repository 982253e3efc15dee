"""What 32 tasks that each print 500 lines a second cost the node, and the database's write-ahead log."""

from benchmarks.harness import cpu_seconds

TASKS, LINES_A_SECOND = 32, 500
_DAG = f"""
def prints(conf):
    for _ in range(conf["seconds"] * 10):
        for _ in range({LINES_A_SECOND} // 10):
            print("loaded the row", os.urandom(42).hex())
        time.sleep(0.1)

with DAG("prints"):
    for n in range({TASKS}):
        task(prints, task_id=str(n))()
"""
_LINE_BYTES = 100


async def measure(bench):
    seconds = 3 if bench.quick else 30
    async with bench.service() as service:
        service.write(_DAG)
        node = await service.serve("--slots", TASKS)
        [(start,)] = await service.sql("select pg_current_wal_lsn()")
        before = cpu_seconds(node.tree()[:1])
        assert (await service.run("prints", {"seconds": seconds}, timeout=300)).state == "success"
        lines, work = TASKS * LINES_A_SECOND * seconds, f"{TASKS} tasks that print {LINES_A_SECOND} lines a second"
        bench.record(f"{work}: the node's CPU a line", 1e6 * (cpu_seconds(node.tree()[:1]) - before) / lines, "µs")
        [(written,)] = await service.sql("select (pg_current_wal_lsn() - $1)::float8", start)
        bench.record(f"{work}: write-ahead log for each byte printed", written / lines / _LINE_BYTES, "bytes")
