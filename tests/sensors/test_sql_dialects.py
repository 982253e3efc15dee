"""SqlSensor through SQLAlchemy: on PostgreSQL, MariaDB and DuckDB, and with Trino's real driver on a stand-in."""

import base64
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from tests.rig import free_port, until
from tests.rig.file_servers import Served
from tests.rig.processes import of_living
from tests.sensors.conformance.cases.sql import AS_LATIN_1, through
from tests.sensors.test_sql_sensor import TABLE, ask, mariadb, on_postgres, value_of, warehouse  # noqa: F401
from triggerer import Connection
from triggers.clients import sessions
from triggers.sql import engines
from triggers.sql.dialects import target_of

KINDS = ("psycopg", "pymysql", "duckdb")


def on_duckdb(path, statements):
    """In another process, as a pipeline's writer is."""
    subprocess.run(
        [sys.executable, "-c", f"import duckdb; duckdb.connect({str(path)!r}).sql({statements!r})"], check=True
    )


@pytest.fixture(scope="module")
def duck(tmp_path_factory):
    on_duckdb(path := tmp_path_factory.mktemp("duck") / "lake.duckdb", ";".join(TABLE))
    return path


@pytest.fixture
def connect(request, monkeypatch):
    def connect(kind):
        if kind == "psycopg":
            kind = through("postgresql+psycopg", request.getfixturevalue("warehouse"))
        elif kind == "pymysql":
            kind = through("mysql+pymysql", request.getfixturevalue("mariadb").url(password=AS_LATIN_1))
        elif kind == "duckdb":
            kind = f"duckdb:///{request.getfixturevalue('duck')}"
        monkeypatch.setenv("TRIGGERER_CONN_DB", kind)

    yield connect
    engines._engine.cache_clear()


@pytest.mark.parametrize("kind", KINDS)
def test_values_are_bound_in_every_style_and_come_back_as_they_are_stored(connect, kind):
    connect(kind)
    assert value_of("select size from days where day = %s;", ["2027-01-02"]) == 9
    assert value_of("select day from days where size in :sizes -- :other", {"sizes": [5, 6]}) == date(2027, 1, 1)
    assert value_of("select %(text)s", {"text": "'; drop table days -- :x %s"}) == "'; drop table days -- :x %s"
    assert value_of("select cast(1.50 as decimal(3, 2))") == Decimal("1.50")
    assert value_of("select ' :a 100% ?'") == " :a 100% ?"
    assert "timeout" in ask("select 1 from days where size < 0").error
    assert "one statement" in ask("select 1; select 2").error


def test_a_querys_own_text_reaches_the_database_unchanged(connect):
    connect("psycopg")

    @given(st.text(":a1\\%$?() s", max_size=8))
    def arrives(text):
        assert engines.answer("db", (None, None), f"select '{text}'::text", None) == ((text,), "", False)

    arrives()


@pytest.mark.parametrize("kind", KINDS)
def test_a_write_or_a_wrong_query_fails_at_once(connect, kind):
    connect(kind)
    for sql, words in {
        "delete from days where 'x' <> %s": "read",
        "select timed_out from days where 'x' <> %s": "timed_",
    }.items():
        result = ask(sql, ["a-private-value"], timeout=600)
        assert result.checks == 1 and words in result.error.lower() and "Traceback" not in result.error, result.error
    assert value_of("select count(*) from days") == 2


def test_a_duckdb_files_writer_and_its_sensor_take_turns(connect, duck):
    connect("duckdb")
    assert value_of("select {'a': [1, 2]}") == {"a": [1, 2]}
    on_duckdb(duck, "create table more as select 1")
    code = f"import duckdb; held = duckdb.connect({str(duck)!r}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert "the last check faulted" in ask("from more").error
        writer.communicate(b"\n")
    assert value_of("from more") == 1
    connect(f"duckdb:///{duck}.missing")
    assert "the last check faulted" in ask("from more").error


