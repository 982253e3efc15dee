"""A node on Airflow's database, with tasks that are written as already deferred. No scheduler runs."""

import asyncio
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from cryptography.fernet import Fernet

from tests.rig import until
from tests.rig.airflow import PATIENCE
from tests.rig.processes import of_living

slow = pytest.mark.slow
only_3 = pytest.mark.parametrize("major", [3], ids=["airflow3"])
SCHEDULER = "insert into job (job_type, state, latest_heartbeat) values ('SchedulerJob', 'running', now()) returning id"
STOCK = SCHEDULER.replace("SchedulerJob", "TriggererJob").replace("now()", "now() + '1h'")
CALLBACK = """
with made as (
  insert into trigger (classpath, kwargs, created_date)
  values ('airflow.triggers.callback.CallbackTrigger', $1, now() - $2::text::interval) returning id
)
insert into callback
select copy.* from made, callback model, jsonb_populate_record(model,
  jsonb_build_object('id', gen_random_uuid(), 'state', 'queued', 'trigger_id', made.id)) as copy limit 1
"""
HEARD = """
update task_instance set last_heartbeat_at = created_date + $2::text::interval
from trigger where trigger.id = trigger_id and trigger_id = any($1)
"""
XCOM = """
insert into xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, timestamp)
select 0, dag_id, run_id, task_id, map_index, 'key', now() from task_instance where trigger_id = $1
"""


async def until_state(airflow, trigger_id, state):
    async def reached():
        return (task := (await airflow.seeded())[trigger_id])[0] == state and task

    return await until(reached, PATIENCE)


async def test_a_wake_waits_for_the_scheduler_and_a_lost_row_is_left_alone(airflow):
    database = airflow.database
    airflow.configure(SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD=PATIENCE)
    node = await airflow.ours("--wake-hold", 7)
    scheduler = await database.fetchval(SCHEDULER)
    soon = (datetime.now(UTC) + timedelta(seconds=60)).isoformat()
    [held, stolen] = await airflow.seed([{"act": "acknowledge"}] * 2, queued_by_job_id=scheduler, trigger_timeout=soon)
    [pushes] = await airflow.seed([{}], queued_by_job_id=scheduler)
    [free] = await airflow.seed([{"value": "no worker ran it"}])
    [moved, cancelled] = await airflow.seed([{"act": "never"}] * 2)
    await airflow.until_marked("started", 6)
    assert await until_state(airflow, free, "scheduled") == ("scheduled", "resume", {"event": "no worker ran it"})
    put_off = "select trigger_timeout > $2::timestamptz from task_instance where trigger_id = $1"
    await until(lambda: database.fetchval(put_off, held, datetime.fromisoformat(soon)), PATIENCE)
    assert (await airflow.seeded())[held][0] == "deferred" and not airflow.marks("acknowledged")

    stock = await database.fetchval(STOCK)
    await database.execute("update trigger set triggerer_id = $1 where id = any($2)", stock, [stolen, moved])
    await database.execute("update task_instance set state = 'failed' where trigger_id = $1", cancelled)
    if airflow.major == 3:  # The scheduler's lock comes before any repeated request can. An XCom's is no such request.
        await database.execute(HEARD, [held, stolen], "1 h")
        await database.execute("select from task_instance where trigger_id = any($1) for no key update", [held, stolen])
        await database.execute(HEARD, [pushes], "-5.999 s")
        await database.execute(XCOM, pushes)
    await database.execute("update job set latest_heartbeat = now() + '7 s' where id = $1", scheduler)
    await until_state(airflow, pushes, "scheduled")
    await until_state(airflow, held, "scheduled")
    await airflow.until_marked("cleanup", 2)
    await airflow.until_marked("acknowledged")
    assert await node.stop() == 0
    assert (await airflow.seeded())[stolen][0] == "deferred"
    assert await airflow.loads() == {stock: 2}
    assert [mark["name"] for mark in airflow.marks("acknowledged")] == [held]
    assert [mark["name"] for mark in airflow.marks("on_kill")] == [cancelled] * (airflow.major == 3)


