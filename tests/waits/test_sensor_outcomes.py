"""One condition, three modes: the table of outcomes and the pace of checks, on the test clock."""

import asyncio
import itertools
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from sensors import DateTimeSensor, DayOfWeekSensor, PythonSensor, TimeDeltaSensor, TimeSensor
from tests.rig import MODES
from triggerer import (
    DAG,
    BaseSensorOperator,
    BaseTrigger,
    FailTask,
    NotYet,
    PassingFault,
    PokeReturnValue,
    PollingTrigger,
    SkipTask,
    TriggerEvent,
)
from triggerer.host import host
from triggerer.testing import run_task, run_trigger
from triggerer.waits.deadlines import NEAR_SECONDS

all_modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def raising(error):
    def check():
        raise error

    return check


# What happens; then the result plain, with soft_fail, and with never_fail. "retry" is a failure that is retried.
TABLE = {
    "holds": (lambda: PokeReturnValue(True, (1, 2)), {}, "success", "success", "success"),
    "timeout": (lambda: False, {}, "failed", "skipped", "skipped"),
    "timeout in a fault": (raising(PassingFault("no connection")), {}, "failed", "failed", "skipped"),
    "FailTask": (raising(FailTask("bad data")), {}, "failed", "skipped", "skipped"),
    "SkipTask": (raising(SkipTask("holiday")), {}, "skipped", "skipped", "skipped"),
    "error": (raising(ValueError("broken")), {}, "retry", "retry", "skipped"),
    "silent error": (raising(ValueError("broken")), {"silent_fail": True}, "failed", "failed", "skipped"),
}


@all_modes
@pytest.mark.parametrize("case", TABLE)
def test_the_table_of_outcomes(case, mode):
    check, settings, *expected = TABLE[case]
    for flag, state in zip(({}, {"soft_fail": True}, {"never_fail": True}), expected, strict=True):
        result = run_task(PythonSensor(task_id="t", python_callable=check, timeout=300, **settings, **flag, **mode))
        assert ("retry" if result.retryable else result.state) == state
        assert result.checks == (6 if case.startswith(("timeout", "silent")) else 1)
        if case == "holds":
            assert result.result == (1, 2)
        if case in ("timeout in a fault", "silent error"):
            assert "timeout of 300 s" in result.error and ("no connection" in result.error or "broken" in result.error)


def check_times(**settings):
    times = []
    run_task(PythonSensor(task_id="t", python_callable=lambda: times.append(host().now()), **settings))
    return [round((later - earlier) / 10) * 10 for earlier, later in itertools.pairwise(times)]


@all_modes
def test_the_first_check_is_at_once_and_the_last_at_the_deadline(mode):
    assert check_times(poke_interval=600, timeout=1500, **mode) == [600, 600, 300]


@all_modes
def test_back_off_doubles_up_to_max_wait(mode):
    gaps = check_times(poke_interval=100, exponential_backoff=True, max_wait=400, timeout=1500, **mode)
    assert gaps == [100, 200, 400, 400, 400]


@all_modes
def test_data_that_came_just_in_time_is_not_called_late(mode):
    began = time.time()
    sensor = PythonSensor(task_id="t", python_callable=lambda: host().now() > began + 95, timeout=100, **mode)
    assert run_task(sensor).state == "success"


@all_modes
def test_an_awaitable_is_never_taken_for_true(mode):
    async def no():
        return False

    result = run_task(PythonSensor(task_id="t", python_callable=lambda: no(), timeout=100, **mode))
    assert result.state == "failed" and "timeout" in result.error


@all_modes
def test_an_async_poke_keeps_its_state_and_leaves_reasons(mode):
    class Counts(BaseSensorOperator):
        async def poke(self, context):
            context["state"]["n"] = n = context["state"].get("n", 0) + 1
            return PokeReturnValue(True, n) if n == 3 else NotYet(f"{n} of 3")

        def execute_complete(self, context, event=None):
            return event, context["state"]

    result = run_task(Counts(task_id="t", **mode))
    assert (result.result, result.reasons) == ((3, {"n": 3}), ["1 of 3", "2 of 3"])


@all_modes
def test_a_retry_after_holds_the_next_check_back(mode):
    sensor = PythonSensor(task_id="t", python_callable=raising(PassingFault("slow down", 500)), timeout=900, **mode)
    assert run_task(sensor).checks == 3


