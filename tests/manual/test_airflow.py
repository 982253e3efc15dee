"""The README's commands for Airflow, and the guide to rolling out and back, on a real Airflow."""

import json
import os
import re
import shlex
import shutil
import sys

import pytest

from tests.manual.pages import ROOT, mention, named
from tests.manual.reader import Reader
from tests.rig import until
from tests.rig.airflow import FILES, PATIENCE, REQUIREMENTS, Airflow
from tests.rig.airflow_sensors import AirflowWithSensors
from tests.rig.environments import uv
from tests.rig.standin import StandIn
from triggerer import Connection

pytestmark = pytest.mark.timeout(1800)  # The first one installs Airflow.

GUIDE = "docs/how-to/airflow.md"
LOOPBACK = {"TRIGGERER_PORT": "0", "TRIGGERER_LOG_HOST": "127.0.0.1"}
IMPORTS = """
import os
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.triggers.file import FileTrigger
from airflow.sdk import DAG, BaseOperator
"""
#: Those whose output the guide shows, and one that is already waiting when its reader begins.
DAGS = """
with DAG("clicks"):
    S3KeySensor(task_id="landed", bucket_name="lake", bucket_key="in/a.csv", deferrable=True)

with DAG("orders"):
    S3KeySensor(task_id="landed", bucket_name="lake", bucket_key="in/orders.csv", poke_interval=2)

with DAG("billing"):
    FileSensor(task_id="export", filepath="export.csv")

class Waits(BaseOperator):
    def execute(self, context):
        self.defer(trigger=FileTrigger(os.path.expanduser("~/gate"), poke_interval=1), method_name="resume")

    def resume(self, context, event):
        pass

with DAG("earlier"):
    Waits(task_id="waits")
"""
MORE_DAGS = """
class MountSensor(S3KeySensor):
    pass

for name in ("returns", "billing_eu"):
    with DAG(name) as globals()[name]:
        for kind, task_id in (S3KeySensor, "landed"), (MountSensor, "mounted"):
            kind(task_id=task_id, bucket_name="lake", bucket_key="in/returns.csv", poke_interval=2)
"""
HISTORY = """
update task_instance set state = 'success', end_date = now(), duration = 3600 * hours
from (values ('orders', 93.5), ('billing', 12)) past (dag, hours) where (dag_id, run_id) = (dag, 'stock');
insert into log (dttm, event, dag_id, task_id)
select now(), 'running', dag_id, task_id from task_instance, generate_series(1, 30) where duration > 3600
"""


class Untouched(AirflowWithSensors):
    """An Airflow in an environment of its own, which has pip and has never had our package."""

    def __init__(self, postgres, home):
        super().__init__(3, postgres, home)
        self.programs, self._shared = home / "venv/bin", home / "airflow-3-manual"
        uv("venv", "--seed", "--python", sys.executable, self.programs.parent)
        uv("pip", "install", "--python", self.programs / "python", *REQUIREMENTS[3])

    def _copy_files(self):
        shutil.copytree(FILES / "plugins", self._shared / "plugins")
        (self._shared / "dags").mkdir()
        self.write("shown.py", DAGS)

    def write(self, name, dags):
        (self._shared / "dags" / name).write_text(IMPORTS + dags)

    async def until_state(self, state, dag_id, task_id="landed", run_id="ours"):
        query = "select state = $1 from task_instance where (dag_id, task_id, run_id) = ($2, $3, $4)"
        await until(lambda: self.database.fetchval(query, state, dag_id, task_id, run_id), PATIENCE, 0.5)

    async def until_holders(self, count):
        """Until every wait is held by a running triggerer, and so many of those hold one."""
        query = """select count(distinct job.id) = $1 and every(job.id is not null)
            from trigger left join job on (job.id, job.state) = (triggerer_id, 'running')"""
        await until(lambda: self.database.fetchval(query, count), PATIENCE, 0.5)


def reader_of(airflow, **options):
    return Reader(airflow.home, airflow.variables | LOOPBACK, programs=airflow.programs, **options)


@pytest.fixture
async def airflow(postgres, tmp_path):
    with StandIn() as lake:
        lake.put("lake", "other")
        async with Untouched(postgres, tmp_path) as made:
            made.lake = lake
            made.variables["AIRFLOW_CONN_AWS_DEFAULT"] = lake.connection(
                config_kwargs={"s3": {"addressing_style": "path"}}
            )
            yield made
            for process in made.processes:
                print(f"--- {process.log_path.name}\n{process.log[-3000:]}")


@pytest.fixture
async def reader(airflow):
    async with reader_of(airflow, skipped=()) as reader:
        # Nothing else is inherited, and pip may need these to reach its index.
        for name in {"PIP_INDEX_URL", "PIP_CERT", "SSL_CERT_FILE"} & os.environ.keys():
            await reader.type(f"export {name}={shlex.quote(os.environ[name])}")
        await reader.check_out()
        yield reader