@slow
async def test_a_bad_row_or_event_fails_only_its_own_task(airflow):
    await airflow.ours()
    [missing] = await airflow.seed([{}], "nowhere.Trigger")
    [unknown, nul, sound] = await airflow.seed([{"colour": 1}, {"act": "payload", "value": "nul"}, {"value": 1}])
    [unstorable, nan] = await airflow.seed([{"act": "payload", "value": "unstorable"}, {"value": float("nan")}])
    [nul_error] = await airflow.seed([{"act": "nul_error"}])
    past = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
    [late] = await airflow.seed([{"act": "never"}], trigger_timeout=past)
    await until(lambda: any(mark["name"] == late for mark in airflow.marks("started")), PATIENCE)
    await airflow.database.execute("update task_instance set state = 'scheduled' where trigger_id = $1", late)
    await airflow.until_none_deferred()
    await airflow.until_marked("cleanup")

    tasks = await airflow.seeded()
    assert tasks[sound] == ("scheduled", "resume", {"event": 1})
    assert tasks[missing][1] == "__fail__" and "ModuleNotFoundError" in str(tasks[missing])
    assert tasks[unknown][1] == "__fail__" and "colour" in str(tasks[unknown])
    assert tasks[nan][1] == tasks[nul_error][1] == "__fail__"
    assert tasks[nul][1] == tasks[unstorable][1] == ("__fail__" if airflow.major == 3 else "resume")
    assert not airflow.marks("on_kill")


@slow
async def test_an_event_that_comes_just_after_the_timeout_is_not_acknowledged(airflow):
    node = await airflow.ours()
    [late, timely] = await airflow.seed([{"act": "acknowledge", "gate": "go"}] * 2)
    await airflow.until_marked("started", 2)
    # The scheduler leaves the trigger's row, and it stays for up to a second.
    await airflow.database.execute("create rule keep as on delete to trigger do instead nothing")
    await airflow.database.execute(
        "update task_instance set state = 'scheduled', trigger_id = null where trigger_id = $1", late
    )
    airflow.open("go")
    await airflow.until_marked("acknowledged")
    assert await node.stop() == 0
    assert [mark["name"] for mark in airflow.marks("acknowledged")] == [timely]


@slow
async def test_a_node_with_another_fernet_key_fails_no_task(airflow):
    plain = {"value": 1} if airflow.major == 3 else {"__type": "dict", "__var": {"value": 1}}
    encrypted = Fernet(airflow.variables["AIRFLOW__CORE__FERNET_KEY"]).encrypt(json.dumps(plain).encode())
    [wait] = await airflow.seed([{}])
    await airflow.database.execute("update trigger set kwargs = $1", encrypted.decode())
    for key in (Fernet.generate_key().decode(), ""):
        node = await airflow.ours(AIRFLOW__CORE__FERNET_KEY=key)
        await until(lambda node=node: "does not open the stored triggers" in node.log, PATIENCE)
    await airflow.ours()
    assert await until_state(airflow, wait, "scheduled") == ("scheduled", "resume", {"event": 1})


@slow
@only_3
async def test_a_callback_that_stock_passes_over_runs_once_even_if_its_result_cannot_be_stored(airflow):
    database = airflow.database
    await database.execute(STOCK)
    for payload, age in (("none", "-1 h"), ("nested", "1 min"), ("unstorable", "1 min")):
        kwargs = {"callback_path": "probes.returns", "callback_kwargs": {"payload": payload}}
        await database.execute(CALLBACK, json.dumps(kwargs), age)
    await airflow.ours()
    await until(lambda: database.fetchval("select count(*) = 2 from callback where state = 'failed'"), PATIENCE)
    assert sorted(mark["name"] for mark in airflow.marks("returned")) == ["nested", "unstorable"]
    assert await database.fetchval("select count(*) from callback where trigger_id is not null") == 1


@slow
@only_3
async def test_a_dag_that_cannot_be_rebuilt_fails_only_its_tasks_that_start_from_a_trigger(airflow):
    database = airflow.database
    await database.execute(
        "update serialized_dag set data = jsonb_set(data::jsonb, '{dag,timetable,__type}', '\"absent.Timetable\"') "
        "where dag_id = 'common'"
    )
    [broken, sound] = await airflow.seed([{"value": 1}] * 2)
    await database.execute(
        "update task_instance set (dag_id, task_id, dag_version_id) = "
        "(select dag_id, 'from_trigger', dag_version_id from serialized_dag where dag_id = 'common') "
        "where trigger_id = $1",
        broken,
    )
    await airflow.ours()
    await airflow.until_none_deferred()
    assert (await airflow.seeded())[sound][1] == "resume"
    assert await database.fetchval("select next_method from task_instance where map_index = $1", broken) == "__fail__"


