"""Any number of nodes on one database: sharing load, taking over, and fencing."""

import asyncio
import os
import signal
from collections import Counter

import psutil
import pytest

from tests.rig import MODES, until
from tests.rig.processes import is_gone, of_living
from tests.rig.waits import WAITS, finish_waits, held, loop_pid, start_waits

WORKER = ("--roles", "scheduler,worker")
TRIGGERER = ("--roles", "triggerer")


async def holds(service, node, count):
    async def check():
        return (await held(service)).get(node.id) == count

    await until(check)


async def test_four_triggerers_that_start_together_never_poll_one_wait_at_once(service):
    service.write(WAITS)
    await service.serve(*WORKER)
    runs = await start_waits(service, 500)
    await asyncio.gather(*(service.serve(*TRIGGERER, "--lease", 10) for _ in range(4)))

    async def even():
        counts = (await held(service)).values()
        return len(counts) == 4 and sum(counts) == 500 and max(counts) <= 140

    await until(even)
    await until(lambda: len(service.marks("run")) - len(service.marks("cleanup")) == 500)
    starts, stops = (Counter(mark["name"] for mark in service.marks(kind)) for kind in ("run", "cleanup"))
    assert set((starts - stops).values()) == {1}
    await finish_waits(service, runs)


async def test_load_moves_to_a_new_node_and_settles(service):
    service.write(WAITS)
    await service.serve("--lease", 10)
    runs = await start_waits(service, 1000)
    await until(lambda: len(service.marks("run")) == 1000)
    deadlines = await service.sql("select id, deadline from trigger order by id")
    second = await service.serve(*TRIGGERER, "--lease", 10)
    await holds(service, second, 500)
    await until(lambda: len(service.marks("run")) == 1500)
    await asyncio.sleep(4)  # Longer than a node's pause between two sheddings.
    assert (len(service.marks("run")), len(service.marks("cleanup")), service.marks("kill")) == (1500, 500, [])
    assert await service.sql("select id, deadline from trigger order by id") == deadlines
    await finish_waits(service, runs)


async def test_a_killed_or_frozen_loop_is_replaced(service):
    service.write(WAITS)
    await service.serve()
    runs = await start_waits(service, 20)
    for round_, number in enumerate((signal.SIGKILL, signal.SIGSTOP), 1):
        await until(lambda round_=round_: len(service.marks("run")) >= 20 * round_)
        os.kill(old := loop_pid(service), number)
        await until(lambda old=old: loop_pid(service) != old and not psutil.pid_exists(old))
    await finish_waits(service, runs)


async def test_a_node_that_stops_hands_over_and_leaves_no_process(service):
    service.write(WAITS)
    older = await service.serve()
    runs = await start_waits(service, 50)
    await holds(service, older, 50)
    newer = await service.serve()
    processes = older.tree()
    assert await older.stop() == 0
    assert not any(process.is_running() for process in processes)
    assert [node["id"] for node in await service.client.nodes()] == [newer.id]
    await holds(service, newer, 50)
    await until(lambda: len(service.marks("run")) - len(service.marks("cleanup")) == 50)
    assert service.marks("kill") == []
    await finish_waits(service, runs)


async def test_a_killed_nodes_waits_move_before_its_lease_ends_and_a_frozen_ones_do_not(service):
    service.write(WAITS)
    await service.serve(*WORKER)
    killed, frozen = await asyncio.gather(*(service.serve(*TRIGGERER, "--lease", 20) for _ in range(2)))
    runs = await start_waits(service, 20)
    await until(lambda: len(service.marks("run")) >= 20)
    frozen.signal(signal.SIGSTOP)
    await asyncio.sleep(1.1)  # So that its last heartbeat is the older.
    killed.kill()
    lapsed = await until(lambda: service.sql("select id from node where lapsed"))
    assert [row["id"] for row in lapsed] == [killed.id]
    frozen.signal(signal.SIGCONT)
    await holds(service, frozen, 20)
    await finish_waits(service, runs)


async def test_a_frozen_node_that_thaws_changes_nothing(service):
    service.write(
        WAITS
        + """
class Twice(Waits):
    def execute(self, context):
        self.defer(Flagged("first", on="first"), "again")
    def again(self, context, event):
        self.defer(Flagged(context["run_id"]))
with DAG("twice"):
    Twice(task_id="wait")
"""
    )
    frozen = await service.serve(*TRIGGERER, "--lease", 2)
    await service.serve(*WORKER)
    run = await service.client.start("twice")
    await until(lambda: service.marks("run"))
    # Only the node stops: its loop fires, and the event waits in the socket for the thaw.
    frozen.signal(signal.SIGSTOP)
    service.raise_flag("first")
    await until(lambda: service.marks("cleanup"))
    await service.serve(*TRIGGERER)
    await until(lambda: service.marks("run", name=run.run_id))
    frozen.signal(signal.SIGCONT)
    await until(lambda: frozen.events("silent past its lease"))

    async def rejoined():
        return len(await service.client.nodes()) == 3

    await until(rejoined)
    await asyncio.sleep(0.5)
    assert (await service.count("deferred"), service.marks("resume"), service.marks("kill")) == (1, [], [])
    await finish_waits(service, [run])


