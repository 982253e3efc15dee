"""A task defers, a trigger fires, and the task resumes: through real nodes."""

import itertools
from collections import Counter

import pytest

from tests.rig import MODES, until

FLAG_TRIGGER = """
class Flagged(BaseTrigger):
    def __init__(self, name, payload=None):
        self.name, self.payload = name, payload
    async def run(self):
        while not flag(self.name):
            await asyncio.sleep(0.02)
        yield TriggerEvent(self.payload)
"""


async def test_500_tasks_that_defer_on_a_true_condition_each_resume_once(service):
    service.write("""
        class Now(BaseTrigger):
            async def run(self):
                yield TriggerEvent(1)
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Now(), "resume", {"n": int(self.task_id)})
            def resume(self, context, event, n):
                mark("resumed", n=n)
                return n + event
        with DAG("d"):
            for n in range(500):
                Defers(task_id=str(n), retries=1)
    """)
    await service.serve()
    result = await service.run("d")
    assert [(task.state, task.try_number, task.result) for task in result.tasks] == [
        ("success", 1, n + 1) for n in range(500)
    ]
    assert sorted(mark["n"] for mark in service.marks("resumed")) == list(range(500))


async def test_outcomes_are_the_same_in_all_modes(service):
    service.write(f"""
        def broken():
            raise OSError("the check is broken")
        def counts(state):
            state["n"] = state.get("n", 0) + 1
            return PokeReturnValue(state["n"] == 3, state["n"])
        class Sticky(BaseSensorOperator):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
                self.seen = []
            def poke(self, context):
                self.seen.append(1)
                return len(self.seen) > 1
        from sensors import PythonSensor
        with DAG("d", default_args=dict(poke_interval=0.2, retry_delay=0)):
            for name, mode in {MODES}.items():
                PythonSensor(task_id=f"timeout-{{name}}", python_callable=lambda: False, timeout=3, retries=2, **mode)
                PythonSensor(task_id=f"try-{{name}}", python_callable=bool, timeout=60, execution_timeout=3, **mode)
                PythonSensor(task_id=f"soft-{{name}}", python_callable=broken, soft_fail=True, retries=1, **mode)
                PythonSensor(task_id=f"state-{{name}}", python_callable=counts, **mode)
                PythonSensor(task_id=f"hangs-{{name}}", python_callable=lambda: time.sleep(999), check_timeout=0.5,
                             timeout=2, soft_fail=True, **mode)
                Sticky(task_id=f"self-{{name}}", **mode)
    """)
    await service.serve()
    result = await service.run("d", timeout=40)
    for mode in MODES:
        timeout, attempt, soft, state, hangs, sticky = (
            result.task(f"{case}-{mode}") for case in ("timeout", "try", "soft", "state", "hangs", "self")
        )
        assert (timeout.state, timeout.try_number) == ("failed", 1) and "timeout of 3 s passed" in timeout.error
        assert attempt.state == "failed" and "execution_timeout" in attempt.error
        assert (soft.state, soft.try_number) == ("failed", 2) and "dag.py:3: OSError: the check is broken" in soft.error
        assert (state.state, state.result) == ("success", 3)
        assert hangs.state == "failed" and "was cut" in hangs.error
        assert sticky.state == "success"
    spans = await service.sql("select epoch(since) - epoch(first_started) from task where name like 'try-%'")
    assert all(2.9 < seconds < 10 for (seconds,) in spans)


async def test_a_trigger_that_raises_is_retried_with_callbacks_and_its_traceback(service):
    service.write("""
        class Raises(BaseTrigger):
            async def run(self):
                raise KeyError("no such job")
                yield
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Raises())
            def execute_complete(self, context, event): ...
        with DAG("d"):
            Defers(task_id="t", retries=1, retry_delay=0, on_retry_callback=lambda context: mark("retry"),
                   on_failure_callback=lambda context: mark("failure", error=str(context["exception"])))
    """)
    await service.serve()
    [task] = (await service.run("d")).tasks
    assert (task.state, task.try_number) == ("failed", 2)
    assert task.error.startswith("dag.py:4: KeyError: 'no such job'") and "in run" in task.error
    assert "triggerer/runtime" not in task.error
    await until(lambda: service.marks("failure") and service.marks("retry"))
    assert [mark["error"] for mark in service.marks("failure")] == [task.error]
    assert len(service.marks("retry")) == 1


async def test_a_woken_task_takes_the_next_slot_unless_a_new_one_has_priority(service):
    service.write(
        FLAG_TRIGGER
        + """
class Defers(BaseOperator):
    def execute(self, context):
        self.defer(Flagged("go"))
    def execute_complete(self, context, event):
        mark("ran", task="woken")
with DAG("wakes"):
    Defers(task_id="t")
with DAG("crowd"):
    @task
    def work(task_id):
        mark("ran", task=task_id)
        while not flag("release"):
            time.sleep(0.02)
    for _ in range(50):
        work()
with DAG("urgent"):
    work.override(task_id="urgent", priority_weight=2)()
"""
    )
    await service.serve("--slots", 1)
    await service.client.start("wakes")
    await service.reach("deferred")
    crowd = await service.client.start("crowd")
    await service.reach("running")
    service.raise_flag("go")
    await service.client.start("urgent")
    await service.reach("queued", 51)
    await until(lambda: service.marks("ran"))
    service.raise_flag("release")
    await service.client.wait(crowd)
    order = [mark["task"] for mark in service.marks("ran")]
    assert order[order.index("urgent") :][:3] == ["urgent", "woken", "work__1"]


@pytest.mark.parametrize("mode", MODES)
async def test_back_off_levels_off_and_survives_a_restart(service, mode):
    service.write(f"""
        with DAG("d"):
            @task.sensor(poke_interval=0.5, exponential_backoff=True, max_wait=2, **{MODES[mode]})
            def never():
                mark("check")
            never()
    """)
    node = await service.serve()
    await service.client.start("d")
    await until(lambda: len(service.marks("check")) >= 4)
    await node.stop()
    before = len(service.marks("check"))
    await service.serve()
    await until(lambda: len(service.marks("check")) >= before + 2)
    gaps = [later["at"] - earlier["at"] for earlier, later in itertools.pairwise(service.marks("check"))]
    # Without the cap these would be 4 s or more, and after a restart that forgot, 0.5 s.
    assert 1.9 < gaps[2] < 3.9 and 1.9 < gaps[before] < 3.9


async def test_rescheduled_sensors_are_all_checked_by_a_worker_and_take_none_of_its_slots(service):
    service.write("""
        with DAG("d"):
            @task.sensor(mode="reschedule", poke_interval=0)
            def never(task_id):
                mark("check", task=task_id)
                time.sleep(0.02)
            for _ in range(10):
                never()
    """)
    await service.serve("--slots", 1, "--roles", "scheduler,worker")
    await service.client.start("d")
    await service.reach("up_for_reschedule", 10)
    since = len(service.marks("check"))
    await until(lambda: len(service.marks("check")) >= since + 100)
    checks = Counter(mark["task"] for mark in service.marks("check")[since:])
    assert len(checks) == 10 and min(checks.values()) >= 3
    assert (await service.client.pools())[0]["running"] == 0
