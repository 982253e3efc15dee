"""One bad trigger, sensor or file fails only its own tasks, and is named."""

import asyncio
import math
import random
from unittest import mock

import psutil

from tests.rig import until
from tests.rig.waits import WAITS, finish_waits, start_waits
from triggerer.roles.triggerer.loop import Held, Loop
from triggerer.roles.triggerer.supervisor import Supervisor
from triggerer.runtime.hosts.progress import TURNS
from triggerer.settings import Settings

DEFERS = """
class Defers(BaseOperator):
    def __init__(self, trigger, timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.trigger, self.timeout = trigger, timeout
    def execute(self, context):
        self.defer(self.trigger, timeout=self.timeout)
    def execute_complete(self, context, event):
        return event
"""


async def test_a_trigger_that_blocks_is_named_and_leaves_the_shared_loop(service):
    service.write(
        """
class Blocks(PollingTrigger):
    async def check(self):
        mark("block")
        time.sleep(10)
"""
        + DEFERS
        + WAITS
        + """
with DAG("bad"):
    Defers(Blocks(poke_interval=0.1), task_id="blocker")
"""
    )
    node = await service.serve()
    runs = await start_waits(service, 100)
    await service.client.start("bad")
    [named, *_] = await until(lambda: node.events("blocks its event loop"))
    assert (named["trigger"], named["line"]) == ("Blocks", "dag.py:5") and named["task"].startswith("bad.blocker")
    metrics = (await node.get("/metrics"))[1]
    assert 'triggerer_blocked_seconds_total{trigger="Blocks"}' in metrics
    assert 'line="dag.py:5",task="bad.blocker",trigger="Blocks"' in metrics
    await until(lambda: len({mark["pid"] for mark in service.marks("block")}) == 2)
    await finish_waits(service, runs)
    assert service.marks("block")[-1]["pid"] not in {mark["fired_in"] for mark in service.marks("resume")}
    assert await service.count("deferred") == 1


async def test_triggers_that_spin_exit_or_ignore_cancellation_fail_alone(service):
    service.write(
        DEFERS
        + WAITS
        + """
import ctypes, sys, threading
class Spins(BaseTrigger):
    async def run(self):
        while True:
            pass
        yield
class Exits(BaseTrigger):
    async def run(self):
        os._exit(3)
        yield
class Crashes(BaseTrigger):
    async def run(self):
        ctypes.string_at(0)
        yield
class RaisesSystemExit(BaseTrigger):
    async def run(self):
        sys.exit(4)
        yield
class Deaf(BaseTrigger):
    async def run(self):
        while True:
            try:
                await asyncio.sleep(0.05)
            except asyncio.CancelledError:
                mark("deaf")
        yield
with DAG("bad"):
    for cls in (Spins, Exits, Crashes, RaisesSystemExit):
        Defers(cls(), task_id=cls.__name__)
with DAG("deaf"):
    Defers(Deaf(), timeout=1, task_id="Deaf")
"""
    )
    node = await service.serve("--block-timeout", 2)
    runs = await start_waits(service, 20)
    result = await service.run("bad")
    assert {task.state for task in result.tasks} == {"failed"}
    assert "Spins blocked its loop" in result.task("Spins").error and "dag.py:" in result.task("Spins").error
    assert "Exits was running when its loop exited with code 3" in result.task("Exits").error
    assert "Crashes was running when its loop was killed by Segmentation" in result.task("Crashes").error
    assert "SystemExit: 4" in result.task("RaisesSystemExit").error
    [deaf] = (await service.run("deaf")).tasks
    assert deaf.state == "failed" and "Deaf" in deaf.error
    [stuck] = await until(lambda: service.marks("deaf")[:1])
    await until(lambda: not psutil.pid_exists(stuck["pid"]))
    assert node.events("ignores cancellation")[0]["trigger"] == "Deaf"
    await finish_waits(service, runs)


