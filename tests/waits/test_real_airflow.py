"""Beside a real Airflow, in an environment that holds both. WITH_AIRFLOW_VENV may name an existing one."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import aiobotocore.session
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given, settings
from moto.server import ThreadedMotoServer

from tests.connections.texts import FIELDS, TYPED_JSON, TYPED_URIS, as_uri
from tests.manual.pages import example
from tests.rig import SAFE_ENVIRONMENT, free_port, until
from tests.rig.audit import audit
from tests.rig.environments import AIRFLOW, ROOT, environment

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def programs():
    return environment("with-airflow", *AIRFLOW, "--editable", f"{ROOT}[audit]")


@pytest.fixture
def python(programs, tmp_path):
    def run(code, *arguments, given=""):
        variables = {**SAFE_ENVIRONMENT, "AIRFLOW_HOME": str(tmp_path), "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL"}
        command = [programs / "python", "-c", code, *arguments]
        done = subprocess.run(command, input=given, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


@pytest.fixture
def s3_url():
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


TRIGGERS = """
    from datetime import timedelta
    from airflow.providers.amazon.aws.triggers.s3 import S3KeyTrigger
    from airflow.providers.http.triggers.http import HttpSensorTrigger
    from airflow.providers.standard.triggers.file import FileTrigger
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
    from airflow.triggers import base

    class Ends(base.BaseTrigger):
        def __init__(self, how):
            super().__init__()
            self.how = how
        def serialize(self):
            return f"{__name__}.Ends", {"how": self.how}
        async def run(self):
            self.log.info("ending %s", self.task_id)
            yield getattr(base, self.how)(xcoms={"return_value": self.task_instance.run_id})

    MAKERS = {
        "time": lambda: TimeDeltaTrigger(timedelta(seconds=1)),
        "time_ends": lambda: TimeDeltaTrigger(timedelta(seconds=1), end_from_trigger=True),
        "file": lambda: FileTrigger(os.environ["FLAGS"] + "/landed", poke_interval=0.2),
        "http": lambda: HttpSensorTrigger("ready", "api", poke_interval=0.2),
        "s3": lambda: S3KeyTrigger("lake", "landed", poke_interval=0.5),
        **{how: lambda how=how: Ends(how) for how in ("TaskSuccessEvent", "TaskFailedEvent", "TaskSkippedEvent")},
    }
    class Defers(BaseOperator):
        def execute(self, context):
            self.defer(trigger=MAKERS[self.task_id](), method_name="execute_complete")
        def execute_complete(self, context, event):
            return [event]
    with DAG("d"):
        for name in MAKERS:
            Defers(task_id=name)
"""
TICKING = """
    class Ticks(BaseTrigger):
        async def run(self):
            mark("ticking")
            import sys
            turns = 0
            while not flag("landed"):
                await asyncio.sleep(0.01)
                module = sys.modules.get("airflow")
                turns += bool(module and module.__spec__._initializing)
            yield TriggerEvent(turns)
    class Defers(BaseOperator):
        def execute(self, context):
            self.defer(Ticks())
        def execute_complete(self, context, event):
            return event
    with DAG("ticking"):
        Defers(task_id="t")
"""


async def test_airflows_own_triggers_resume_tasks_and_load_off_the_loop(service, programs, s3_url):
    asked = []

    async def ready(request):
        asked.append(request.headers["Authorization"])
        return web.Response(status=200 if (service.flags / "landed").exists() else 404)

    application = web.Application()
    application.router.add_get("/ready", ready)
    service.write(TRIGGERS)
    service.write(TICKING, "ticking.py")
    service.write(example("airflow/porting.md", "class WaitForReport"), "report.py")
    async with (
        TestServer(application, host="127.0.0.1") as api,
        aiobotocore.session.get_session().create_client("s3", endpoint_url=s3_url) as s3,
    ):
        await s3.create_bucket(Bucket="lake")
        await service.serve(
            *("--slots", 1, "--import-timeout", 300),
            command=programs / "triggerer",
            AIRFLOW_HOME=str(service.folder / "airflow"),
            AIRFLOW_CONN_AWS_DEFAULT=f"aws://?endpoint_url={s3_url}",
            TRIGGERER_CONN_API=f"http://me:word@127.0.0.1:{api.port}",
        )
        ticking = await service.client.start("ticking")
        await until(lambda: service.marks("ticking"), 300)
        run = await service.client.start("d")

        async def three_still_wait():
            rows = await service.sql("select classpath from trigger")
            waiting = {row[0] for row in rows} == {"Ticks", "FileTrigger", "HttpSensorTrigger", "S3KeyTrigger"}
            return waiting and len(asked) > 1

        await until(three_still_wait, 200)
        service.raise_flag("landed")
        await s3.put_object(Bucket="lake", Key="landed", Body=b"")
        result = await service.client.wait(run, timeout=300)
        await s3.put_object(Bucket="lake", Key="report.csv", Body=b"")
        assert (await service.run("report")).state == "success"
    tasks = {task.task_id: (task.state, task.result) for task in result.tasks}
    state, [moment] = tasks.pop("time")
    assert (state, type(moment).__name__, moment.utcoffset().seconds) == ("success", "datetime", 0)
    assert tasks == {
        "time_ends": ("success", None),
        "file": ("success", [True]),
        "http": ("success", [True]),
        "s3": ("success", [{"status": "success"}]),
        "TaskSuccessEvent": ("success", result.run_id),
        "TaskFailedEvent": ("failed", None),
        "TaskSkippedEvent": ("skipped", None),
    }
    assert set(asked) == {"Basic bWU6d29yZA=="}
    assert "ending TaskSuccessEvent" in "".join(
        row[0] for row in await service.sql("select coalesce(head, '') from attempt")
    )
    turns_while_airflow_was_imported = (await service.client.wait(ticking, timeout=300)).tasks[0].result
    assert turns_while_airflow_was_imported > 5


READ_BOTH_WAYS = """
import json, os, sys
import airflow.sdk, triggerer