@all_modes
@pytest.mark.parametrize(("now", "utc_hour"), [("2027-07-01T03:00Z", 7), ("2027-01-15T03:00Z", 8)])
def test_nine_in_berlin_follows_the_season(mode, now, utc_hour):
    with DAG("d", timezone="Europe/Berlin"):
        by_time = TimeSensor(task_id="time", target_time="9:00", **mode)
        by_date = DateTimeSensor(task_id="date", target_time="{{ ds }}T09:00", **mode)
    for sensor in (by_time, by_date):
        result = run_task(sensor, now=now)
        assert result.result == datetime.fromisoformat(now).replace(hour=utc_hour)
        assert result.waited == pytest.approx((utc_hour - 3) * 3600, abs=5)


@all_modes
@pytest.mark.parametrize(("schedule", "hours"), [("@hourly", 3), ("@daily", 2)])
def test_a_delta_counts_as_the_schedule_does_across_a_clock_change(mode, schedule, hours):
    with DAG("d", timezone="Europe/Berlin", schedule=schedule):
        sensor = TimeDeltaSensor(task_id="t", delta=timedelta(hours=3), **mode)
    assert run_task(sensor, now="2027-03-28T00:00Z").waited == pytest.approx(hours * 3600, abs=5)


@all_modes
def test_a_moment_past_the_timeout_times_out(mode):
    sensor = DateTimeSensor(
        task_id="t", target_time=datetime(2999, 1, 1, tzinfo=UTC), timeout=60, soft_fail=True, **mode
    )
    result = run_task(sensor)
    assert (result.state, result.checks) == ("skipped", 2)


@all_modes
def test_a_weekday_begins_at_midnight_in_the_dags_zone(mode):
    with DAG("d", timezone="Asia/Tokyo"):
        sensor = DayOfWeekSensor(task_id="t", week_day={"MONDAY", "friday"}, **mode)
    result = run_task(sensor, now="2027-01-02T12:00")
    assert result.result == date(2027, 1, 4) and result.waited == pytest.approx(36 * 3600, abs=5)


@all_modes
def test_a_poke_may_build_on_a_built_in_condition(mode):
    class Both(DateTimeSensor):
        def poke(self, context):
            return super().poke(context) and context["conf"]["ready"]

    sensor = Both(task_id="t", target_time="2020-01-01", timeout=100, **mode)
    assert [run_task(sensor, conf={"ready": ready}).state for ready in (True, False)] == ["success", "failed"]


class Sleeps(BaseTrigger):
    def __init__(self, seconds, payload):
        self.seconds, self.payload = seconds, payload

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


class Silent(BaseTrigger):
    async def run(self):
        return
        yield


class Returns(BaseTrigger):
    async def run(self):
        return TriggerEvent(1)


class ForgetsToAwait(PollingTrigger):
    async def check(self):
        future = asyncio.get_running_loop().create_future()
        future.set_result(False)
        return future


def test_a_trigger_is_tested_with_no_real_waiting():
    result = run_trigger(Sleeps(86400, {date(2027, 1, 1)}))
    assert result.result == {date(2027, 1, 1)} and result.waited == pytest.approx(86400, abs=5)


def test_running_past_a_deferrals_timeout_is_retried():
    result = run_trigger(Sleeps(100, None), timeout=10)
    assert result.retryable and "timeout of 10 s" in result.error


@pytest.mark.parametrize("timeout", [NEAR_SECONDS - 1, NEAR_SECONDS + 1, 3 * NEAR_SECONDS, 7 * 86400 + 17])
def test_a_deadline_ends_its_wait_on_time_however_far_off_it_is(timeout):
    result = run_trigger(Sleeps(timeout + 60, None), timeout=timeout)
    assert result.retryable and result.waited == pytest.approx(timeout, abs=5)


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        (Silent(), "Silent.run ended without an event"),
        (Returns(), "Returns.run returned its event instead of yielding it"),
        (ForgetsToAwait(), "await it"),
        (Sleeps(1, object()), "Sleeps: the argument ['payload'] is of type object"),
    ],
)
def test_a_wrongly_written_trigger_fails_its_task_and_says_how(trigger, words):
    result = run_trigger(trigger)
    assert result.state == "failed" and words in result.error
