"""The processes for blocking checks follow the demand and the node's means, and say when they fall behind."""

import os
import re
import resource

import pytest

from tests.rig import until
from tests.rig.processes import of_living
from triggerer.roles.children import resources
from triggerer.roles.children.demand import Demand

BLOCKING = """
with DAG("d"):
    for number in range({count}):
        @task.sensor(task_id=f"t{{number}}", deferrable=True, poke_interval=0.1, **{options})
        def looks():
            mark("check")
            {body}
        looks()
"""


async def start(service, count, body, *flags, **options):
    service.write(BLOCKING.format(count=count, body=body, options=options))
    return await service.serve(*flags), await service.client.start("d")


async def problem(service):
    return (await until(service.client.problems, step=0.3))[0]


async def test_the_pool_grows_until_every_wait_keeps_its_pace(service):
    await start(service, 60, "time.sleep(0.8)")
    await until(lambda: len({mark["pid"] for mark in service.marks("check")[-60:]}) > 45)


async def test_a_metric_status_and_why_say_how_late_checks_are_and_what_helps(service):
    node, run = await start(service, 16, "time.sleep(0.5)", "--check-processes", 2)
    assert re.search(r"begin up to \d+ s late; raise --check-processes, which is 2", await problem(service))
    assert float(re.findall(r"\ntriggerer_check_delay_seconds (.*)", (await node.get("/metrics"))[1])[0]) > 2

    async def why_says_so():
        return "raise --check-processes" in (await service.client.why(run, task_id="t0")).why

    await until(why_says_so)


async def test_the_pool_stays_within_its_memory(service):
    body = "globals().setdefault('held', b'x' * 2**24); time.sleep(0.5)"
    node, _ = await start(service, 20, body, "--check-memory", 50)
    assert "raise --check-memory, whose 50 MiB hold 2 processes" in await problem(service)
    assert "\ntriggerer_check_processes 2.0" in (await node.get("/metrics"))[1]


async def test_a_sensor_that_is_thread_safe_takes_no_process(service):
    body = "time.sleep(0.2); return flag('done')"
    _, run = await start(service, 20, body, "--check-processes", 2, thread_safe=True)
    await until(lambda: len(service.marks("check")) > 60)
    service.raise_flag("done")
    assert (await service.client.wait(run)).state == "success"
    assert len({mark["pid"] for mark in service.marks("check")}) == 1


@pytest.mark.parametrize("leak", ["while True: LEAKED.append(bytes(2**20))", "LEAKED.append(bytes(2**26))"])
async def test_a_check_that_leaks_under_a_limit_fails_no_other(service, leak):
    service.write(f"""
        LEAKED = []
        @task.sensor(deferrable=True, poke_interval=0.01, timeout=2)
        def leaks():
            {leak}
        @task.sensor(deferrable=True, poke_interval=0.05)
        def healthy(state):
            state["looks"] = state.get("looks", 0) + 1
            return len(bytes(2**27)) and state["looks"] > 20
        with DAG("d"):
            leaks(), [healthy() for _ in range(5)]
    """)
    node = await service.serve("--check-processes", 2)
    assert of_living(lambda process: process.rlimit(resource.RLIMIT_AS, (2**29, 2**29)), node.tree()[1:])
    assert [task.task_id for task in (await service.run("d")).tasks if task.state != "success"] == ["leaks"]


def test_demand_is_the_time_that_live_waits_spend_in_checks():
    demand = Demand()
    for task in range(100):
        demand.asked((task, "poke"), "Slow.poke", pace=9, now=0)
    assert demand.processes(now=0) == 0
    demand.took((0, "poke"), 1)
    assert demand.processes(now=1) == pytest.approx(10)
    demand.asked((0, "poke"), "Slow.poke", pace=9, now=100)
    assert demand.processes(now=100) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("cgroup", "files"),
    [
        ("0::/", {"cpu.max": "50000 100000", "memory.max": "1048576"}),
        (
            "0::/a/b",
            {"a/b/cpu.max": "max 100000", "a/b/memory.max": "max", "a/cpu.max": "1 2", "a/memory.max": "1048576"},
        ),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1048576",
            },
        ),
    ],
)
def test_cores_and_memory_follow_the_cgroup(tmp_path, cgroup, files):
    assert resources.cores(tmp_path) == len(os.sched_getaffinity(0))
    for name, text in ({f"sys/fs/cgroup/{name}": files[name] for name in files} | {"proc/self/cgroup": cgroup}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (resources.cores(tmp_path), resources.memory_bytes(tmp_path)) == (1, 2**20)
