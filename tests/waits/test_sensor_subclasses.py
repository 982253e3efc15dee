"""Sensors that build on a built-in one's `poke`, or that wait more than once: the same in every mode."""

import pytest

from sensors import AllOf, AwaitMessageSensor, DateTimeSensor, SqsSensor
from tests.rig import MODES
from triggerer import DAG, BaseSensorOperator, NotYet, PollingTrigger, TriggerEvent, task
from triggerer.testing import run_task
from triggers import TimeDeltaTrigger

pytestmark = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


class Asks(PollingTrigger):
    def __init__(self, function):
        self.function = function

    async def check(self):
        return await self.function() or NotYet("no", check_in=7)


class BuiltIn(BaseSensorOperator):
    def third_look(self, state):
        state["looks"] = state.get("looks", 0) + 1
        return state["looks"] % 3 == 0 and state["looks"]

    def build_trigger(self, context):
        return Asks(self.user_function("third_look", context))


class Plain(BuiltIn):
    def poke(self, context):
        return super().poke(context)


class Async(BuiltIn):
    async def poke(self, context):
        return await super().poke(context)


@pytest.mark.parametrize("kind", [Plain, Async])
def test_super_poke_keeps_the_state_the_value_and_the_pace_also_in_a_part(kind, mode):
    result = run_task(kind(task_id="t", timeout=600, **mode))
    assert (result.result, result.waited) == (3, pytest.approx(14, abs=10)), result.error
    assert run_task(AllOf(task_id="t", sensors=[kind(task_id="part")], timeout=600, **mode)).result == {"part": 3}


def test_a_method_that_waits_again_runs_once_for_each_event(mode):
    class Again(BuiltIn):
        def execute_complete(self, context, event):
            events.append(event)
            return event if event == 9 else self.execute(context)

    events = []
    assert (run_task(Again(task_id="t", timeout=600, **mode)).result, events) == (9, [3, 6, 9])


def test_a_delta_in_a_sensors_trigger_counts_from_the_tasks_start(mode):
    class Pauses(BaseSensorOperator):
        def build_trigger(self, context):
            return TimeDeltaTrigger(300)

    class Pokes(Pauses):
        def poke(self, context):
            return super().poke(context)

    for kind in (Pauses, Pokes):
        result = run_task(kind(task_id="t", timeout=3000, **mode))
        assert (result.state, result.waited) == ("success", pytest.approx(300, abs=30))


def test_a_far_moment_under_super_poke_does_not_slow_the_subclasss_own_condition(mode):
    class DataOrCutoff(DateTimeSensor):
        def poke(self, context):
            context["state"]["looks"] = context["state"].get("looks", 0) + 1
            return context["state"]["looks"] == 3 or super().poke(context)

    result = run_task(DataOrCutoff(task_id="t", target_time="2027-03-01T09:00Z", **mode), now="2027-03-01T00:00Z")
    assert (result.state, result.waited < 300) == ("success", True)


def test_a_sensor_that_is_given_a_copy_of_the_context_says_so(mode):
    waits = task(lambda **context: BuiltIn(task_id="inner", **mode).execute(context), task_id="t")
    with DAG("d"):
        assert "needs the task's context itself" in run_task(waits()).error


class Acknowledges(PollingTrigger):
    async def check(self):
        return TriggerEvent("a message", ack=print)


class Receives(BaseSensorOperator):
    def build_trigger(self, context):
        return Acknowledges()


def test_super_poke_is_refused_where_it_would_drop_an_ack(mode):
    kinds = {SqsSensor: {"sqs_queue": "http://127.0.0.1:1/1/q"}, AwaitMessageSensor: {"topics": "t"}, Receives: {}}
    for base, parameters in kinds.items():

        class Own(base):
            def poke(self, context):
                return super().poke(context)

        assert "a `poke` cannot acknowledge" in run_task(Own(task_id="t", **parameters, **mode)).error
