"""The manual's Python examples do what their pages say, on servers on loopback. Only `/data` is moved."""

import json
import shlex
import sys

import asyncpg
import pytest
from aiohttp import web

from tests.manual.pages import example, named
from tests.manual.reader import Reader
from tests.rig import file_servers, until
from tests.rig.kafka import kafka  # noqa: F401
from tests.rig.moto import moto  # noqa: F401
from tests.rig.redis import Redis
from tests.rig.standin import StandIn

DAY = "2026-03-02"


@pytest.fixture
def save(service):
    """Saves an example as a DAG file, beside a `/data` that has the day's files."""
    data = service.folder / "data"
    for name in (f"orders/{DAY}.csv", f"{DAY}/rates.csv"):
        (data / name).parent.mkdir(parents=True)
        (data / name).write_text("a\nb\nc\n")

    def save(source):
        (path := service.dags / "example.py").write_text(source.replace('"/data/', f'"{data}/'))
        return path

    return save


@pytest.fixture
def run(service, save):
    """Runs an example's DAG for the day. Gives its tasks' results, and what they printed."""

    async def run(source, conf=None, **connections):
        variables = {f"TRIGGERER_CONN_{name.upper()}": value for name, value in connections.items()}
        flags = "--json", "--logical-date", DAY, "--conf", json.dumps(conf or {})
        done = await service.command("run", save(source), *flags, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return {task["task_id"]: task["result"] for task in json.loads(done.stdout)["tasks"]}, done.stderr

    return run


@pytest.fixture
def server():
    with StandIn() as made:
        yield made


async def test_a_result_reaches_a_command(run):
    _, printed = await run(example("reference/dags.md", 'DAG("orders"'))
    assert f"{DAY}: 3 rows" in printed


async def test_a_sensors_files_reach_the_next_task(run):
    _, printed = await run(example("reference/sensors.md", 'DAG("orders"'))
    assert f"/{DAY}/rates.csv']" in printed


async def test_any_of_passes_on_the_file_alone(run, service):
    await service.sql("create table public.rates ()")
    results, _ = await run(example("reference/sensors.md", 'DAG("revenue"'), warehouse=service.url)
    assert "export" in results["rates"] and "table" not in results["rates"]


async def test_a_query_passes_on_its_count(run, postgres):
    link = await asyncpg.connect(url := await postgres.new_database())
    await link.execute(f"create table prices as select date '{DAY}' as day from generate_series(1, 1001)")
    await link.close()
    results, _ = await run(example("reference/sensors-databases.md", 'DAG("prices"'), warehouse=url)
    assert "1001" in json.dumps(results["priced"])


async def test_local_and_remote_files_are_found(run, tmp_path):
    with file_servers.SFTP(tmp_path / "remote") as sftp:
        sftp.put(f"outbox/prices_{DAY}_1.csv")
        connection = json.dumps(sftp.connection(sftp.port, file_servers.PASSWORD))
        results, _ = await run(example("reference/sensors-files.md", 'DAG("feeds"'), sftp_default=connection)
    assert results["prices"] == [f"/outbox/prices_{DAY}_1.csv"] and results["orders"][0].endswith("/rates.csv")


async def test_a_response_is_checked(run, server):
    server.intercept = lambda request: web.json_response({"state": "done"}) if DAY in request.path else None
    await run(example("reference/sensors-http.md", 'DAG("exports"'), billing=server.url)
    assert server.requests == 1


async def test_an_object_is_found_by_its_pattern(run, server):
    server.put("lake", f"{DAY}/a.csv", f"{DAY}/a.txt")
    results, _ = await run(example("reference/sensors-objects.md", 'DAG("orders"'), aws_default=server.connection())
    assert "a.csv" in str(results["landed"]) and "a.txt" not in str(results["landed"])


async def test_variables_fill_a_template_and_a_default(run, server, service):
    server.put("big-lake", "eu/_SUCCESS")
    service.environment |= {"TRIGGERER_VAR_LAKE": "big-lake", "TRIGGERER_VAR_REGIONS": '{"first": "eu"}'}
    results, _ = await run(example("how-to/secrets.md", 'DAG("regional"'), aws_default=server.connection())
    assert results["load"] == 500


async def test_a_job_is_submitted_once_and_checked_until_it_is_done(run, server):
    states, submitted = ["running", "done"], []

    async def engine(request):
        if request.method == "POST":
            submitted.append(await request.json())
            return web.json_response({"id": "q1"})
        return web.json_response({"state": states.pop(0), "rows": 7}) if request.path == "/queries/q1" else None

    server.intercept = engine
    dag = '\nfrom triggerer import DAG\nwith DAG("job"): Query(task_id="query", poke_interval=0.1)\n'
    results, _ = await run(example("how-to/remote-job.md", "class Query") + dag, engine=server.url)
    assert results == {"query": {"rows": 7}} and [body["day"] for body in submitted] == [DAY]


async def test_a_message_of_the_day_is_taken(run, moto):  # noqa: F811
    sqs = moto.client("sqs", "eu-west-1")
    queue = sqs.create_queue(QueueName="exports")["QueueUrl"]
    for day in ("2026-03-01", DAY):
        sqs.send_message(QueueUrl=queue, MessageBody=json.dumps({"day": day}))
    results, _ = await run(example("reference/events.md", 'DAG("export"'), aws_default=moto.connection())
    assert [json.loads(message["Body"]) for message in results["export_done"]] == [{"day": DAY}]


async def test_a_message_with_the_orders_key_is_taken(service, run, kafka):  # noqa: F811
    for order in ("6", "7"):
        kafka.send("payments", f"paid {order}", key=order)
    source = example("reference/events.md", 'DAG("fulfil"')
    await run(source, {"order": "7"}, kafka_default=kafka.connection("manual"))
    taken = "select read_to from log_position where topic = 'payments' and taken is not null"
    assert [offset for (offset,) in await service.sql(taken)] == [2]  # The second message, and not the first.


async def test_the_signal_of_the_page_resumes_its_sensor(service, save):
    save(example("reference/events.md", 'DAG("release"'))
    await service.serve()
    started = await service.client.start("release", {"version": "1.4"})
    await service.reach("deferred")
    async with Reader(service.folder, service.environment) as reader:
        await reader.type(named("""triggerer signal built-1.4 --payload '{"by": "ci"}'"""))
    assert (await service.client.wait(started, timeout=60)).task("built").result == {"by": "ci"}


@pytest.mark.parametrize("source", ["queue", "api"])
async def test_a_watchers_event_starts_a_run(source, service, save, server, moto):  # noqa: F811
    text = example("reference/events.md", 'DAG("invoices"')
    if source == "queue":
        sqs = moto.client("sqs", "eu-west-1")
        sqs.send_message(QueueUrl=sqs.create_queue(QueueName="orders")["QueueUrl"], MessageBody="invoice 41")
    else:
        server.intercept = lambda request: web.json_response([{"number": 41, "text": "invoice 41"}])
        text = example("reference/events.md", "class NewInvoices") + text.replace(", queue)", ", NewInvoices())")
    save(text)
    await service.serve(TRIGGERER_CONN_AWS_DEFAULT=moto.connection(), TRIGGERER_CONN_BILLING=server.url)
    await service.reach("success")
    assert "invoice 41" in (await service.command("logs", "invoices", "latest", "invoice")).stdout


async def test_a_holiday_gets_no_run(service, save):
    save(example("reference/scheduling.md", 'DAG("report"'))
    await service.serve()
    await service.command("backfill", "report", "--from", "2026-04-02", "--to", "2026-04-07")
    days = await service.sql("select to_char(logical_date, 'DD') from run where logical_date < '2026-05-01' order by 1")
    assert [day for (day,) in days] == ["02", "07"]  # Easter.


async def test_the_client_starts_a_run_and_clears_its_task(service):
    service.write(
        "with DAG('orders'): PythonOperator(task_id='load', python_callable=lambda conf: mark('ran', **conf))"
    )
    await service.serve()
    calls = "\nimport asyncio\nprint(asyncio.run(load_orders('eu')).state)\nasyncio.run(load_again())\n"
    (service.folder / "script.py").write_text(example("reference/api.md", "def load_orders") + calls)
    async with Reader(service.folder, service.environment) as reader:
        assert b"success" in await reader.type("python script.py")
    await until(lambda: len(service.marks("ran", region="eu")) == 2)


WHERE = "with DAG('where'): PythonOperator(task_id='where', python_callable=lambda: os.environ['WHERE'])"


async def test_the_slurm_executor_has_a_step_run_elsewhere(service):
    (service.folder / "lib/slurm.py").write_text(example("reference/executors.md", "class SlurmExecutor"))
    (sbatch := service.folder / "lib/sbatch").write_text(  # It runs the job at once.
        '#!/bin/bash\necho "${1#--wrap=}" > ~/job; WHERE=cluster bash ~/job\n'
    )
    sbatch.chmod(0o755)
    service.write(WHERE)
    path = f"{sbatch.parent}:{sys.prefix}/bin:{service.environment['PATH']}"
    variables = {"PATH": path, "HOME": str(service.folder), "TRIGGERER_DAGS": str(service.dags)}
    await service.serve(TRIGGERER_EXECUTOR="slurm:SlurmExecutor", **variables)
    assert (await service.run("where")).task("where").result == "cluster"
    job = (service.folder / "job").read_text().split()
    assert job == named("triggerer step TICKET", TICKET=job[-1]).split()


async def test_the_two_commands_for_celery_run_a_step_on_the_fleet(service, program):
    service.write(WHERE)
    async with Redis(program("redis-server")) as broker, Reader(service.folder, service.environment) as reader:
        await reader.type(f"export TRIGGERER_CELERY_BROKER_URL={shlex.quote(broker.url)} TRIGGERER_DAGS=~/dags")
        await reader.type(f"WHERE=fleet {named('celery -A triggerer.celery worker')} &")
        await reader.type(f"{named('triggerer serve --executor celery')} &")
        await until(lambda: service.sql("select from dag"))
        assert (await service.run("where")).task("where").result == "fleet"