async def test_a_session_is_kept_outside_a_transaction_replaced_if_dropped_and_closed_when_idle(
    connect, postgres, monkeypatch
):
    url = await postgres.new_database()
    connect(through("postgresql+psycopg", url))
    others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"

    def session():
        return engines.answer("db", (None, None), "select pg_backend_pid()", None)[0][0]

    first = session()
    assert session() == first
    assert [tuple(row) for row in await on_postgres(url, f"select pid, state {others}")] == [(first, "idle")]
    await on_postgres(url, f"select pg_terminate_backend(pid, 5000) {others}")
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0.05)
    assert session() != first

    async def closed():
        return not await on_postgres(url, f"select {others}")

    await until(closed)


async def test_on_a_node_equal_queries_share_a_request_and_one_that_is_cut_is_ended(service, postgres):
    url = await postgres.new_database()
    await on_postgres(url, "create table level as select 0 as n")
    service.write("""
        from sensors import SqlSensor
        with DAG("many"):
            for n in range(100):
                SqlSensor(task_id=str(n), conn_id="db", deferrable=True, poke_interval=1,
                          sql="select n, pg_backend_pid(), clock_timestamp() from level", selector=tuple,
                          success=lambda row: row[0] > 0)
        with DAG("cut"):
            SqlSensor(task_id="t", conn_id="db", sql="select pg_sleep(500)", deferrable=True, check_timeout=500)
    """)
    node = await service.serve(TRIGGERER_CONN_DB=through("postgresql+psycopg", url))
    run = await service.client.start("many")
    await service.reach("deferred", 100)

    async def sleeping():
        return await on_postgres(url, "select from pg_stat_activity where wait_event = 'PgSleep'")

    async def awake():
        return not await sleeping()

    cut = await service.client.start("cut")
    await until(sleeping)
    await service.client.cancel(cut)
    await until(awake)
    await on_postgres(url, "update level set n = 1")
    results = [task.result for task in (await service.client.wait(run, timeout=90)).tasks]
    assert len({moment for _, _, moment in results}) <= 10
    own, *others = of_living(lambda each: any("sqlalchemy" in part.path for part in each.memory_maps()), node.tree())
    assert any(others) and not own


class Trino(Served):
    """Answers every statement with `status`, and with one row if that is 200."""

    status = 200

    async def serve(self, stack):
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.port = runner.addresses[0][1]

    async def _answer(self, request):
        self.requests.append(
            (request.headers["X-Trino-Catalog"], request.headers["X-Trino-Schema"], await request.text())
        )
        column = {"name": "n", "type": "bigint", "typeSignature": {"rawType": "bigint", "arguments": []}}
        answer = {"id": "1", "infoUri": "", "stats": {"state": "FINISHED"}, "columns": [column], "data": [[7]]}
        return web.json_response(answer if self.status == 200 else {}, status=self.status)


def test_trino_gets_only_the_query_and_its_refusal_is_told_from_its_outage(connect):
    with Trino() as server:
        connect(f"trino://me@127.0.0.1:{server.port}/sales?catalog=hive")
        assert [value_of("select 7;") for _ in range(2)] == [7, 7]
        assert server.requests == [("hive", "sales", "select 7")] * 2
        assert ask("select 7", hook_params={"schema": "other"}).result == 7
        assert server.requests[-1][:2] == ("hive", "other")
        server.status = 503
        assert "the last check faulted" in ask("select 7").error
        server.status = 401
        assert "says: error 401" in ask("select 7", timeout=600).error
    connect(f"trino://me@127.0.0.1:{free_port()}/hive/sales")
    assert "the last check faulted" in ask("select 7").error


