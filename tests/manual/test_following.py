"""The README, the tutorial and the guides work when they are followed to the letter."""

import json
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from aiohttp import web

from tests.manual.pages import ROOT, blocks, named
from tests.manual.reader import Reader
from tests.rig import until
from tests.rig.service import Service
from tests.rig.standin import StandIn

GUIDES = [
    f"docs/how-to/{name}.md"
    for name in ("vendor-files", "upstream-dags", "approval", "write-a-sensor", "secrets", "upgrade")
]


@pytest.fixture
async def newcomer(tmp_path):
    """A reader with no database and no key, in a home that the private server's account can reach."""
    home = Path(tempfile.mkdtemp(prefix="triggerer-test-", dir="/tmp"))
    home.chmod(0o755)
    environment = Service(tmp_path, "").environment | {"TRIGGERER_HOME": str(home / ".triggerer")}
    del environment["TRIGGERER_DATABASE_URL"], environment["TRIGGERER_SECRET_KEY"]
    try:
        async with Reader(home, environment) as reader:
            yield reader
        await until(lambda: not list(home.glob(".triggerer/postgres/data/postmaster.pid")))
    finally:
        shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
async def reader(service):
    """A reader who has a database, and a DAG folder with something in it."""
    shutil.copy(ROOT / "examples/quickstart/hello.py", service.dags)
    async with Reader(service.folder, service.environment) as reader:
        yield reader


async def test_the_readme_starts_a_service_whose_run_prints_the_file(newcomer):
    await newcomer.follow("README.md#i-want-a-service-of-its-own")
    assert (await newcomer.type("triggerer logs hello latest show")).strip() == b"hi"


async def test_the_tutorial_prints_what_it_shows(newcomer):
    await newcomer.follow("docs/tutorial.md")


async def test_the_nodes_that_sentences_start_both_join(reader, service):
    await reader.type("triggerer serve --dags dags --roles triggerer &")  # As `why` advises in the tutorial.
    await reader.type(named("triggerer serve --dags dags") + " &")

    async def roles():
        return sorted(len(node["roles"]) for node in await service.client.nodes()) == [1, 4]

    await until(roles)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "pages",
    [["README.md#i-want-a-service-of-its-own", "docs/how-to/vendor-files.md"], ["docs/tutorial.md"]],
    ids=["readme", "tutorial"],
)
async def test_they_work_on_what_their_own_commands_install(newcomer, pages):
    await newcomer.check_out()
    newcomer.skipped = ()
    for page in pages:
        await newcomer.follow(page)
        await newcomer.type("kill $! && wait $!")
    [install, *_] = blocks("docs/how-to/late-alerts.md")[-1].commands
    await newcomer.type(f"cd ~/checkout && {install} && venv/bin/python -c 'import apprise'")
    await newcomer.type(named("pip install '.[kafka,sftp]'") + " && venv/bin/python -c 'import aiokafka, asyncssh'")


async def test_the_demo_totals_what_arrived(reader, service, program):
    program("make")
    await reader.check_out()
    # Make takes this environment as one that it has installed.
    await reader.type(f"mkdir -p .tools/bin .venv && ln -s {shlex.quote(sys.prefix)}/* .venv")
    await reader.type("touch .tools/bin/uv .venv/.installed")
    reader.skipped = ["make test"]
    shown = await reader.follow("README.md#demo-and-tests")
    assert re.search(r"total +337\.00", shown) and "5 success" in shown


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: Path(guide).stem)
async def test_a_guides_commands_succeed_and_print_what_it_shows(reader, guide):
    await reader.follow(guide)


async def test_the_guide_to_late_alerts_sends_one_and_closes_the_day(reader, service):
    alerts = []

    async def receive(request):
        alerts.append(await request.text())
        return web.Response()

    with StandIn() as hook:
        hook.intercept = receive
        await reader.type(f"export TRIGGERER_CONN_SLACK=json://127.0.0.1:{hook.port}")
        await reader.follow("docs/how-to/late-alerts.md")
    [alert] = alerts
    assert "late" in alert and "/data/2026-03-02/orders.csv" in alert
    result = await service.client.result("close_the_day", "latest")
    assert {task.task_id: task.state for task in result.tasks} == {"orders": "skipped", "close": "success"}


async def test_the_page_on_porting_moves_a_dag_of_airflows(reader, service):
    (service.dags / "old.py").write_text(
        "from airflow import DAG\n"
        "from airflow.sensors.filesystem import FileSensor\n"
        "with DAG('old', schedule=None):\n"
        "    FileSensor(task_id='landed', filepath='/data/in.csv')\n"
    )
    await reader.follow("docs/airflow/porting.md")
    moved = (service.folder / "moved/old.py").read_text()
    assert "airflow" not in moved and "deferrable=True" in moved


async def test_the_apis_example_sends_a_signal(reader, service, program):
    program("curl")
    node = await service.serve("--roles", "web", TRIGGERER_TOKEN=(token := "the-token-of-the-manual"))
    (service.folder / ".curlrc").write_text(f'noproxy = "*"\nconnect-to = "127.0.0.1:8790:127.0.0.1:{node.port}"\n')
    await reader.type(f"export CURL_HOME=~ TRIGGERER_TOKEN={token}")
    await reader.follow("docs/reference/api.md")
    assert not (await service.client.signal("export-done", key="2027-03-01")).created


async def test_the_examples_of_connections_are_read(reader):
    await reader.follow("docs/reference/sensors.md")
    code = "from triggerer import Connection as C; print(C.get('warehouse').password, C.get('landing').conn_type)"
    assert (await reader.type(f"python -c {json.dumps(code)}")).split() == [b"p@ss", b"fs"]
