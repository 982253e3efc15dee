"""Unchanged sensors on a real Airflow, with conversion on and off. The outcomes must be equal."""

import json
import shutil

import pytest

from tests.rig import until
from tests.rig.airflow import PATIENCE
from tests.rig.airflow_sensors import AirflowWithSensors

ON = {
    "TRIGGERER_DEFER_SENSORS": "other, *_on",
    "TRIGGERER_DEFER_SENSORS_EXCEPT": "*.left_out",
    "TRIGGERER_DEFER_SENSORS_ANYWAY": "*.short_*",
}
GATED = ("poking", "rescheduling")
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
    logs = "".join(path.read_text() for path in airflow.home.glob("logs/**/*.trigger.*.log"))
    assert "printed *** on the triggerer" in logs and "logged *** on the triggerer" in logs
    assert "swordfish99" not in logs


@pytest.mark.slow
async def test_report_and_why_say_what_would_defer_and_what_went_back(airflow):
    await airflow.database.execute(
        """
        update task_instance set state = 'success', duration = 7200, end_date = now() - case run_id
          when 'ours' then interval '1 day' else '31 days' end where task_id in ('templates', 'own_pod', 'crash');
        update task_instance set duration = 36000 where (dag_id, task_id) = ('common_off', 'templates');
        insert into log (dttm, event, dag_id, task_id) select now(), event, 'common_off', 'templates'
          from unnest('{running,running,success}'::text[]) event
        """
    )
    progress = json.dumps(json.dumps({"started": 0, "arguments": "", "went_back": "no route"}))
    await airflow.database.execute(
        """insert into xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, timestamp, value)
        select id, dag_id, run_id, 'crash', -1, 'triggerer_wait', now(), $1 from dag_run
        where (dag_id, run_id) = ('rare_on', 'ours')""",
        progress if airflow.major == 3 else progress.encode(),
    )

    code, text, errors = await airflow.command("triggerer", "airflow", "report", "--json", **ON)
    assert code == 0, errors
    sensors = {f"{each['dag_id']}.{each['task_id']}": each for each in json.loads(text)["sensors"]}
    first = next(iter(sensors.values()))
    assert (first["task_id"], first["slot_hours"], first["worker_starts"]) == ("templates", 10, 2)
    assert first["would_defer"] and not first["selected"] and sensors["rare_on.mapped"]["would_defer"]
    assert (sensors["rare_on.crash"]["went_back"], sensors["rare_on.crash"]["slot_hours"]) == ({"no route": 1}, 0)
    assert {name: each["reason"] for name, each in sensors.items() if each["selected"] and each["reason"]} == {
        "rare_on.own_pod": "it has its own executor_config",
        "rare_on.own_execute": "it has its own execute",
        "rare_on.left_out": "TRIGGERER_DEFER_SENSORS_EXCEPT names it",
        "providers_on.file": "it looks at a worker's own disk",
    }
    _, text, _ = await airflow.command("triggerer", "airflow", "report")
    (airflow.home / "report.txt").write_text(text)
    assert "rare_on.crash, 1 of 1 time: no route" in text and text.endswith("TRIGGERER_DEFER_SENSORS=common_off\n")
    _, text, errors = await airflow.command("triggerer", "airflow", "why", "rare_on", "crash", "--run-id", "ours")
    assert "to a worker: no route" in text, errors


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
    deferred = ["reschedule", "push", "mapped[0]", "mapped[1]", "to_map", "decorated", "in_an_argument", "outlet"]
    assert {name: sides[name] for name in deferred} == dict.fromkeys(deferred, "wtt")
    stayed = ["own_pod", "left_out", "own_execute", "in_a_global", "unstorable", "differs"]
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


@pytest.mark.slow
@pytest.mark.parametrize("major", [3])
async def test_edits_reach_waiting_sensors_and_a_rare_check_on_a_worker_ends_a_blind_wait(airflow):
    dags = shutil.copytree(airflow.variables["AIRFLOW__CORE__DAGS_FOLDER"], airflow.home / "dags")
    airflow.configure(CORE__DAGS_FOLDER=dags)
    await start_gated(airflow, "ours", TRIGGERER_WORKER_CHECK_INTERVAL="40")
    file, condition = dags / "unchanged.py", 'SIDE == ("worker" if self.mode == "poke" else "triggerer")'
    file.write_text(file.read_text().replace('os.access(HOME / "gate", os.F_OK)', condition))
    await airflow.until_runs_end()

    assert await airflow.count("success") == 2
    assert [airflow.sides("gated_on", "ours", name)[-2:] for name in GATED] == ["tw", "tt"]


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


@pytest.mark.slow
@pytest.mark.parametrize("major", [3])
async def test_a_thousand_waits_outlive_a_killed_triggerer_and_end_with_no_worker(airflow):
    await airflow.start_scheduler(**ON)
    await airflow.start_run("many_on", "ours")
    await until(lambda: airflow.count("deferred"), PATIENCE, 0.5)
    for process in airflow.processes:  # From here on there is no worker, and no scheduler to mind the copies.
        process.kill()
    await airflow.multiply("many_on", "ours", 999)
    first = await airflow.triggerer("ours")
    await airflow.until_marked("check", 1001)
    first.kill()
    await airflow.triggerer("ours")
    airflow.open("gate")
    await airflow.until_none_deferred(0.5)

    seen, _ = await airflow.outcomes("many_on", "ours")
    assert [(each["state"], each["tries"]) for each in seen.values()] == [("success", 1)] * 1000
    assert sum(each["xcoms"]["return_value"] >= 3 for each in seen.values()) > 900  # Its state came along.
