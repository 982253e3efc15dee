"""Remote executors: a real Celery worker on a real Redis, and a user's own class."""

import asyncio
import base64
import json
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.rig import until
from tests.rig.processes import is_gone, of_living
from tests.rig.redis import Redis
from tests.rig.service import Process
from triggerer import UsageError, remote
from triggerer.roles.worker.executor import make_executor
from triggerer.settings import Settings

QUEUE = "triggerer.default"

PIPELINES = """
from sensors import PythonSensor

class Echo(BaseTrigger):
    def __init__(self, text):
        self.text = text

    async def run(self):
        yield TriggerEvent(len(self.text))

class Defers(BaseOperator):
    def execute(self, context):
        self.defer(Echo("an-argument-to-keep-private"))

    def execute_complete(self, context, event):
        return event

def second_look(state):
    state["looks"] = state.get("looks", 0) + 1
    return PokeReturnValue(state["looks"] == 2, "seen")

def linger(ti):
    mark("began", task=ti.task_id, attempt=ti.try_number)
    try:
        while ti.try_number == 1:
            time.sleep(0.05)
    finally:
        mark("unwound", task=ti.task_id)

with DAG("mixed"):
    @task
    def first(ti):
        print("the password is", Connection.get("vault").password)
        ti.xcom_push("extra", (1, 2))
        return os.environ["WHERE"]

    @task
    def second(where, ti):
        return [where, ti.xcom_pull("first", "extra")]

    @task(retries=1, retry_delay=0)
    def flaky(ti):
        assert ti.try_number == 2
        return "mended"

    @task
    def leaks():
        raise ValueError(Connection.get("vault").password)

    @task
    def exits():
        os._exit(3)

    second(first()), flaky(), leaks(), exits(), Defers(task_id="defers")
    for mode in ("poke", "reschedule"):
        PythonSensor(task_id=mode, python_callable=second_look, mode=mode, poke_interval=0.05)

with DAG("cancelled"):
    PythonOperator(task_id="cancelled", python_callable=linger)

with DAG("overdue"):
    PythonOperator(task_id="overdue", python_callable=linger, execution_timeout=4)

with DAG("killed"):
    PythonOperator(task_id="killed", python_callable=linger, retries=1, retry_delay=0)

with DAG("once"):
    PythonOperator(task_id="once", python_callable=lambda: mark("once"))

with DAG("patient"):
    PythonSensor(task_id="patient", python_callable=lambda: mark("looked") or flag("go"), poke_interval=3600)
"""


