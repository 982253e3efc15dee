"""A task's own code may go on after an exception has taken it out of a sensor's wait."""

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


async def test_a_wait_that_the_tasks_own_alarm_cut_short_leaves_nothing_behind(service):
    service.write(f"""{HELPERS}
class Impatient(GoesOn):
    def begin(self, context):
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        try:
            Inner(task_id="alarm").execute(context)
        except ZeroDivisionError:
            pass

in_each_way(Impatient)
""")
    await service.serve()
    result = await service.run("d")
    assert [(task.state, task.error) for task in result.tasks] == [("success", None)] * 3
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