async def test_a_trigger_whose_thread_kills_the_loop_is_found_by_halving(service):
    service.write(
        DEFERS
        + WAITS
        + """
import threading
class Sneaky(BaseTrigger):
    async def run(self):
        threading.Timer(0.1, os._exit, [5]).start()
        await asyncio.sleep(600)
        yield
with DAG("bad"):
    Defers(Sneaky(), task_id="t")
"""
    )
    await service.serve()
    runs = await start_waits(service, 7)
    [task] = (await service.run("bad")).tasks
    assert task.state == "failed" and "Sneaky" in task.error and "code 5" in task.error
    await finish_waits(service, runs)


async def test_checks_that_hang_are_cut_and_healthy_ones_go_on(service):
    accepted = []

    async def serve(reader, writer):
        accepted.append(writer)
        if (service.flags / "recovered").exists():
            writer.write(b"ready\n")

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        service.write(
            DEFERS
            + f"""
class Asks(PollingTrigger):
    async def check(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", {server.sockets[0].getsockname()[1]})
        return (await reader.readline()).decode()
@task.sensor(deferrable=True, poke_interval=0.1)
def looks(hangs):
    mark("hang" if hangs else "healthy")
    if hangs and not flag("recovered"):
        time.sleep(9999)
    return flag("recovered")
with DAG("d"):
    Defers(Asks(poke_interval=0.1), task_id="asks")
    for _ in range(8):
        looks(True)
    looks(False)
"""
        )
        await service.serve("--check-timeout", 3, "--check-processes", 4)
        run = await service.client.start("d")
        await until(lambda: len(accepted) >= 2 and len(service.marks("healthy")) >= 10)
        first = service.marks("hang")[0]["pid"]
        await until(lambda: not psutil.pid_exists(first))
        assert await service.count("deferred") == 10
        assert "was cut" in (await service.sql("select report from check_log order by task"))[0][0]
        service.raise_flag("recovered")
        result = await service.client.wait(run)
        for writer in accepted:
            writer.close()
    assert {(task.state, task.try_number) for task in result.tasks} == {("success", 1)}


async def test_a_wait_fails_once_no_node_can_load_its_trigger(service):
    rest = "\nwith DAG('d'):\n    Defers(Gone(), task_id='class'), Defers(Changed(old=1), task_id='argument')\n"
    sleeps = "    async def run(self):\n        await asyncio.sleep(600)\n        yield\n"
    service.write(WAITS)
    service.write(
        f"{DEFERS}class Gone(BaseTrigger):\n{sleeps}"
        f"class Changed(BaseTrigger):\n    def __init__(self, old): ...\n{sleeps}{rest}",
        "upgraded.py",
    )
    old = await service.serve()
    runs = await start_waits(service, 3)
    run = await service.client.start("d")
    await service.reach("deferred", 5)
    await old.stop()
    service.write(f"class Changed(BaseTrigger):\n    def __init__(self, new=1): ...\n{sleeps}", "upgraded.py")
    await service.serve("--missing-code-timeout", 2)
    result = await service.client.wait(run)
    assert "has no attribute 'Gone'" in result.task("class").error
    assert "Changed no longer takes its stored arguments" in result.task("argument").error
    await finish_waits(service, runs)


async def test_a_node_without_the_code_hands_the_task_to_one_with_it(service):
    service.write(WAITS)
    (empty := service.folder / "old-side").mkdir()
    old = await service.spawn("serve", "--dags", empty, "--roles", "worker,triggerer").ready()
    await service.serve("--roles", "scheduler")
    runs = await service.client.start_many("waits", [None] * 5)
    await until(lambda: old.events("step failed"))
    await service.serve("--roles", "worker,triggerer")
    await finish_waits(service, runs)