async def test_the_readme_serves_airflows_waits(postgres, tmp_path):
    async with Airflow(3, postgres, tmp_path) as airflow, reader_of(airflow) as reader:
        await airflow.seed([{"act": "chatter", "value": "rain"}])
        await reader.follow("README.md#i-run-airflow")
        await airflow.until_marked("started")


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 2])
async def test_airflows_own_commands_do_what_the_manual_says(major, postgres, tmp_path, monkeypatch):
    async with AirflowWithSensors(major, postgres, tmp_path) as airflow, reader_of(airflow) as reader:
        await reader.type(named("airflow connections export FILE.env", FILE="all"))
        exported = dict(line.split("=", 1) for line in (tmp_path / "all.env").read_text().splitlines())
        monkeypatch.setenv("AIRFLOW_CONN_STORED", exported["stored"])
        assert Connection.get("stored").password == "swordfish99"

        # A trial makes every check itself, where a worker would defer after the first.
        await reader.type(f"TRIGGERER_DEFER_SENSORS='*' {named('airflow tasks test')} common_on templates 2026-04-01")
        assert [mark["side"] for mark in airflow.marks("check")] == ["worker"] * 3

        await reader.type(f"{named('airflow dags trigger')} common_on --run-id by-hand")
        assert await airflow.database.fetchval("select state from dag_run where run_id = 'by-hand'") == "queued"

        await reader.type(f"! {(check := named('airflow jobs check') + ' --job-type TriggererJob')}")
        await reader.type(f"{named('airflow triggerer')} --skip-serve-logs &")
        await until(lambda: airflow.database.fetch("select from job where job_type = 'TriggererJob'"), PATIENCE, 0.5)
        await reader.type(f"{check} && kill $! && {{ wait $!; ! {check}; }}")
        await reader.type(named("triggerer airflow serve"))
        await reader.type(check)


@pytest.mark.slow
async def test_the_guide_rolls_out_and_back_and_no_task_loses_a_try(airflow, reader):
    async def restart_workers():
        settings = re.findall(r"(TRIGGERER_DEFER\w+)=(\S+)", (await reader.type("env")).decode())
        await airflow.restart_workers(**dict(settings))

    await airflow.database.execute(HISTORY)
    stock = await airflow.stock("--capacity", 1)  # So the next wait is left for ours.
    await airflow.start_scheduler()
    await airflow.start_run("earlier", "ours")
    await airflow.until_state("deferred", "earlier", "waits")

    before = set((await reader.type("pip freeze")).decode().splitlines())
    await reader.follow("docs/how-to/airflow.md#1-install-and-check")
    assert before < set((await reader.type("pip freeze")).decode().splitlines())

    await airflow.until_holders(1)
    await airflow.trigger("clicks", run_id := "manual__2026-02-02")
    await airflow.until_state("deferred", "clicks", run_id=run_id)
    await reader.follow("docs/how-to/airflow.md#2-serve-beside-airflows-triggerer")
    await airflow.until_holders(2)

    await stock.stop()
    await reader.type("kill $! && wait $!")
    await reader.type(named("triggerer airflow serve"))
    await airflow.until_holders(1)
    airflow.open("gate")
    await airflow.until_state("success", "earlier", "waits")

    await reader.follow("docs/how-to/airflow.md#4-see-which-sensors-would-defer")

    await reader.type(f"export {mention(GUIDE, 'TRIGGERER_DEFER_SENSORS=')}")
    await restart_workers()
    await airflow.start_run("orders", "ours")
    await airflow.until_state("deferred", "orders")
    await until(lambda: "in/orders.csv" in airflow.logs("orders", "ours"), PATIENCE, 0.5)

    airflow.write("more.py", MORE_DAGS)
    await airflow.run_airflow("dags", "reserialize")
    await reader.follow("docs/how-to/airflow.md#6-defer-all")
    await restart_workers()
    await airflow.trigger("returns", "ours")
    await airflow.until_state("deferred", "returns")
    report = json.loads(await reader.type("triggerer airflow report --json 2>/dev/null"))
    deferring = {(each["dag_id"], each["task_id"]) for each in report["sensors"] if each["would_defer"]}
    assert deferring == {("orders", "landed"), ("returns", "landed")} and len(report["sensors"]) == 7
    airflow.lake.put("lake", "in/returns.csv")
    for task_id in ("landed", "mounted"):
        await airflow.until_state("success", "returns", task_id)

    await reader.type("unset TRIGGERER_DEFER_SENSORS")
    await restart_workers()
    await reader.type("kill $! && wait $!")
    await airflow.stock()
    why = named("triggerer airflow why DAG_ID", DAG_ID="orders")
    converted = mention(GUIDE, "the poke").encode()
    assert converted in await reader.type(why)
    airflow.lake.put("lake", "in/orders.csv")
    await airflow.until_state("success", "orders")
    assert converted not in await reader.type(why)
    await reader.type(f"echo y | {named('pip uninstall triggerer-airflow')}")
    await reader.type("cd && ! python -c 'import triggerer'")
    await restart_workers()

    airflow.lake.put("lake", "in/a.csv")
    await airflow.until_runs_end()
    ran = await airflow.database.fetch("select state, try_number from task_instance where start_date is not null")
    assert list(map(tuple, ran)) == [("success", 1)] * 5

    source = mention(GUIDE, '"git+').replace("URL", ROOT.as_uri())
    await reader.type(f"pip install {source} && triggerer airflow doctor")
