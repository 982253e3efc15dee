"""ExternalTaskSensor: which run it looks at, and what that run's states do to it."""

from datetime import datetime, timedelta

import pytest

from sensors import ExternalTaskSensor
from sensors.external_task import earlier
from tests.rig import MODES
from triggerer import DAG, UsageError

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


async def test_the_upstreams_end_applies_at_once_in_all_modes(service):
    service.write(f"""
        from datetime import timedelta
        from sensors import ExternalTaskSensor

        @task.sensor(poke_interval=0.1, deferrable=True)
        def gate():
            return flag("go")
        @task
        def ends(how):
            if how:
                raise dict(fail=FailTask, skip=SkipTask)[how]()

        with DAG("up", timezone="Europe/Berlin"):
            gate() >> [ends.override(task_id=how or "fine")(how) for how in ("", "fail", "skip")]

        STATES = dict(failed_states=["FAILED"], skipped_states="skipped")
        CASES = dict(
            fine=dict(external_task_id="fine", **STATES),
            fail=dict(external_task_ids=["fine", "fail"], **STATES),
            soft=dict(external_task_id="fail", soft_fail=True, **STATES),
            skip=dict(external_task_id="skip", **STATES),
            run=dict(allowed_states=["success", "failed"]),
        )
        DEFAULTS = dict(external_dag_id="up", execution_delta=timedelta(days=1))
        with DAG("down", schedule="0 6 * * *", timezone="Europe/Berlin", end_date="2020-01-01",
                 default_args=DEFAULTS) as down:
            for mode, settings in {MODES!r}.items():
                for name, case in CASES.items():
                    # Only an announcement can wake the other two modes in time.
                    interval = 0.5 if mode == "reschedule" else 3600
                    ExternalTaskSensor(task_id=f"{{name}} {{mode}}", poke_interval=interval, **case, **settings)
            pulls = task(lambda ti: ti.xcom_pull("fine poke", "external_run_ids"), task_id="pulls")()
            down.task_dict["fine poke"] >> pulls

        with DAG("wrong", default_args=dict(timeout=0)):
            ExternalTaskSensor(task_id="dag", external_dag_id="upp", check_existence=True)
            ExternalTaskSensor(task_id="task", external_dag_id="up", external_task_id="nil", check_existence=True)
            ExternalTaskSensor(task_id="date", external_dag_id="up", external_task_id="fine", check_existence=True,
                               execution_date_fn=lambda date, conf: ["2026-03-28T06:00+01:00", conf["other"]])
    """)
    await service.serve()
    # The clocks change in between, so these are 23 hours apart.
    await service.client.start("up", run_id="yesterday", logical_date="2026-03-28T06:00")
    run = await service.client.start("down", logical_date="2026-03-29T06:00")
    await service.reach("deferred", 6)
    service.raise_flag("go")
    result = await service.client.wait(run, timeout=60)
    for mode in MODES:
        states = [result.task(f"{name} {mode}").state for name in ("fine", "fail", "soft", "skip", "run")]
        assert states == ["success", "failed", "skipped", "skipped", "success"]
        assert result.task(f"fine {mode}").result == result.task(f"run {mode}").result == ["yesterday"]
        assert "up.fail of 2026-03-28T05:00:00+00:00 is in the state failed" in result.task(f"fail {mode}").error
    assert result.task("pulls").result == ["yesterday"]

    errors = {task.task_id: task.error for task in (await service.run("wrong", {"other": "2026-01-01"})).tasks}
    assert errors["dag"].endswith("there is no DAG 'upp'") and errors["task"].endswith("up has no task 'nil'")
    assert "timeout" not in errors["dag"] + errors["task"]
    assert "1 of 2 are ready; up has no run with the logical date 2026-01-01" in errors["date"]


@pytest.mark.parametrize(
    ("schedule", "fired", "delta", "expected"),
    [
        ("0 6 * * *", "2027-10-31T06:00+01:00", DAY, "2027-10-30T06:00+02:00"),
        (None, "2027-03-28T06:00+02:00", 5 * HOUR, "2027-03-28T01:00+01:00"),
        ("30 2 * * *", "2027-03-28T03:00+02:00", DAY, "2027-03-27T02:30+01:00"),
        ("30 2 * * *", "2027-03-29T02:30+02:00", DAY, "2027-03-28T03:00+02:00"),
        ("30 2 * * *", "2027-11-01T02:30+01:00", DAY, "2027-10-31T02:30+02:00"),
        ("@hourly", "2027-03-28T03:00+02:00", HOUR, "2027-03-28T01:00+01:00"),
        ("@hourly", "2027-10-31T03:00+01:00", HOUR, "2027-10-31T02:00+01:00"),
        (DAY, "2027-03-28T06:00+02:00", DAY, "2027-03-27T05:00+01:00"),
    ],
)
def test_a_delta_lands_on_a_firing_of_the_same_schedule_across_a_clock_change(schedule, fired, delta, expected):
    dag = DAG("d", schedule=schedule, timezone="Europe/Berlin")
    assert earlier(datetime.fromisoformat(fired), delta, dag) == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"external_task_id": "a", "external_task_ids": ["b"]}, "not both"),
        ({"execution_delta": DAY, "execution_date_fn": str}, "not both"),
        ({"execution_delta": 1}, "must be a timedelta"),
        ({"failed_states": ["success"]}, "in both allowed_states and failed_states"),
        ({"external_task_id": "a", "allowed_states": ["sucess"]}, "did you mean 'success'"),
        ({"skipped_states": ["skipped"]}, "for a whole run"),
        ({"external_task_group_id": "g"}, "no parameter 'external_task_group_id'"),
    ],
)
def test_wrong_arguments_are_refused_when_the_dag_is_read(settings, words):
    with pytest.raises(UsageError, match=words):
        ExternalTaskSensor(task_id="t", external_dag_id="up", **settings)
