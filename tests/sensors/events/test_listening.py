"""A sensor whose trigger has a `run` of its own ends the same way in every mode."""

import asyncio

import pytest

from tests.rig import MODES
from triggerer import BaseSensorOperator, BaseTrigger, PassingFault, TriggerEvent
from triggerer.authoring.trigger import current_wait
from triggerer.host import host
from triggerer.testing import run_task

pytestmark = pytest.mark.parametrize("mode", MODES)


class Pages(BaseTrigger):
    listen_seconds = 10

    async def run(self):
        state = current_wait.get().state
        while state.setdefault("page", 0) < 5:
            await asyncio.sleep(4)
            state["page"] += 1
        yield TriggerEvent(state["page"])


class Throttled(BaseTrigger):
    listen_seconds = 10

    def __init__(self, until, retry_after=None):
        self.until, self.retry_after = until, retry_after

    async def run(self):
        if host().now() < self.until:
            raise PassingFault("throttled", self.retry_after)
        yield TriggerEvent(await asyncio.sleep(0 if self.retry_after else 10**6))


def sense(mode, trigger):
    class Listens(BaseSensorOperator):
        def build_trigger(self, context):
            return trigger

    return run_task(Listens(task_id="t", timeout=1200, soft_fail=True, **MODES[mode]), now="1970-01-02T00:00Z")


def test_its_state_survives_between_checks(mode):
    assert sense(mode, Pages()).result == 5


def test_a_fault_that_is_over_does_not_count_at_the_deadline(mode):
    assert sense(mode, Throttled(86400 + 200)).state == "skipped"
    assert sense(mode, Throttled(86400 * 2)).state == "failed"


def test_a_pause_that_the_system_asks_for_is_kept(mode):
    outcome = sense(mode, Throttled(86400 + 200, retry_after=600))
    assert outcome.state == "success" and outcome.waited > 599