async def test_a_lost_worker_costs_a_retry_that_repeats_the_step_and_costs_a_sensor_nothing(service):
    service.write(
        WAITS
        + """
class Slow(Waits):
    def execute(self, context):
        mark("execute")
        self.defer(Flagged("slow", on="now"))
    def execute_complete(self, context, event):
        mark("step", event=event, attempt=context["try_number"])
        while not flag("go"):
            time.sleep(0.05)
with DAG("lost"):
    Slow(task_id="slow", retries=1, retry_delay=0)
    @task.sensor(poke_interval=0.1)
    def pokes():
        mark("poke")
        return flag("go")
    pokes()
    BashOperator(task_id="bash", bash_command="sleep 600")
"""
    )
    service.raise_flag("now")
    doomed = await service.serve("--lease", 1.5)
    run = await service.client.start("lost")
    await until(lambda: service.marks("step") and service.marks("poke"))
    await until(lambda: "sleep" in of_living(lambda process: process.name(), doomed.tree()))
    children = doomed.tree()[1:]
    doomed.signal(signal.SIGKILL)
    await until(lambda: all(map(is_gone, children)))
    await service.serve()
    await until(lambda: len(service.marks("step")) == 2)
    service.raise_flag("go")
    result = await service.client.wait(run)
    assert [(task.state, task.try_number) for task in result.tasks] == [("success", 2), ("success", 1), ("failed", 1)]
    assert "was lost" in result.task("bash").error
    first, second = service.marks("step")
    assert (len(service.marks("execute")), first["event"], second["attempt"]) == (1, second["event"], 2)


async def test_a_lost_worker_does_not_repeat_a_sensors_own_method_within_one_try(service):
    service.write(f"""
        class Loads(BaseSensorOperator):
            def poke(self, context):
                return PokeReturnValue(True, context["try_number"])
            def execute_complete(self, context, event):
                mark("step")
                while not flag("go"):
                    time.sleep(0.05)
                return event
        with DAG("d"):
            for name, mode in {MODES!r}.items():
                Loads(task_id=name, retries=1, retry_delay=0, **mode)
    """)
    doomed = await service.serve("--lease", 1.5)
    run = await service.client.start("d")
    await until(lambda: len(service.marks("step")) == 3)
    doomed.signal(signal.SIGKILL)
    await service.serve()
    await until(lambda: len(service.marks("step")) == 6)
    service.raise_flag("go")
    assert [(task.result, task.try_number) for task in (await service.client.wait(run)).tasks] == [(1, 2)] * 3


async def test_capacity_and_queues_are_respected_and_status_says_what_is_missing(service):
    service.write(WAITS + "with DAG('gpu'):\n    Waits(task_id='wait', queue='gpu')")
    small = await service.serve("--capacity", 3)
    runs = await start_waits(service, 5)
    runs.append(await service.client.start("gpu"))

    async def problems():
        found = " ".join(await service.client.problems())
        return "capacity left for 2 waits" in found and "no worker serves the queue 'gpu'" in found

    await until(problems)
    assert await held(service) == {small.id: 3}
    gpu = await service.serve("--roles", "worker,triggerer", "--queues", "gpu")
    await holds(service, gpu, 1)
    assert await held(service) == {small.id: 3, gpu.id: 1}
    await finish_waits(service, runs)


async def test_deadlines_hold_with_no_triggerer_and_start_and_status_say_so(service):
    service.write("""
        from sensors import PythonSensor
        with DAG("d", default_args=dict(python_callable=bool, deferrable=True, timeout=1, retries=3)):
            PythonSensor(task_id="plain")
            PythonSensor(task_id="soft", soft_fail=True)
            PythonSensor(task_id="never", never_fail=True)
    """)
    await service.serve(*WORKER)
    started, status = await asyncio.gather(service.command("start", "d", "--run-id", "r"), service.command("status"))
    assert "no triggerer is running" in started.stderr and "no triggerer is running" in status.stdout + status.stderr
    result = await service.client.wait("d", "r")
    assert [(task.state, task.try_number) for task in result.tasks] == [("failed", 1), ("failed", 1), ("skipped", 1)]
    assert all("timeout passed while no triggerer" in task.error for task in result.tasks)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_lets_tasks_finish_and_a_second_exits_at_once(service, number):
    service.write("""
        with DAG("d"):
            @task
            def works(until):
                mark("working")
                while not flag(until):
                    time.sleep(0.05)
            works("go") >> works("go")
            works("never")
    """)
    node = await service.serve()
    await service.client.start("d")
    await until(lambda: len(service.marks("working")) == 2)
    node.signal(signal.SIGUSR2)
    await until(lambda: len(node.events("running a task")) == 2)
    assert all(event["line"] in ("dag.py:6", "dag.py:7") for event in node.events("running a task"))
    node.signal(number)
    await until(lambda: node.events("stopping"))
    assert await node.get("/readyz") == (503, "stopping\n")
    service.raise_flag("go")
    await service.reach("success")
    children = node.tree()[1:]
    node.signal(number)
    await node.exited(timeout=20)  # Well inside the grace period.
    await until(lambda: all(map(is_gone, children)))
    assert (await service.count("queued"), len(service.marks("working"))) == (1, 2)
