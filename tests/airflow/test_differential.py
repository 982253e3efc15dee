"""One set of DAGs on a real Airflow, first under its own triggerer and then under ours. The results must be equal."""

import json

import pytest

from tests.rig import until
from tests.rig.airflow import PATIENCE

EXAMPLES = ["example_sensors", "example_time_delta_sensor_async"]
# Stock loses a task that it wakes too soon, so no triggerer starts until the scheduler has seen the workers exit.
SETTLED = """
select not exists (select from task_instance where run_id = $1 and dag_id = any($2) and coalesce(state, '') not in
    ('deferred', 'success', 'failed', 'skipped') and task_id <> 'finish')
  and (select max(latest_heartbeat) from job where job_type = 'SchedulerJob')
    > (select max(created_date) from trigger) + interval '7 s'
"""
TASKS = """
select dag_id || '.' || task_id, state, try_number,
  (select json_object_agg(key, {value} order by key) from xcom
   where (xcom.dag_id, xcom.run_id, xcom.task_id) = (task.dag_id, task.run_id, task.task_id))
from task_instance task where run_id = $1 and dag_id = any($2)
"""


async def observe(airflow, outside, who, dag_ids, at_once=()):
    """Run the DAGs under one triggerer, and give all that a user could see of the result."""
    database = airflow.database
    for dag_id in dag_ids:
        await airflow.start_run(dag_id, who)
    await until(lambda: database.fetchval(SETTLED, who, dag_ids), PATIENCE, 0.5)
    if airflow.major == 3:
        await airflow.start_watchers()
        late = "update deadline set deadline_time = now() from dag_run run where run.id = dagrun_id and run.run_id = $1"
        await database.execute(late, who)
    triggerer = await getattr(airflow, who)()
    for dag_id in at_once:  # One of them waits for ten seconds past the end of its interval.
        await database.execute("update dag_run set data_interval_end = now() + '20 s' where dag_id = $1", dag_id)
        await airflow.start_run(dag_id, who)
    await until(lambda: any(mark["name"] == "marked" for mark in airflow.marks("started")), PATIENCE)
    await database.execute("update task_instance set state = 'failed' where task_id = 'marked' and run_id = $1", who)
    await until(lambda: outside.counts["HEAD"] and outside.counts["GET"], PATIENCE)
    outside.put("lake", "in/a.csv")
    airflow.open("ready")
    seen = {}
    if airflow.major == 3:
        await airflow.until_marked("subscribed", 2)
        airflow.open("stream")
        await until(lambda: database.fetchval("select count(*) >= 7 from asset_event"), PATIENCE)
        await until(lambda: database.fetchval("select count(*) from callback where output = 'told'"), PATIENCE)
    running = "select count(*) = 0 from dag_run where run_id = $1 and state in ('queued', 'running')"
    await until(lambda: database.fetchval(running, who), PATIENCE, 0.5)
    await until(lambda: any(mark["name"] == "marked" for mark in airflow.marks("cleanup")), PATIENCE)
    if who == "ours":
        for words in ("the password is ***", "printed ***", "from the trigger"):
            await until(lambda words=words: words in airflow.trigger_logs(), PATIENCE, 0.5)
        assert await triggerer.stop() == 0
    else:  # Stock takes ten seconds to stop.
        triggerer.kill()
        await database.execute("update job set end_date = now() where id = $1", triggerer.job)

    query = TASKS.format(value="value" if airflow.major == 3 else "convert_from(value, 'UTF8')::json")
    for name, state, tries, xcoms in await database.fetch(query, who, [*dag_ids, *at_once]):
        seen[name] = state, tries, json.loads(xcoms or "{}")
    for what in ("on_kill", "acknowledged", "stream"):
        seen[what] = [mark["name"] for mark in airflow.marks(what)]
    if airflow.major == 3:
        events = "select name, e.extra from asset_event e join asset on asset.id = asset_id order by 1, e.id"
        seen["asset events"] = [(name, json.loads(extra)) for name, extra in await database.fetch(events)]
        seen["callbacks"] = [row[0] for row in await database.fetch("select state from callback where output = 'told'")]
        await database.execute(
            "update callback set output = null; delete from asset_event; delete from asset_watcher;"
            "delete from trigger where id in (select id from watched)"
        )
    assert not await database.fetchval("select count(*) from log where event = 'state mismatch'")

    outside.delete("lake", "in/a.csv")
    outside.counts.clear()
    (airflow.home / "marks").write_text("")
    for gate in ("ready", "stream"):
        (airflow.home / gate).unlink(missing_ok=True)
    return seen


async def test_the_common_cases_end_as_under_stock(airflow, outside):
    await airflow.start_scheduler()
    stock = await observe(airflow, outside, "stock", ["common"])
    ours = await observe(airflow, outside, "ours", ["common"])

    assert ours == stock
    failed = {name for name, seen in ours.items() if seen[:1] == ("failed",)}
    assert failed == {"common.error", "common.marked", *["common.ends_badly"] * (airflow.major == 2)}
    assert ours["on_kill"] == ["marked"] * (airflow.major == 3)
    assert "example.invalid" in ours["common.secrets"][2]["return_value"]
    assert "swordfish99" not in airflow.trigger_logs() + airflow.processes[-1].log


@pytest.mark.slow
async def test_the_rare_cases_and_airflows_examples_end_as_under_stock(airflow, outside):
    await airflow.start_scheduler()
    stock = await observe(airflow, outside, "stock", ["common", "rare"], EXAMPLES)
    ours = await observe(airflow, outside, "ours", ["common", "rare"], EXAMPLES)

    assert ours == stock
    assert "the user of sensors/s3.py" in ours["rare.namesakes"][2]["return_value"]
    assert ours["acknowledged"] == ["acknowledge"]