class CeleryWorker(Process):
    def __init__(self, service, app="triggerer.celery", *options):
        self.log_path = service.folder / f"celery-{len(service.processes)}.log"
        quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
        own = {"TRIGGERER_DAGS": str(service.dags), "WHERE": "fleet", "TRIGGERER_CONN_VAULT": "x://a:open-sesame@h"}
        with self.log_path.open("w") as log:
            self.popen = subprocess.Popen(
                [sys.executable, "-m", "celery", "-A", app, "worker", "-c", "2", "-l", "info", *quiet, *options],
                env=service.environment | own,
                cwd=service.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self.popen.pid
        service.processes.append(self)


@pytest.fixture
async def broker(service, program):
    async with Redis(program("redis-server")) as server:
        service.environment |= {"TRIGGERER_EXECUTOR": "celery", "TRIGGERER_CELERY_BROKER_URL": server.url}
        service.write(PIPELINES)
        yield server


async def logs(service, name):
    rows = await service.sql("select head from attempt a join task t on t.id = a.task where t.name = $1", name)
    return "".join(row[0] or "" for row in rows)


async def began(service, name):
    return psutil.Process((await until(lambda: service.marks("began", task=name)))[0]["pid"])


async def test_a_celery_worker_runs_every_kind_of_step(service, broker):
    await service.serve(WHERE="node", CELERY_BROKER_URL="memory://")
    await service.sql("create table answers (answer bytea)")
    await service.sql(
        "create function keep() returns trigger language plpgsql as "
        "'begin insert into triggerer.answers values (new.answer); return new; end'"
    )
    await service.sql("create trigger keep after update on remote_step for each row execute function keep()")

    # The broker holds only a number, and may deliver it any number of times.
    once = await service.client.start("once")
    message = await until(lambda: broker.client.lindex(QUEUE, 0))
    [ticket], keywords, _ = json.loads(base64.b64decode(json.loads(message)["body"]))
    assert ticket.isdigit() and not keywords and json.loads(message)["content-type"] == "application/json"
    for copy in range(3):
        again = json.loads(message)
        again["properties"]["delivery_tag"] = f"copy-{copy}"
        await broker.client.lpush(QUEUE, json.dumps(again))
    worker = CeleryWorker(service)
    assert (await service.client.wait(once, timeout=90)).state == "success"
    await until(lambda: worker.log.count(": False") >= 3)
    assert len(service.marks("once")) == 1

    task = (await service.run("mixed")).task
    assert task("second").result == ["fleet", (1, 2)]
    assert (task("flaky").result, task("flaky").try_number) == ("mended", 2)
    assert task("defers").result == len("an-argument-to-keep-private")
    assert task("poke").result == task("reschedule").result == "seen"
    assert "exited with code 3" in task("exits").error
    assert "ValueError: ***" in task("leaks").error
    assert "the password is ***\n" in await logs(service, "first")
    assert "open-sesame" not in worker.log
    answers = [row[0] for row in await service.sql("select answer from answers where answer is not null")]
    assert answers and not any(b"keep-private" in answer for answer in answers)

    cancelled, overdue = [await service.client.start(name) for name in ("cancelled", "overdue")]
    processes = [await began(service, name) for name in ("cancelled", "overdue")]
    await service.client.cancel(cancelled)
    assert "execution_timeout passed" in (await service.client.wait(overdue, timeout=60)).task("overdue").error
    await until(lambda: all(map(is_gone, processes)))
    assert {mark["task"] for mark in service.marks("unwound")} == {"cancelled", "overdue"}

    service.write(PIPELINES.replace('lambda: mark("once")', 'lambda: "edited"'))

    async def runs_the_edit():
        return (await service.run("once")).task("once").result == "edited"

    await until(runs_the_edit)

    async def nothing_is_left():
        return not await service.sql("select from remote_step")

    await until(nothing_is_left)


async def test_a_killed_celery_worker_costs_a_task_one_retry_and_a_sensor_none(service, broker):
    await service.serve("--lease", "2")
    worker = CeleryWorker(service)
    killed, patient = [await service.client.start(name) for name in ("killed", "patient")]
    process = await began(service, "killed")
    await until(lambda: service.marks("looked"))

    of_living(psutil.Process.kill, [psutil.Process(worker.pid), *psutil.Process(worker.pid).children()])
    await until(lambda: is_gone(process))
    service.raise_flag("go")
    # A team's own app, with its own defaults, and with threads in place of processes.
    (service.folder / "team.py").write_text(
        f"import celery\napp = celery.Celery(broker={broker.url!r}, include=['triggerer.celery'])\n"
        "app.conf.task_acks_late = True\n"
    )
    CeleryWorker(service, "team", "-Q", f"celery,{QUEUE}", "--pool", "threads")

    for run, name, tries in ((killed, "killed", 2), (patient, "patient", 1)):
        task = (await service.client.wait(run, timeout=90)).task(name)
        assert (task.state, task.try_number) == ("success", tries)
    [(error,)] = await service.sql("select error from attempt where error is not null")
    assert "was lost while it ran the task" in error


@pytest.mark.slow
async def test_a_killed_child_of_a_celery_worker_is_a_lost_worker(service, broker):
    await service.serve("--lease", "2")
    worker = CeleryWorker(service)
    run = await service.client.start("killed")
    process = await began(service, "killed")
    next(parent for parent in process.parents() if parent.ppid() == worker.pid).kill()
    task = (await service.client.wait(run, timeout=90)).task("killed")
    assert (task.state, task.try_number) == ("success", 2) and is_gone(process)


@pytest.mark.slow
async def test_a_broker_that_is_away_or_loses_a_ticket_costs_no_retry(service, broker):
    await service.serve("--lease", "2")
    await broker.stop()
    run = await service.client.start("once")

    async def says(words):
        return words in await logs(service, "once")

    await until(lambda: says("could not submit the step"))
    await broker.start()
    await until(lambda: broker.client.rpop(QUEUE))
    await until(lambda: says("no worker of CeleryExecutor has taken the step"))
    CeleryWorker(service)
    task = (await service.client.wait(run, timeout=90)).task("once")
    assert (task.state, task.try_number) == ("success", 1)
    assert broker.password not in await logs(service, "once")


@pytest.mark.slow
async def test_the_step_of_a_killed_node_is_stopped_and_retried(service, broker):
    node = await service.serve("--lease", "2")
    CeleryWorker(service)
    run = await service.client.start("killed")
    process = await began(service, "killed")
    node.kill()
    await service.serve("--lease", "2")
    assert (await service.client.wait(run, timeout=90)).task("killed").try_number == 2
    await until(lambda: is_gone(process))


OWN_EXECUTOR = """
import asyncio, os, sys
from triggerer import FailTask

class OwnProcess:
    async def submit(self, ticket, queue):
        if queue == "closed":
            raise FailTask("that queue is closed")
        if queue == "default":
            code = "import sys, triggerer.remote; triggerer.remote.run_step(sys.argv[1])"
            environment = os.environ | {"WHERE": "own"}
            await (await asyncio.create_subprocess_exec(sys.executable, "-c", code, ticket, env=environment)).wait()
"""


async def test_a_users_class_runs_steps_and_a_stopping_node_takes_its_waits_back(service):
    (service.folder / "lib" / "own.py").write_text(OWN_EXECUTOR)
    extra = """
    with DAG("own"):
        PythonOperator(task_id="where", python_callable=lambda: os.environ["WHERE"])
        EmptyOperator(task_id="refused", queue="closed")
    with DAG("unserved"):
        EmptyOperator(task_id="unserved", queue="nobody")
    """
    service.write(PIPELINES + textwrap.dedent(extra))
    flags = ["--executor", "own:OwnProcess", "--queues", "default,closed,nobody", "--grace-period", "600"]
    node = await service.serve(*flags, TRIGGERER_DAGS=str(service.dags))
    for name in ("patient", "unserved"):
        await service.client.start(name)
    task = (await service.run("own")).task
    assert task("where").result == "own"
    assert "that queue is closed" in task("refused").error

    await until(lambda: service.marks("looked"))
    await service.sql("select nudge(array[id], 'poke') from task where name = 'patient'")
    await until(lambda: len(service.marks("looked")) == 2)

    node.signal(signal.SIGTERM)
    assert await node.exited() == 0
    rows = await service.sql("select state::text, try_number from task where name in ('patient', 'unserved')")
    assert [tuple(row) for row in rows] == [("queued", 1)] * 2


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"executor": "Celery"}, "needs TRIGGERER_CELERY_BROKER_URL"),
        ({"executor": "celery", "celery_broker_url": "rediz://:hush-hush@127.0.0.1:9"}, "it must be like redis://"),
        ({"executor": "celery", "celery_broker_url": "redis://:hush/hush@127.0.0.1:9"}, "percent-encoded"),
        ({"executor": "celery", "celery_broker_url": "redis://127.0.0.1:9"}, "set TRIGGERER_DATABASE_URL"),
        ({"executor": "celary"}, "did you mean 'celery'"),
        ({"executor": "json:JSONDecoder"}, "async def submit"),
    ],
)
def test_a_wrong_setting_names_its_fix(given, words):
    with pytest.raises(UsageError, match=words) as raised:
        make_executor(Settings(**given), None, None)
    assert "hush" not in str(raised.value)


def test_a_missing_celery_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    with pytest.raises(UsageError, match=r"pip install .*\[celery\]"):
        make_executor(Settings(executor="celery"), None, None)


async def test_a_machine_that_cannot_run_steps_says_what_it_lacks(monkeypatch, tmp_path):
    monkeypatch.delenv("TRIGGERER_DATABASE_URL", raising=False)
    monkeypatch.setenv("TRIGGERER_DAGS", str(tmp_path / "absent"))
    with pytest.raises(UsageError, match="needs the ticket"):
        remote.run_step("1; drop")
    with pytest.raises(UsageError, match="TRIGGERER_DATABASE_URL"):
        remote.run_step("1")
    monkeypatch.setenv("TRIGGERER_DATABASE_URL", "postgresql://127.0.0.1:9/none")
    with pytest.raises(UsageError, match="absent is not a folder"):
        remote.run_step("1")
    monkeypatch.setenv("TRIGGERER_DAGS", str(tmp_path))
    with pytest.raises(UsageError, match="cannot use the database"):
        await asyncio.to_thread(remote.run_step, "1")
