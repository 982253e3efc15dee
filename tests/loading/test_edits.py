"""Code that changes under live waits."""

import json

import pytest

from tests.rig import MODES, until

POLLS = """
class Polls(PollingTrigger):
    def __init__(self, {parameter}):
        self.name = {parameter}
    async def check(self):
        mark("check", name=self.name, code={code!r})
        return flag("go") and {code!r}
class Sensor(BaseSensorOperator):
    def build_trigger(self, context):
        return Polls(self.task_id)
class ByHand(BaseOperator):
    def execute(self, context):
        self.defer(Polls(self.task_id), timeout=600)
    def execute_complete(self, context, event):
        return event
Polls.poke_interval = 0.1
with DAG("d", default_args=dict(poke_interval=0.1)):
    ByHand(task_id="by hand")
    for name, mode in {modes}.items():
        Sensor(task_id=name, **mode)
"""


async def start(service):
    service.write(POLLS.format(parameter="name", code="old", modes=MODES))
    await service.serve()
    run = await service.client.start("d")
    await checked_by(service, "old", "by hand", *MODES)
    return run


async def checked_by(service, code, *names):
    await until(lambda: {mark["name"] for mark in service.marks("check", code=code)} >= set(names))


async def results(service, run):
    service.raise_flag("go")
    return [(task.result, task.try_number) for task in (await service.client.wait(run, timeout=60)).tasks]


async def test_an_edited_check_reaches_live_waits(service):
    run = await start(service)
    service.write(POLLS.format(parameter="name", code="new", modes=MODES))
    await checked_by(service, "new", "by hand", *MODES)
    assert await results(service, run) == [("new", 1)] * 4


async def test_after_a_renamed_argument_a_sensors_trigger_is_built_anew_and_others_are_named(service):
    run = await start(service)
    service.write(POLLS.format(parameter="label", code="new", modes=MODES))
    await checked_by(service, "new", *MODES)
    [problem] = await until(service.client.problems)
    assert "1 wait (d.by hand of run" in problem and "no longer takes its stored arguments" in problem
    assert problem in [
        each["detail"] for each in json.loads((await service.command("doctor", "--json")).stdout)["findings"]
    ]

    service.write(POLLS.format(parameter="name", code="mended", modes=MODES))
    await checked_by(service, "mended", "by hand", *MODES)

    async def all_is_well():
        return not await service.client.problems()

    await until(all_is_well)
    assert await results(service, run) == [("mended", 1)] * 4


async def test_a_sensors_trigger_is_built_anew_when_the_code_changed_while_no_node_ran(service):
    run = await start(service)
    await service.processes[0].stop()
    service.write(POLLS.format(parameter="label", code="new", modes=MODES))
    await service.serve()
    await checked_by(service, "new", *MODES)
    await service.client.cancel(run, tasks="by hand")
    assert (await results(service, run))[1:] == [("new", 1)] * 3


@pytest.mark.parametrize("restart", [False, True])
async def test_waits_follow_a_dag_file_that_is_renamed(service, restart):
    function = f"""
    for name, mode in {MODES}.items():
        looks = lambda task_id: mark("check", name=task_id, code=__name__) or flag("go")
        task.sensor(looks, task_id="f" + name, **mode)()
"""
    file = service.write(POLLS.format(parameter="name", code="old", modes=MODES) + function)
    node = await service.serve("--missing-code-timeout", 20)
    run = await service.client.start("d")
    await checked_by(service, "dagfile:dag", *(f"f{name}" for name in MODES))
    file.rename(file.with_name("renamed.py"))
    if restart:
        await node.stop()
        await service.serve("--missing-code-timeout", 20)
    await checked_by(service, "dagfile:renamed", *(f"f{name}" for name in MODES))
    assert await results(service, run) == [("old", 1)] * 4 + [(None, 1)] * 3
