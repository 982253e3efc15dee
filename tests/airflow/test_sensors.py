"""Unchanged sensors on a real Airflow, with conversion on and off. The outcomes must be equal."""

import json

import pytest

from tests.rig import until
from tests.rig.airflow import PATIENCE
from tests.rig.airflow_sensors import AirflowWithSensors

ON = {
    "TRIGGERER_DEFER_SENSORS": "other, *_on",
    "TRIGGERER_DEFER_SENSORS_EXCEPT": "*.left_out",
    "TRIGGERER_DEFER_SENSORS_ANYWAY": "*.short_*",
}
either_triggerer = pytest.mark.parametrize("who", ["ours", pytest.param("stock", marks=pytest.mark.slow)])


@pytest.fixture
async def airflow(major, postgres, tmp_path):
    async with AirflowWithSensors(major, postgres, tmp_path) as made:
        made.configure(CORE__PARALLELISM=8)
        yield made
        for process in made.processes:
            print(f"--- {process.log_path.name}\n{process.log[-3000:]}")


async def compare(airflow, who, dag):
    """The outcomes, where each sensor's checks ran, and why each went back to a worker."""
    await airflow.triggerer(who)
    await airflow.start_scheduler(**ON)
    for switch in ("on", "off"):
        await airflow.start_run(f"{dag}_{switch}", who)
    await airflow.until_runs_end()
    (on, progress), (off, untouched) = [await airflow.outcomes(f"{dag}_{switch}", who) for switch in ("on", "off")]
    assert on == off
    assert not untouched and all("t" not in airflow.sides(f"{dag}_off", who, name) for name in off)
    sides = {name: airflow.sides(f"{dag}_on", who, name) for name in on}
    return on, sides, {name: each["went_back"] for name, each in progress.items() if "went_back" in each}


async def worker_starts(airflow, dag_id, task_id):
    query = "select count(*) from log where (event, dag_id, task_id) = ('running', $1, $2)"
    return await airflow.database.fetchval(query, dag_id, task_id)


@either_triggerer
async def test_common_sensors_end_as_they_did(airflow, who):
    seen, sides, went_back = await compare(airflow, who, "common")

    assert seen["templates"]["xcoms"]["return_value"].endswith(" blue example.invalid")
    assert seen["state"]["xcoms"]["return_value"] == ["poke"] * 3
    assert seen["secret"]["callbacks"] == ["NoneType"]
    assert seen["short_timeout"] == {"state": "failed", "tries": 1, "xcoms": {}, "callbacks": ["AirflowSensorTimeout"]}
    assert sides.pop("short_timeout").replace("t", "") == "ww"
    assert sides == {"templates": "wtt", "secret": "wtt", "state": "wttt", "only_on_a_worker": "wttw"}
    assert went_back == {"only_on_a_worker": "in the triggerer it raised OSError: no route"}
    assert await worker_starts(airflow, "common_on", "templates") == 1
    logs = airflow.trigger_logs()
    assert "printed *** on the triggerer" in logs and "logged *** on the triggerer" in logs
    assert "swordfish99" not in logs


@pytest.mark.slow
@either_triggerer
async def test_providers_sensors_end_as_they_did(airflow, outside, who):
    airflow.open("ready")
    seen, sides, went_back = await compare(airflow, who, "providers")

    assert {each["state"] for each in seen.values()} == {"success"}
    assert (sides["s3"], sides["http"], went_back) == ("wtt", "wtt", {})
    assert sides["external"].count("w") == 1


@pytest.mark.slow
@either_triggerer
async def test_rare_sensors_end_as_they_did(airflow, who):
    seen, sides, went_back = await compare(airflow, who, "rare")

    assert {each["state"] for each in seen.values()} == {"success"}
    deferred = "reschedule push mapped[0] mapped[1] to_map decorated in_an_argument outlet".split()
    assert {name: sides[name] for name in deferred} == dict.fromkeys(deferred, "wtt")
    stayed = "own_pod left_out own_execute in_a_global unstorable differs".split()
    assert {name: sides[name] for name in stayed} == dict.fromkeys(stayed, "www")
    unanswered = {"pull": "does not answer"} if (who, airflow.major) == ("stock", 3) else {}
    causes = {"in_a_global": "SEEN", "unstorable": "self.counter", "differs": "arguments", "crash": "crashed"}
    causes |= {"rescheduled_back": "OSError", **unanswered}
    assert went_back.keys() == causes.keys() and all(causes[name] in went_back[name] for name in causes), went_back
    events = await airflow.database.fetch(f"select extra from {'asset' if airflow.major == 3 else 'dataset'}_event")
    assert [json.loads(row[0]) for row in events] == [{"rows": 3}] * 2


@pytest.mark.slow
@either_triggerer
async def test_errors_and_timeouts_end_as_they_did_with_every_flag(airflow, who):
    seen, sides, _ = await compare(airflow, who, "verdicts")

    assert {each["state"] for each in seen.values()} == {"success", "failed", "skipped"}
    assert seen["error_plain"]["tries"] == 2 and sides["error_plain"] == "wttw" * 2
    assert all(each.endswith("w") for name, each in sides.items() if seen[name]["state"] != "success")


async def start_gated(airflow, who, **variables):
    """Returns the triggerer once it has checked both sensors twice."""
    triggerer = await airflow.triggerer(who)
    await airflow.start_scheduler(**ON, **variables)
    await airflow.start_run("gated_on", who)
    await until(lambda: all("tt" in airflow.sides("gated_on", who, name) for name in GATED), PATIENCE, 0.5)
    return triggerer


async def finish_gated(airflow, who):
    airflow.open("gate")
    await airflow.until_runs_end()
    seen, progress = await airflow.outcomes("gated_on", who)
    assert [(seen[name]["state"], seen[name]["tries"]) for name in GATED] == [("success", 1)] * 2
    assert seen["rescheduling"]["xcoms"]["return_value"] == 1
    return seen["poking"]["xcoms"]["return_value"], progress


GATED = ("poking", "rescheduling")


@pytest.mark.slow
@either_triggerer
async def test_unsetting_the_setting_fails_no_waiting_task(airflow, who):
    await start_gated(airflow, who, TRIGGERER_WORKER_CHECK_INTERVAL="20")
    await until(lambda: airflow.count("deferred"), PATIENCE)
    await airflow.scheduler.stop()
    airflow.scheduler = airflow.spawn("airflow", "scheduler", "--skip-serve-logs")
    await until(lambda: all(airflow.sides("gated_on", who, name).endswith("www") for name in GATED), PATIENCE, 0.5)

    checks, progress = await finish_gated(airflow, who)
    assert checks == len(airflow.sides("gated_on", who, "poking"))
    assert all("no longer selects" in each["went_back"] for each in progress.values())


@pytest.mark.slow
@either_triggerer
async def test_with_every_triggerer_killed_workers_take_the_waits_back(airflow, who):
    (await start_gated(airflow, who, TRIGGERER_WORKER_CHECK_INTERVAL="20")).kill()
    await until(lambda: all(airflow.sides("gated_on", who, name).endswith("www") for name in GATED), PATIENCE, 0.5)

    checks, progress = await finish_gated(airflow, who)
    assert len(airflow.sides("gated_on", who, "poking")) - checks in (0, 1)  # The kill may have cut one short.
    assert all("no triggerer" in each["went_back"] for each in progress.values())
