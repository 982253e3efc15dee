"""Unchanged sensors on a real Airflow, with conversion on and off. The outcomes must be equal."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from tests.airflow.sensors.expected import assert_common, either_triggerer
from tests.rig.airflow import FILES
from tests.rig.airflow_sensors import ON


async def test_common_sensors_end_as_they_did(airflow):
    await airflow.triggerer("ours")
    await airflow.start_scheduler(**ON)
    for switch in ("on", "off"):
        await airflow.start_run(f"common_{switch}", "ours")
    await airflow.until_runs_end()

    on, off = [await airflow.observe(f"common_{switch}", "ours") for switch in ("on", "off")]
    assert on.seen == off.seen
    assert_common(on)
    ends = "select duration, end_date - start_date from task_instance where state = 'success'"
    for duration, span in await airflow.database.fetch(ends):
        assert duration == pytest.approx(span.total_seconds(), abs=1)
    assert not await airflow.database.fetch(f"table {'callback' if airflow.major == 3 else 'callback_request'}")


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
    reasons = {name: each["reason"] for name, each in sensors.items() if each["selected"] and each["reason"]}
    assert {name: reason for name, reason in reasons.items() if not name.startswith("deferring")} == {
        "rare_on.own_pod": "it has its own executor_config",
        "rare_on.own_execute": "it has its own execute",
        "rare_on.under_a_minute": "its timeout is under a minute",
        "rare_on.left_out": "TRIGGERER_DEFER_SENSORS_EXCEPT names it",
        "providers_on.file": "it looks at a worker's own disk",
    }
    _, text, _ = await airflow.command("triggerer", "airflow", "report")
    (airflow.home / "report.txt").write_text(text)
    assert "rare_on.crash, 1 of 1 time: no route" in text and text.endswith("TRIGGERER_DEFER_SENSORS=common_off\n")
    _, text, errors = await airflow.command("triggerer", "airflow", "why", "rare_on", "crash", "--run-id", "ours")
    assert "to a worker: no route" in text, errors


@pytest.mark.slow
async def test_why_shows_a_converted_sensors_own_timeout(airflow):
    await airflow.start_scheduler(**ON)
    await airflow.start_run("gated_on", "ours")
    await airflow.until_count("deferred", 2)
    _, progress = await airflow.outcomes("gated_on", "ours")
    _, text, errors = await airflow.command("triggerer", "airflow", "why", "gated_on")
    for name in ("poking", "rescheduling"):
        assert f"times out   {datetime.fromtimestamp(round(progress[name]['started'] + 3000), UTC)}" in text, errors


@pytest.mark.slow
@either_triggerer
async def test_listeners_hear_each_ending_once(airflow, who):
    plugins = shutil.copytree(airflow.variables["AIRFLOW__CORE__PLUGINS_FOLDER"], airflow.home / "plugins")
    shutil.copy(FILES / "sensor_cases/listener.py", plugins)
    airflow.configure(CORE__PLUGINS_FOLDER=plugins)
    await airflow.triggerer(who)
    await airflow.start_scheduler(**ON)
    for switch in ("on", "off"):
        await airflow.start_run(f"common_{switch}", who)
    await airflow.until_runs_end()
    await airflow.until_marked("heard", 8)

    assert airflow.sides("common_on", who, "templates") == "wtt"
    passing = ("templates", "secret", "only_on_a_worker", "state")
    expected = [f"common_{switch}.{name}" for switch in ("on", "off") for name in passing]
    assert sorted(mark["name"] for mark in airflow.marks("heard")) == sorted(expected)


@pytest.mark.slow
@either_triggerer
async def test_edits_reach_waiting_sensors_and_a_rare_check_on_a_worker_ends_a_blind_wait(airflow, who):
    dags = await airflow.use_case("edited")
    await airflow.triggerer(who)
    await airflow.start_scheduler(**ON, TRIGGERER_WORKER_CHECK_INTERVAL="60")
    await airflow.trigger("edited_on", who)
    await airflow.until_checked("edited_on", who, ("file", "helper", "data", "blind"), "tt")
    for done, (name, file) in enumerate({"file": "edited.py", "helper": "helper.py", "data": "data.txt"}.items(), 1):
        (dags / file).write_text((dags / file).read_text().replace("closed", "open"))
        await airflow.until_count("success", done)
        assert airflow.sides("edited_on", who, name).endswith("tt")
    airflow.open("gate")
    await airflow.until_runs_end()

    seen, progress = await airflow.outcomes("edited_on", who)
    assert {each["xcoms"]["return_value"] for each in seen.values()} == {"blue"}  # Read as the file is imported.
    assert airflow.sides("edited_on", who, "blind").endswith("tw")
    assert not any("went_back" in each for each in progress.values())


@pytest.mark.slow
@pytest.mark.parametrize("major", [3])
@either_triggerer
async def test_each_run_is_checked_with_its_own_version_of_the_bundle(airflow, who):
    for version in ("one", "two"):
        folder = shutil.copytree(FILES / "sensor_cases/versioned", airflow.home / "versions" / version)
        (folder / "release.py").write_text(f"NAME = {version!r}")
    airflow.variables["PYTHONPATH"] = str(FILES / "sensor_cases")
    bundles = [{"name": "versioned", "classpath": "bundle.Folders", "kwargs": {}}]
    airflow.configure(DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST=json.dumps(bundles))
    await airflow.start_scheduler(**ON)
    for day, version in enumerate(("one", "two"), 1):
        (airflow.home / "versions/latest").write_text(version)
        await airflow.run_airflow("dags", "reserialize")
        await airflow.trigger("versioned_on", f"run_{version}", day)
        await airflow.until_count("deferred", day)
    await airflow.triggerer(who)  # Only now, so that it never saw the first version as the latest.
    await airflow.until_runs_end()

    for version in ("one", "two"):
        seen, _ = await airflow.outcomes("versioned_on", f"run_{version}")
        assert seen["waits"]["xcoms"] == {"return_value": version}