async def test_one_refused_password_answers_all_the_queries_behind_it(service, mariadb):  # noqa: F811
    service.write("""
        from sensors import SqlSensor
        with DAG("d"):
            for n in range(20):
                SqlSensor(task_id=str(n), conn_id="db", sql=f"select {n}", deferrable=True)
    """)

    async def refusals():
        return int((await mariadb.execute("show global status like 'aborted_connects'"))[0][1])

    before = await refusals()
    await service.serve(TRIGGERER_CONN_DB=through("mysql+pymysql", mariadb.url(password="wrong-password")))
    assert all("Access denied" in task.error for task in (await service.run("d")).tasks)
    assert await refusals() - before < 10


@pytest.mark.parametrize(
    ("uri", "hidden", "words"),
    [
        ("duckdb:///:memory:", "sqlalchemy", "pip install '.[sqlalchemy]'"),
        ("snowflake://me@/x?account=none", "snowflake", "pip install snowflake-sqlalchemy"),
        ("mssql://me@127.0.0.1:9/x", "pymssql", "pip install pymssql"),
        ("snowflak://me@127.0.0.1:9/x", "snowflake", "did you mean 'snowflake'"),
        ("trino://me@127.0.0.1:9/x?connect_args=[1]", "snowflake", "`connect_args` must be a JSON object"),
        ("gcpbigquery://?impersonation_chain=other", "sqlalchemy_bigquery", "`impersonation_chain` is not offered"),
    ],
)
def test_what_is_missing_or_wrong_is_named_with_its_fix(connect, monkeypatch, uri, hidden, words):
    monkeypatch.setitem(sys.modules, hidden, None)
    connect(uri)
    assert words in ask("select 1", timeout=600).error


@pytest.mark.parametrize(
    ("uri", "database", "expected"),
    [
        ("snowflake://me@/raw?account=ab1&region=eu&database=lake&role=r", None, ("ab1.eu", "lake/raw", {"role": "r"})),
        ("snowflake://me@ab1/lake/raw?max_sessions=2", "other", ("ab1", "other/raw", {})),
        ("google-cloud-platform://?project=p&key_path=%2Fk&scope=s", "d", ("p", "d", {"credentials_path": "/k"})),
        ("gcpbigquery://p/d?extra__gcpbigquery__keyfile_dict={}", None, ("p", "d", {"credentials_base64": "e30="})),
        ("oracle://me@db/hr?service_name=sales", None, ("db", None, {"service_name": "sales"})),
        ("oracle://me@db?sid=orcl", None, ("db", "orcl", {})),
        ("mssql://me@db/x?sqlalchemy_scheme=mssql+pyodbc&driver=d", "y", ("db", "y", {"driver": "d"})),
    ],
)
def test_airflows_connections_and_sqlalchemys_urls_name_the_same_database(connect, uri, database, expected):
    connect(uri)
    target = target_of(Connection.get("db"), database)
    assert (target.host, target.database, target.query) == expected


def test_beside_a_service_name_oracles_path_is_the_schema(connect):
    connect("oracle://me@db/hr?service_name=sales")
    assert [target_of(Connection.get("db"), None, given).current_schema for given in (None, "ops")] == ["hr", "ops"]


def test_a_password_goes_to_trino_over_tls_unless_the_connection_says_not():
    for extra, scheme in (({}, "https"), ({"protocol": "http"}, "http")):
        target = target_of(Connection("db", "trino", "db", login="me", password="x", extra=extra), None)
        assert target.connect_args == {"http_scheme": scheme}


def test_snowflakes_password_opens_its_private_key(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.BestAvailableEncryption(b"open up"))
    (tmp_path / "key").write_bytes(pem)
    for name, value in (
        ("file", str(tmp_path / "key")),
        ("content", pem.decode()),
        ("content", base64.b64encode(pem).decode()),
    ):
        target = target_of(
            Connection("db", "snowflake", password="open up", extra={f"private_key_{name}": value}), None
        )
        sent = keys.load_der_private_key(target.connect_args["private_key"], None)
        assert sent.public_key() == key.public_key() and not target.password and not target.query