def read(kind):
    try:
        found = kind.get("x")
    except Exception:
        return None
    return [getattr(found, name) or None for name in "conn_type host port schema login password extra_dejson".split()]

answers = []
for text in json.load(sys.stdin):
    os.environ["AIRFLOW_CONN_X"] = text
    answers.append([text, read(airflow.sdk.Connection), read(triggerer.Connection)])
print(json.dumps(answers))
"""
# Airflow takes these for something else without a word, and we read or refuse them: a type with a capital or "_",
# the type again as the protocol, a "://" that is no protocol, and an __extra__ that is no object.
MISREAD = re.compile(
    r"[^:{]*[A-Z_]|(\w+)://.*\1://|[^:{]+://(?![a-z][a-zA-Z\d+]*://(?!.*://)).*://|.*__extra__=(?!%7B%22)"
)


def as_we_take_it(text):
    """An @ that may end a password with a /, ? or # in it is percent-encoded. Airflow reads both alike."""
    match = re.fullmatch(r"([^:{]+://(?:\w+://)?)([^/?#]*)(.*)", text, re.S)
    if not match or ":" not in match[2].replace("[::1]", ""):
        return text
    rest, mark, fragment = match[3].partition("#")
    path, question, query = rest.partition("?")
    query = re.sub(r"(^|&)[^&=]*", lambda name: name[0].replace("@", "%40"), query)
    return match[1] + match[2] + path.replace("@", "%40") + question + query + mark + fragment.replace("@", "%40")


def test_connections_are_read_as_airflow_reads_them(python):
    texts = []

    @settings(max_examples=3000)
    @given(FIELDS.map(as_uri) | TYPED_URIS | TYPED_JSON)
    def collect(text):
        texts.append(text)

    collect()
    compared = [text for text in texts if not MISREAD.match(text)]
    compared += ["aws://?endpoint_url=http://minio:9000", "http://me:12/ab@host", "http://api:80/x?to=me@host"]
    encoded = {text: as_we_take_it(text) for text in compared}
    answers = python(READ_BOTH_WAYS, given=json.dumps([*encoded, *encoded.values()]))
    theirs, ours = ({answer[0]: answer[side] for answer in answers} for side in (1, 2))
    assert [(text, theirs[text], ours[same]) for text, same in encoded.items() if theirs[text] != ours[same]] == []
    assert [text for text, same in encoded.items() if text != same and ours[text] is not None] == []
    assert sum(theirs[text] is not None for text in compared) > 1500


LOAD_EACH = """
import json, sys
from pathlib import Path
from triggerer.loading import modules
from triggerer.runtime.dag_files.inspecting import inspect_file

modules.use_folder(folder := Path(sys.argv[1]))
print(json.dumps({file: inspect_file(file).error for file in sys.argv[2:]}))
"""


def test_each_of_airflows_example_dags_is_ported_and_loads_or_is_left_whole(programs, python, tmp_path, monkeypatch):
    [installed] = programs.parent.glob("lib/*/site-packages/airflow")
    for folder in installed.rglob("example_dags"):
        shutil.copytree(
            folder, tmp_path / "dags" / f"of_{folder.parent.name}", ignore=shutil.ignore_patterns("__pycache__")
        )
    monkeypatch.chdir(tmp_path / "dags")
    before = {str(path): path.read_bytes() for path in Path().rglob("*.py")}
    report = json.loads(audit(".", "--port", "--json").stdout)
    ported = {each["file"] for each in report["rewrites"] if each["ported"]}
    assert report["errors"] == []
    assert ported == {file for file, content in before.items() if Path(file).read_bytes() != content}
    assert not any((errors := python(LOAD_EACH, Path.cwd(), *ported)).values()), str(errors)
    assert ported & {each["file"] for each in report["sensors"]} == {
        "of_airflow/example_time_delta_sensor_async.py",
        "of_standard/example_sensor_decorator.py",
        "of_standard/example_sensors.py",
    }
