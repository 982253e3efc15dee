"""The "later" scene of the sensors whose moment a real clock does not bring in a test's time."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import pytest

from sensors import DayOfWeekSensor, TimeSensor
from tests.rig import MODES
from triggerer import DAG, BaseSensorOperator, NotYet
from triggerer.testing import run_task
from triggers import DateTimeTrigger, TimeDeltaTrigger

pytestmark = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
NOW = "2027-01-02T03:00Z"  # A Saturday.


@pytest.mark.parametrize(
    ("target", "utc_hour"),
    [("9:00", 8), ("09:00Z", 9), ("09:00+03:00", 6), (time(9, tzinfo=ZoneInfo("Asia/Dubai")), 5)],
)
def test_a_time_of_day_is_not_yet_and_then_comes_in_its_own_zone_or_else_the_dags(mode, target, utc_hour):
    with DAG("d", timezone="Europe/Berlin"):
        early = TimeSensor(task_id="early", target_time=target, timeout=60, **mode)
        patient = TimeSensor(task_id="patient", target_time=target, **mode)
    assert "it is not yet" in run_task(early, now=NOW).error
    assert run_task(patient, now=NOW).result == datetime(2027, 1, 2, utc_hour, tzinfo=UTC)


def test_a_weekday_is_not_yet_and_then_comes(mode):
    with DAG("d"):
        early = DayOfWeekSensor(task_id="early", week_day="Monday", timeout=60, **mode)
        patient = DayOfWeekSensor(task_id="patient", week_day="Monday", **mode)
    assert "2027-01-02 is a Saturday" in run_task(early, now=NOW).error
    assert run_task(patient, now=NOW).result == date(2027, 1, 4)


class Closed(DateTimeTrigger):
    async def check(self):
        return await super().check() and NotYet("the market is closed")


class ClosedSoon(Closed, TimeDeltaTrigger):
    pass


def test_a_subclass_of_a_time_trigger_never_loses_its_own_check(mode):
    def error_of(trigger):
        class Waits(BaseSensorOperator):
            def build_trigger(self, context):
                return trigger

        return run_task(Waits(task_id="waits", timeout=60, **mode), now=NOW).error

    assert "the market is closed" in error_of(Closed("2027-01-01"))
    assert "subclass DateTimeTrigger instead" in error_of(ClosedSoon(0))
