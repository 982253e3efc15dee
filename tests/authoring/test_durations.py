"""A duration that is added to a run's date gives one moment, wherever it is added."""

from datetime import UTC, datetime, timedelta

import pytest

from sensors import DateTimeSensor, TimeDeltaSensor
from sensors.external_task import earlier
from triggerer import DAG, task
from triggerer.testing import run_task

HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    ("schedule", "fired", "delta", "expected"),
    [
        ("0 6 * * *", "2027-03-27T06:00+01:00", 24 * HOUR, "2027-03-28T06:00+02:00"),
        ("@daily", "2027-10-31T00:00+02:00", 9 * HOUR, "2027-10-31T09:00+01:00"),
        ("0 */6 * * *", "2027-03-28T06:00+02:00", -6 * HOUR, "2027-03-28T00:00+01:00"),
        (None, "2027-03-27T06:00+01:00", 24 * HOUR, "2027-03-28T06:00+02:00"),
        (None, "2027-10-31T02:10+01:00", HOUR / 6, "2027-10-31T02:20+01:00"),
        ("@hourly", "2027-10-31T02:00+02:00", HOUR, "2027-10-31T02:00+01:00"),
        ("@hourly", "2027-03-28T03:00+02:00", -HOUR, "2027-03-28T01:00+01:00"),
        ("*/30 1-5 * * *", "2027-10-31T03:00+01:00", -HOUR / 2, "2027-10-31T02:30+01:00"),
        (24 * HOUR, "2027-03-27T06:00+01:00", 24 * HOUR, "2027-03-28T07:00+02:00"),
    ],
)
def test_templates_functions_and_sensors_count_as_the_schedule_does(schedule, fired, delta, expected):
    with DAG("d", schedule=schedule, timezone="Europe/Berlin") as dag:
        template = f"{{{{ logical_date + macros.timedelta(seconds={delta.total_seconds()}) }}}}"
        DateTimeSensor(task_id="template", target_time=template)
        TimeDeltaSensor(task_id="sensor", delta=delta)
        task(lambda logical_date: (logical_date + delta).astimezone(UTC), task_id="function")()
    found = {each.task_id: run_task(each, logical_date=fired, now="2028-01-01").result for each in dag.tasks}
    found["execution_delta"] = earlier(datetime.fromisoformat(fired), -delta, dag)
    assert found == dict.fromkeys(found, datetime.fromisoformat(expected))


def test_the_two_runs_of_a_repeated_hour_have_different_names():
    with DAG("d", schedule="@hourly", timezone="America/Chicago"):
        names = task(lambda text: text, task_id="names")("{{ ts_nodash }} {{ logical_date | ts_nodash }}")
    first, second = (run_task(names, logical_date=f"2026-11-01T0{hour}:00Z").result.split() for hour in (6, 7))
    assert (first, second) == (["20261101T010000"] * 2, ["20261101T010000-0600"] * 2)


def test_a_far_moment_is_waited_for_unless_a_timeout_says_otherwise():
    with DAG("d", default_args={"deferrable": True}):
        far = [DateTimeSensor(task_id="at", target_time="2027-01-31"), TimeDeltaSensor(task_id="in", delta=720 * HOUR)]
        bounded = DateTimeSensor(task_id="bounded", target_time="2027-01-31", timeout=60)
    assert [run_task(each, logical_date="2027-01-01", now="2027-01-01").state for each in far] == ["success"] * 2
    assert run_task(bounded, now="2027-01-01").state == "failed"