@slow
async def test_an_untested_revision_goes_through_the_models_and_stores_the_same(airflow):
    cases, results = [{"act": "payload", "value": name} for name in ("nested", "none", "flattened")], []
    for revision in (None, "unheard-of"):
        await airflow.database.execute("update alembic_version set version_num = coalesce($1, version_num)", revision)
        node = await airflow.ours()
        ids = await airflow.seed(cases)
        await airflow.until_none_deferred()
        await node.stop()
        results.append([(await airflow.seeded())[each] for each in ids])
        assert ("unheard-of is not one that we test" in node.log) == bool(revision)
    assert results[0] == results[1]


@slow
@only_3
async def test_a_node_takes_only_its_queues_and_team_up_to_its_capacity(airflow):
    code, _, error = await airflow.command("triggerer", "airflow", "serve", "-s", "--port", 0, "--queues", "gpu")
    assert code == 2 and "queues_enabled" in error and "Traceback" not in error
    airflow.configure(TRIGGERER__QUEUES_ENABLED=True, CORE__MULTI_TEAM=True, TRIGGERER__CAPACITY=2)
    ids = await airflow.seed([{"act": "never"}] * 6)
    await airflow.database.execute("insert into team (name) values ('red')")
    await airflow.database.execute("update trigger set queue = 'gpu' where id = any($1)", ids[:5])
    await airflow.database.execute("update trigger set team_name = 'red' where id = any($1)", ids[1:])
    await airflow.database.execute("update task_instance set priority_weight = 9 where trigger_id = $1", ids[4])
    await airflow.ours("--queues", "cpu,gpu", "--team-name", "red")
    await airflow.until_marked("started", 2)
    owned = await airflow.database.fetch("select id from trigger where triggerer_id is not null order by 1")
    assert [row[0] for row in owned] == [ids[1], ids[4]]


@slow
@only_3
async def test_triggers_that_block_crash_or_leak_are_named_and_set_apart(airflow):
    node = await airflow.ours("--leak-mib", 60)
    await airflow.seed([{"gate": "go"}] * 20)
    [crasher] = await airflow.seed([{}], "probes.Crasher")
    assert "Crasher was running when its loop exited with code 3" in str(
        await until_state(airflow, crasher, "scheduled")
    )
    await airflow.seed([{}], "probes.Blocker")
    await until(lambda: "moving a kind of trigger off" in node.log, PATIENCE)
    assert "probes.py" in next(
        line for line in node.log.splitlines() if "blocks its event loop" in line and "Blocker" in line
    )
    await airflow.seed([{}], "probes.Leaker")
    await until(lambda: any("leaks" in line and "Leaker" in line for line in node.log.splitlines()), PATIENCE)
    airflow.open("go")

    async def others_resumed():
        return await airflow.count("scheduled") == 21

    await until(others_resumed, PATIENCE)
    assert not airflow.marks("on_kill")


@slow
@only_3
async def test_a_loop_that_fills_its_core_is_split_and_its_watchers_stay_together(airflow):
    await airflow.seed([{}] * 10, "probes.Busy")
    await airflow.start_watchers()
    node = await airflow.ours()
    await airflow.until_marked("started", 15)
    assert "a loop fills its core" in node.log
    assert len({mark["pid"] for mark in airflow.marks("started")}) >= 2
    assert len(airflow.marks("subscribed")) == 2 and len(airflow.marks("stream")) == 1