async def test_waits_outlive_a_file_that_is_broken_missing_and_edited(service):
    source = """
        from datetime import timedelta
        from sensors import TimeDeltaSensor
        with DAG("d"):
            TimeDeltaSensor(task_id="timer", delta=timedelta(seconds=%d), deferrable=True)
            @task.sensor(deferrable=True, poke_interval=0.2)
            def polls():
                mark("poll")
                return %s
            polls()
    """
    path = service.write(source % (8, False))
    await service.serve()
    run = await service.client.start("d")
    await until(lambda: service.marks("poll"))

    async def error_is(words):
        return words in ((await service.client.result(run)).task("polls").error or "")

    service.write("raise RuntimeError('half saved')")
    await until(lambda: error_is("half saved"))
    path.unlink()
    await until(lambda: error_is("No such file"))
    service.write(source % (3600, True))
    result = await service.client.wait(run)
    assert [(task.state, task.try_number) for task in result.tasks] == [("success", 1), ("success", 1)]


async def settled_descriptors(node, processes, most):
    """Their number, once it is still and at most `most`. A child that starts or leaves passes; a leak does not."""

    def count():
        tree = node.tree()  # The node has six for each child, and their number follows the load.
        return sum(process.num_fds() for process in processes) - 6 * (len(tree) - len(processes)), tree

    async def settled():
        first = count()
        await asyncio.sleep(0.1)
        return first == count() and first[0] <= most and first

    return (await until(settled, timeout=20))[0]


async def test_memory_and_descriptors_do_not_grow_from_batch_to_batch(service):
    service.write("""
        class Soon(BaseTrigger):
            async def run(self):
                await asyncio.sleep(0.2)
                yield TriggerEvent(os.getpid())
        class Waits(BaseOperator):
            def execute(self, context):
                self.defer(Soon(), timeout=3600)
            def execute_complete(self, context, event):
                return event
        with DAG("d"):
            for n in range(5000):
                Waits(task_id=str(n))
    """)
    node = await service.serve("--lease", 20)
    memory, descriptors = [], []
    for _ in range(5):
        result = await service.run("d")
        assert result.state == "success"
        processes = [psutil.Process(node.pid), psutil.Process(result.tasks[0].result)]
        # The first batch opens what is opened on use. After the second, not one more is allowed.
        descriptors.append(await settled_descriptors(node, processes, descriptors[1] if descriptors[1:] else math.inf))
        memory.append(sum(process.memory_info().rss for process in processes))
    assert memory[4] < memory[1] * 1.1


async def test_each_block_is_named_once_whatever_its_samples_add_up_to():
    supervisor, samples = Supervisor(None, None, Settings(), mock.Mock()), random.Random(1)
    supervisor._name_blocker = mock.AsyncMock()
    loop = Loop("apart")
    loop.size, loop.cell = 1, [0, 7]
    loop.stalled_seconds = lambda: (ticks := samples.randrange(5, 60)) / -100 + (ticks + samples.randint(1, 5)) / 100
    supervisor._owner.find.return_value = Held(1, "Spins", True)
    for block in range(1, 201):
        loop.cell[TURNS] = block
        for _ in range(30):
            supervisor._sample(loop)
        assert supervisor._name_blocker.call_count == block
    await asyncio.gather(*supervisor._tasks)


async def test_a_wait_that_fails_leaves_a_masked_line_in_its_nodes_log(service):
    service.write("""
        class Leaks(BaseTrigger):
            async def run(self):
                raise ValueError(Connection.get("vault").password)
                yield
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Leaks())
            def execute_complete(self, context, event):
                pass
        with DAG("d"):
            Defers(task_id="t")
    """)
    node = await service.serve(TRIGGERER_CONN_VAULT="x://a:open-sesame@h")
    assert (await service.run("d")).state == "failed"
    [line] = await until(lambda: node.events("waits failed"))
    assert line["count"] == 1 and "ValueError: ***" in line["error"]


async def test_a_class_name_too_long_for_an_index_stops_no_wait(service):
    service.write("""
        import random
        class Fires(BaseTrigger):
            async def run(self):
                yield TriggerEvent("fired")
        Fires.__name__ = random.Random(1).randbytes(3000).hex()
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Fires())
            def execute_complete(self, context, event):
                return event
        with DAG("d"):
            Defers(task_id="t")
    """)
    await service.serve()
    assert (await service.run("d")).tasks[0].result == "fired"
