"""A task's own code may go on after an exception has taken it out of a sensor's wait."""

import pytest

from tests.rig import until

HELPERS = """
import signal

class Does(BaseTrigger):
    def __init__(self, what):
        self.what = what

    async def run(self):
        if self.what == "fail":
            raise FailTask("the wait failed")
        if self.what == "alarm":
            signal.setitimer(signal.ITIMER_REAL, 0.3)
        if self.what in ("alarm", "hang"):
            await asyncio.sleep(600)
        yield TriggerEvent(self.what)

class Inner(BaseSensorOperator):
    def build_trigger(self, context):
        return Does(self.task_id)

class GoesOn(BaseOperator):
    def execute(self, context):
        self.begin(context)
        if self.task_id == "defers":
            self.defer(Does("fire"))
        if self.task_id == "waits":
            Inner(task_id="fire").execute(context)

    def execute_complete(self, context, event):
        pass

def in_each_way(make):
    with DAG("d"):
        for name in ("returns", "defers", "waits"):
            make(task_id=name)
"""


@pytest.mark.parametrize("handler", ["lambda *_: 1 / 0", "signal.default_int_handler"])  # That is SIGTERM's.
async def test_a_wait_that_a_signal_cut_short_leaves_nothing_behind(service, handler):
    service.write(f"""{HELPERS}
class Impatient(GoesOn):
    def begin(self, context):
        signal.signal(signal.SIGALRM, {handler})
        try:
            Inner(task_id="alarm").execute(context)
        except BaseException:
            pass

in_each_way(Impatient)
""")
    await service.serve()
    result = await service.run("d")
    assert [(task.state, task.error) for task in result.tasks] == [("success", None)] * 3
    assert await service.sql("select from trigger") == []


async def test_a_wait_that_the_task_left_in_a_thread_ends_with_the_task(service):
    service.write(f"""{HELPERS}
import threading

with DAG("d"):
    @task
    def leaves(context):
        threading.Thread(target=Inner(task_id="hang").execute, args=[context], daemon=True).start()
        while not flag("waiting"):
            time.sleep(0.02)

    leaves() >> PythonOperator(task_id="next", python_callable=lambda: 1)
""")
    await service.serve()
    run = await service.client.start("d")
    await until(lambda: service.sql("select from trigger"))
    service.raise_flag("waiting")
    assert (await service.client.wait(run, timeout=30)).state == "success"
    assert await service.sql("select from trigger") == []


async def test_no_except_changes_how_a_wait_has_ended_the_step(service):
    service.write(f"""{HELPERS}
class CatchesAll(GoesOn):
    def begin(self, context):
        try:
            Inner(task_id="fail").execute(context)
        except BaseException:
            pass

in_each_way(CatchesAll)
""")
    await service.serve()
    result = await service.run("d")
    assert [(task.state, "the wait failed" in (task.error or "")) for task in result.tasks] == [("failed", True)] * 3


async def test_an_ended_wait_is_not_kept_until_its_deadline(service):
    service.write("""
        import gc
        class Counts(BaseTrigger):
            async def run(self):
                gc.collect()
                yield TriggerEvent(sum(isinstance(each, Counts) for each in gc.get_objects()))
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Counts(), timeout=86400)
            def execute_complete(self, context, event):
                return event
        with DAG("d"):
            Defers(task_id="t")
    """)
    await service.serve()
    assert [(await service.run("d")).tasks[0].result for _ in range(3)] == [1, 1, 1]