@slow
async def test_many_triggers_ask_for_credentials_and_log_at_once_with_few_open_files(airflow):
    await airflow.seed([{"act": "chatter"}] * 100 + [{"act": "secrets"}] * 200)
    node = await airflow.ours()

    async def all_answered():
        return await airflow.count("scheduled") == 200

    await until(all_answered, PATIENCE)
    assert {str(task[2]) for task in (await airflow.seeded()).values() if task[0] == "scheduled"} == {
        str({"event": ["example.invalid", "me", "blue"]})
    }
    await until(lambda: len(list(airflow.home.glob("logs/**/*.trigger.*.log"))) == 300, PATIENCE, 1)
    assert max(of_living(lambda process: process.num_fds(), node.tree())) < 80
    assert "swordfish99" not in airflow.trigger_logs()


@slow
async def test_airflow_sees_our_health_metrics_and_logs(airflow, outside):
    heard, uploads = [], []

    class Statsd(asyncio.DatagramProtocol):
        def datagram_received(self, data, _):
            heard.append(data.decode())

    async def intercept(request):
        if request.method == "PUT":
            uploads.append((request.path, await request.read()))
            return aiohttp.web.Response()
        return None

    outside.intercept = intercept
    statsd, _ = await asyncio.get_running_loop().create_datagram_endpoint(Statsd, local_addr=("127.0.0.1", 0))
    airflow.configure(
        METRICS__STATSD_ON=True,
        METRICS__STATSD_HOST="127.0.0.1",
        METRICS__STATSD_PORT=statsd.get_extra_info("sockname")[1],
        LOGGING__REMOTE_LOGGING=True,
        LOGGING__REMOTE_BASE_LOG_FOLDER="s3://logs/airflow",
        LOGGING__REMOTE_LOG_CONN_ID="aws_default",
    )
    node = await airflow.ours(serve_logs=True)
    [told, _, waiting] = await airflow.seed([{"act": "secrets"}, {"act": "error"}, {"act": "chatter"}])
    path = f"dag_id=seeded/run_id=ours/task_id=wait/map_index={told}/attempt=1.log.trigger.{node.job}.log"
    await until(lambda: f"/logs/airflow/{path}" in dict(uploads), PATIENCE)
    assert b"the password is ***" in dict(uploads)[f"/logs/airflow/{path}"]

    async def until_heard(*names):
        await until(lambda: all(any(line.startswith(f"airflow.{name}") for line in heard) for name in names), PATIENCE)

    await until_heard("triggerer_heartbeat:1", "triggers.succeeded:1", "triggers.failed:1", "triggers.running:1")

    code, output, _ = await airflow.command("airflow", "jobs", "check", "--job-type", "TriggererJob", "--local")
    assert code == 0 and "Found one alive job" in output
    async with aiohttp.request("GET", f"{node.url}/metrics") as reply:
        assert "triggerer_running_triggers 1.0" in await reply.text()
    path = path.replace(f"map_index={told}", f"map_index={waiting}")
    url = f"http://127.0.0.1:{airflow.variables['AIRFLOW__LOGGING__TRIGGER_LOG_SERVER_PORT']}/log/{path}"
    fetch = (
        f"import airflow.utils.log.file_task_handler as h; print(h._fetch_logs_from_service({url!r}, {path!r}).text)"
    )
    assert "still waiting" in (await airflow.command("python", "-c", fetch))[1]
    heard.clear()
    await airflow.seed([{}], "probes.Blocker")
    await until_heard("triggers.blocked_main_thread", "triggerer.capacity_left")
    statsd.close()


