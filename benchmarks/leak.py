"""One check that leaks memory, beside healthy ones, on a node whose address space is limited."""

import resource

LIMIT = 2**30
DAG = """
LEAKED = []

@task.sensor(deferrable=True, poke_interval=0.1)
def leaks():
    while True:
        LEAKED.append(bytes(2**20))

@task.sensor(deferrable=True, poke_interval=0.1)
def healthy(state):
    state["looks"] = state.get("looks", 0) + 1
    return len(bytes(2**24)) and state["looks"] > 10

with DAG("d"):
    leaks(), [healthy() for _ in range({healthy})]
"""


async def measure(bench):
    healthy = 3 if bench.quick else 30
    async with bench.service() as service:
        service.write(DAG.format(healthy=healthy))
        node = await service.serve()
        for process in node.tree()[1:]:
            process.rlimit(resource.RLIMIT_AS, (LIMIT, LIMIT))
        result = await service.run("d")
    assert "MemoryError" in result.task("leaks").error
    failed = sum(task.state != "success" for task in result.tasks) - 1
    bench.record(f"One check leaks beside {healthy} healthy sensors: those that fail", failed, "sensors")
