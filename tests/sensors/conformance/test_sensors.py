"""Every sensor, in every mode. The package's docstring says how to add one."""

import asyncio
import contextlib
import importlib
import pkgutil

import pytest
import pytest_asyncio

import sensors
from tests.rig.service import Service
from tests.sensors.conformance import Case, cases
from tests.sensors.conformance.stage import MOST_CHECKS, SHORT_TIMEOUT, WAITING, Stage

CASES_AT_ONCE = 3
CASES = [
    value
    for found in pkgutil.iter_modules(cases.__path__, f"{cases.__name__}.")
    for value in vars(importlib.import_module(found.name)).values()
    if isinstance(value, type) and issubclass(value, Case) and value.sensor and value.__module__ == found.name
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plays(request, postgres, program, tmp_path_factory):
    """The selected cases, under way on one node: for each, a task that gives its stage once it has been played."""
    selected = {item.callspec.params["case"] for item in request.session.items if "plays" in item.fixturenames}
    turns, troubles = asyncio.Semaphore(CASES_AT_ONCE), {}

    async def play(stage):
        if stage not in troubles:
            async with turns:
                await stage.play()
        return stage, troubles.get(stage)

    async with contextlib.AsyncExitStack() as stack:
        service = Service(tmp_path_factory.mktemp("conformance"), await postgres.new_database())
        stages = {case: Stage(case(service, postgres, program, stack)) for case in CASES if case in selected}
        for stage in stages.values():
            try:
                await stage.set_up()
            except (Exception, pytest.skip.Exception) as trouble:  # It concerns that case alone.
                troubles[stage] = trouble
        async with service:
            node = await service.serve(TRIGGERER_IMPORT_TIMEOUT="150", TRIGGERER_LEASE="60")  # For a busy machine.
            tasks = {case: asyncio.create_task(play(stage)) for case, stage in stages.items()}
            yield tasks
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)
            print(node.log[-8000:])


@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
async def test_a_sensor_behaves_alike_in_all_modes(plays, case):
    stage, trouble = await plays[case]
    if trouble:
        raise trouble
    case, task = stage.case, stage.result.task

    for name in stage.names("at_once", "later", "fault"):
        assert (task(name).state, task(name).try_number) == ("success", 1), task(name)
        assert case.comparable(task(name).result) == case.expected(name), name

    for name, (state, log) in () if case.comes_by_itself else stage.before_change.items():
        assert state in WAITING, f"{name} ended before its time"
        assert log.reason or not case.polls, f"{name} left no reason"

    for name in stage.names("never", "down"):
        assert task(name).state == "failed", task(name)
        assert f"timeout of {SHORT_TIMEOUT} s passed" in task(name).error, task(name)
        assert case.polls <= stage.logs[name].checks <= MOST_CHECKS * case.paces, (name, stage.logs[name])
    for name in stage.names("down"):
        assert "the last check faulted" in task(name).error, task(name)

    for name in stage.names("denied"):
        assert task(name).state == "failed" and "timeout of" not in task(name).error, task(name)
        assert case.refusal.lower() in task(name).error.lower(), task(name)


def test_every_sensor_has_a_case():
    assert set(sensors.__all__) - {case.sensor for case in CASES} == set()