@slow
async def test_waits_for_s3_http_and_other_tasks_share_their_checks(airflow, outside):
    keys = [{"bucket_name": "lake", "bucket_key": f"in/{number}", "poke_interval": 1} for number in range(200)]
    s3 = await airflow.seed(keys, "airflow.providers.amazon.aws.triggers.s3.S3KeyTrigger")
    folder = [{"bucket_name": None, "bucket_key": "s3://lake//made/*", "wildcard_match": True, "poke_interval": 1}]
    await airflow.seed(folder, "airflow.providers.amazon.aws.triggers.s3.S3KeyTrigger")
    await airflow.seed(
        [{"endpoint": "ready", "poke_interval": 1}] * 50, "airflow.providers.http.triggers.http.HttpSensorTrigger"
    )
    if airflow.major == 3:
        task = {"external_dag_id": "rare", "run_ids": ["ours"], "allowed_states": ["success"], "poke_interval": 1}
        external = "airflow.providers.standard.triggers.external_task.WorkflowTrigger"
        await airflow.seed([task, task | {"external_task_ids": ["none"]}] * 10, external)
    await airflow.ours()
    await until(lambda: outside.counts["LIST"] >= 5, PATIENCE)
    assert outside.counts["HEAD"] <= 5 and outside.counts["GET"] < 50

    code, output, _ = await airflow.command("triggerer", "airflow", "why", "seeded", "wait", "--json")
    first = json.loads(output)["tasks"][0]
    assert (code, first["arguments"]["bucket_key"], first["last_check"]) == (0, "in/0", "s3://lake/in/0 is missing")

    outside.put("lake", "in/7")
    assert (await until_state(airflow, s3[7], "scheduled"))[1] == "resume"
    airflow.open("ready")
    outside.put("lake", "made/")
    await airflow.database.execute(  # As a mapped task leaves it that ran again with fewer items.
        "update task_instance set (task_id, map_index, state) = ('none', 0, 'removed') "
        "where (dag_id, task_id) = ('rare', 'skips')"
    )
    await airflow.database.execute("update task_instance set state = 'success' where dag_id = 'rare' and map_index < 0")
    await airflow.database.execute("update dag_run set state = 'success' where dag_id = 'rare'")

    async def only_keys_wait():
        return await airflow.count("deferred") == 199

    await until(only_keys_wait, PATIENCE)


@slow
async def test_a_subclass_an_unknown_argument_or_no_gates_runs_the_trigger_as_it_is(airflow, outside):
    key, s3 = {"bucket_name": "lake", "poke_interval": 1}, "airflow.providers.amazon.aws.triggers.s3.S3KeyTrigger"
    (airflow.home / "own.py").write_text(f"import {s3.rpartition('.')[0]} as s3\nclass Keys(s3.S3KeyTrigger): pass")
    await airflow.seed([key | {"bucket_key": f"in/own{number}"} for number in range(10)], "own.Keys")
    await airflow.seed([key | {"bucket_key": f"in/new{number}", "brand_new": None} for number in range(10)], s3)
    await airflow.seed([key | {"bucket_key": f"in/plain{number}"} for number in range(20)], s3)
    asked = Counter()
    outside.intercept = lambda request: asked.update([request.path.rstrip("0123456789")] * (request.method == "HEAD"))

    node = await airflow.ours(PYTHONPATH=str(airflow.home))
    await until(lambda: min(asked["/lake/in/own"], asked["/lake/in/new"]) >= 30 and outside.counts["LIST"], PATIENCE)
    assert asked["/lake/in/plain"] < 10
    await node.stop()
    await airflow.ours("--no-gates", PYTHONPATH=str(airflow.home))
    await until(lambda: asked["/lake/in/plain"] >= 30, PATIENCE)


@slow
async def test_why_and_doctor_say_what_is_wrong(airflow):
    await airflow.seed([{"act": "chatter", "value": "rain"}])
    why = "triggerer", "airflow", "why"
    assert "no live triggerer holds it" in (await airflow.command(*why, "seeded"))[1]
    code, _, error = await airflow.command(*why, "seeded", "wiat")
    assert code == 2 and "did you mean 'wait'" in error
    node = await airflow.ours()
    await airflow.until_marked("started")
    assert "last check  still waiting for rain" in (await airflow.command(*why, "seeded"))[1]
    async with aiohttp.request("GET", f"{node.url}/triggers/1") as reply:
        assert reply.status == 403
    code, output, _ = await airflow.command("triggerer", "airflow", "doctor")
    assert code == 0 and "scheduler_idle_sleep_time` is 1" in output
    await node.stop()

    [broken] = await airflow.seed([{}], "nowhere.Trigger")
    await airflow.database.execute("update trigger set kwargs = 'gAAAAAnother-key' where id = $1", broken)
    airflow.configure(CORE__EXECUTOR="CeleryExecutor,KubernetesExecutor")
    code, output, _ = await airflow.command("triggerer", "airflow", "doctor", "--json", "--wake-hold", 0)
    problems = [finding["check"] for finding in json.loads(output)["findings"] if finding["level"] == "problem"]
    assert (code, problems) == (1, ["key", "triggers", "settings"])
