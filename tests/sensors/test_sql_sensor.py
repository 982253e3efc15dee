"""SqlSensor against real servers."""

import asyncio
import contextlib
import itertools
import os
import sqlite3
import subprocess
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import asyncpg
import pytest
import pytest_asyncio
import trustme
import uvloop
from hypothesis import given
from hypothesis import strategies as st

from sensors import SqlSensor
from tests.rig import MODES, free_port, until
from tests.rig.mariadb import MariaDb
from tests.rig.postgres import Postgres
from tests.sensors.conformance.gate import Gate
from triggerer import DAG, PassingFault, PokeReturnValue, UsageError
from triggerer.connections.clients import close_clients
from triggerer.errors import Explained
from triggerer.testing import run_task
from triggers import PostgresNotifyTrigger, SqlTrigger
from triggers.sql.text import bind

KINDS = ("postgres", "mysql", "sqlite")
CIPHER = "select variable_value from information_schema.session_status where variable_name = 'ssl_cipher'"
TABLE = ["create table days (day date, size int)", "insert into days values ('2027-01-01', 5), ('2027-01-02', 9)"]


async def on_postgres(url, statement):
    link = await asyncpg.connect(url)
    try:
        return await link.fetch(statement)
    finally:
        await link.close()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def mariadb(program, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1", "localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    async with MariaDb(program, f"--ssl-cert={folder}/server.pem", f"--ssl-key={folder}/server.pem") as server:
        server.ca = folder / "ca.pem"
        for statement in TABLE:
            await server.execute(statement.replace("days", "lake.days"))
        yield server


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def warehouse(postgres):
    url = await postgres.new_database()
    for statement in TABLE:
        await on_postgres(url, statement)
    return url


@pytest.fixture
def connect(request, monkeypatch, tmp_path):
    """Point the connection `db` at a kind of database that has the table `days`, or at a URL."""

    def connect(kind):
        if kind == "postgres":
            kind = request.getfixturevalue("warehouse")
        elif kind == "mysql":
            kind = request.getfixturevalue("mariadb").url()
        elif kind == "sqlite":
            database = sqlite3.connect(tmp_path / "a b?.db")
            database.executescript(";".join(TABLE))
            database.close()
            kind = f"sqlite:///{tmp_path}/a%20b%3F.db"
        monkeypatch.setenv("TRIGGERER_CONN_DB", kind)

    return connect


def ask(sql, parameters=None, **settings):
    return run_task(SqlSensor(task_id="t", conn_id="db", sql=sql, parameters=parameters, **{"timeout": 0, **settings}))


def value_of(sql, parameters=None):
    result = ask(sql, parameters, success=lambda value: True)
    assert result.state == "success", result.error
    return result.result


@pytest.mark.parametrize("kind", KINDS)
def test_no_rows_null_zero_empty_and_false_keep_waiting(connect, kind):
    connect(kind)
    for cell in ("1 from days where size < 0", "null", "0", "0.0", "'0'", "''", "false", "0, 1"):
        assert "timeout" in ask(f"select {cell}").error, cell
    assert [ask(f"select {cell}").result for cell in ("2", "'no'", "true", "-1, 0")] == [2, "no", True, -1]
    empty = ask("select 1 from days where size < 0", fail_on_empty=True, timeout=600)
    assert (empty.state, empty.checks, empty.retryable) == ("failed", 1, False) and "no rows" in empty.error


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_the_functions_see_the_selected_value_and_failure_is_asked_first(connect, mode):
    connect("sqlite")
    sql, settings = "select day, size from days order by 1", {"selector": lambda row: row[1], **mode}
    assert ask(sql, success=lambda size, task_id: (size, task_id) == (5, "t"), **settings).result == 5
    assert ask(sql, success=lambda size: PokeReturnValue(True, size * 2), **settings).result == 10
    assert "gave 5, which `success` does not accept" in ask(sql, success=lambda size: size > 5, **settings).error
    assert "`failure` calls" in ask(sql, success=bool, failure=lambda size: size == 5, **settings).error


@pytest.mark.parametrize("kind", KINDS)
def test_parameters_work_in_every_style_and_text_suits_any_column(connect, kind):
    connect(kind)
    styles = {"%s and size > %s": ["2027-01-02", "3"], "%(d)s and size > %(n)s": {"d": date(2027, 1, 2), "n": 3}}
    styles |= {":d and size > :n": {"d": "2027-01-02", "n": Decimal("3.5")}}
    styles |= {
        "$2 and size > $1" if kind == "postgres" else "? and size > ?": (3, "2027-01-02")[
            :: 1 if kind == "postgres" else -1
        ]
    }
    for condition, parameters in styles.items():
        assert value_of(f"select size from days where day = {condition}; -- it's %s", parameters) == 9
    assert value_of("select sum(size) from days where day in %s", [["2027-01-01", "2027-01-02"]]) == 14
    assert value_of("select 5-%s", [-1]) == 6
    assert value_of("select '100%% of %s ?' from days where size %% 2 = %s", [1]) == "100% of %s ?"
    assert value_of("\ufeffselect '100%%'\r\n") == "100%%"


@pytest.mark.parametrize("kind", KINDS)
def test_any_text_stays_text(connect, kind):
    connect(kind)
    for text in ("'; drop table days; --", "\\' or 1=1 #", "$$ %s $1 ? :a /*", "\\", "ü€😀\n\r\x1a", '"`'):
        assert value_of("select %s", [text]) == text


def test_values_go_to_postgres_and_come_back_as_they_were(connect):
    connect("postgres")
    values = [True, 2**40, Decimal("1.50"), b"\0\\'", date(2027, 1, 1), datetime(2027, 1, 1, 2, tzinfo=UTC)]
    values += [datetime(2027, 1, 1, 2), timedelta(days=-1, microseconds=5), UUID(int=5), [1, 2], float("inf"), None]
    sql = "select " + ", ".join(["%s"] * len(values))
    assert ask(sql, values, selector=list).result == values
    assert value_of("select %s::jsonb", [{"a": [1]}]) == {"a": [1]}
    assert value_of("""select '{"a": 1}'::jsonb ? %s and 2 = any(%s) and $x$ it's %s $x$ <> ''""", ["a", [1, 2]])
    assert value_of("select now() - interval %s < now() /* /* %s */ %s */", ["1 day"])
    assert value_of("select (1, '10.0.0.1'::inet)") == (1, "10.0.0.1")


def test_an_infinite_moment_has_a_zone(connect):
    connect("postgres")
    last, first = datetime.max.replace(tzinfo=UTC), datetime.min.replace(tzinfo=UTC)
    assert value_of("select 'infinity'::timestamptz") == last
    assert value_of("select array['-infinity'::timestamptz, null]") == [first, None]
    assert value_of("select ('infinity'::timestamptz, 'infinity'::timestamp)") == (last, datetime.max)


@pytest.mark.parametrize("conforming", ["on", "off"])
def test_constants_read_the_same_under_any_server_setting(connect, warehouse, conforming):
    connect(f"{warehouse}?options=-c%20standard_conforming_strings%3D{conforming}")
    values = ["\\' or 1=1 --", b"\\'\xff", ["a\\", None, "b'"], [[1], [2]], -(2**70), Decimal("-1.5"), -0.5]
    assert ask("select " + ", ".join(["%s"] * len(values)), values, selector=list).result == values
    assert value_of("select %s::text", [-1]) == "-1"
    assert value_of("select count(*) from unnest(%s)", [["a", "b"]]) == 2
    assert "NUL" in ask("select %s", ["a\0"]).error


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        ("postgres", "select a ||/* it's %s */ b #-- it's %s\n, e'\\' %s', '\\', $a$ $$ %s; $a$, a$1, x[1:n], %s"),
        ("postgres", "explain select /*+ %s; */ \"%s\"\"\", u&'%s', n'%s', a::text, b ? 'k', %s; /* /* ; */ */ ;"),
        ("mysql", 'show tables where `%s``;` = "\\" %s" # it\'s %s\n and 5--%s'),
        ("sqlite", "select [it's %s], `%s`, '\\' /* /* */, %s -- ;x"),
    ],
)
def test_quotes_and_comments_hold_no_placeholder_and_end_no_statement(kind, sql):
    assert bind(sql, [1], kind).values == [1]


def test_a_value_never_lands_in_a_comment_whose_marks_touch():
    with contextlib.suppress(UsageError):
        assert bind("select %(a)s /*/* x */ %(a)s */", {"a": 1}, "postgres").values == [1]


@given(st.text("'\"`\\$%s?:;-/*#()[]e1 \n", max_size=30), st.sampled_from(KINDS))
def test_a_query_is_split_or_refused_and_no_text_is_lost(tail, kind):
    try:
        query = bind(f"select %s, {tail}", [1], kind)
    except UsageError:
        return
    assert query.values == [1] and f"select %s, {tail}".replace("%%", "%").startswith("%s".join(query.texts))


@pytest.mark.parametrize("filler", [" ", "/* ", "$a", "'", "%(", "\\"])
def test_the_longest_query_is_read_in_one_pass(filler):
    end = " */" * 200_000 if filler == "/* " else "+"
    assert bind("select %s, " + filler * 200_000 + end, [1], "postgres").values == [1]


@pytest.mark.parametrize(
    ("sql", "parameters", "words"),
    [
        ("select '%s'", [1], "no quotes around it"),
        ("select %s", {"a": 1}, "parameters must be a list"),
        ("select %(day)s", {"days": 1}, "did you mean 'days'"),
        ("select 1 where 1 in %s", [[]], "is empty"),
        ("select 1; select 2", None, "one statement"),
        ("select {{ conf.day }}", None, "pass it through `parameters`"),
        ("select 1 from nowhere", None, "no such table"),
    ],
)
def test_a_wrong_query_fails_at_once_and_says_why(connect, sql, parameters, words):
    connect("sqlite")
    result = ask(sql, parameters, timeout=600)
    assert words in result.error and "Traceback" not in result.error and result.checks <= 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"sql": "ready.sql"}, "read_text"), ({"parameters": "x"}, "one value"), ({"hook_params": {"a": 1}}, "'a'")],
)
def test_wrong_arguments_are_refused_when_the_dag_is_read(settings, words):
    with DAG("d"), pytest.raises(UsageError, match=words):
        SqlSensor(task_id="t", conn_id="db", **{"sql": "select 1", **settings})


@pytest.mark.parametrize("kind", KINDS)
def test_a_query_cannot_write(connect, kind):
    connect(kind)
    assert "readonly" in ask("delete from days").error.lower().replace("-", "").replace(" ", "")
    assert value_of("select count(*) from days") == 2


def test_tls_is_verified_unless_switched_off(connect, mariadb, warehouse):
    for extras, works in {"ssl=true": False, f"verify={mariadb.ca}": True, "ssl=true&verify=false": True}.items():
        connect(f"{mariadb.url()}?{extras}")
        result = ask(CIPHER, timeout=600)
        assert result.checks == 1 and (result.result if works else "`verify`" in result.error), result
    connect(f"{warehouse}?sslmode=require")
    assert "does not offer TLS" in ask("select 1", timeout=600).error


@pytest.fixture
def far(monkeypatch):
    """Makes a URL on loopback count as one on another machine."""
    monkeypatch.setattr("triggerer.connections.connection.LOCAL_NAMES", ())
    return lambda url: url.replace("127.0.0.1", "localhost")


def test_mysql_on_another_machine_gets_verified_tls_unless_the_connection_says_not(connect, mariadb, far):
    connect(far(mariadb.url()))
    refused = ask(CIPHER, timeout=600)
    assert refused.checks == 1 and "certificate verify failed" in refused.error
    encrypted = {f"verify={mariadb.ca}": True, "ssl_mode=PREFERRED": True, "ssl_mode=disabled": False, "ssl=0": False}
    for extras, expected in encrypted.items():
        connect(f"{far(mariadb.url())}?{extras}")
        assert bool(value_of(CIPHER)) is expected, extras


async def test_a_server_on_another_machine_with_no_tls_is_refused_with_the_way_out(connect, warehouse, far, program):
    async with MariaDb(program, "--skip-ssl") as plain:
        for url, way_out, lenient in (
            (warehouse, "sslmode=disable", "sslmode=prefer"),
            (plain.url(), "ssl_mode=disabled", "ssl_mode=preferred"),
        ):
            connect(far(url))
            with pytest.raises(UsageError, match=f"does not offer TLS.*{way_out}"):
                await SqlTrigger("db", "select 1").check()
            for extras in (way_out, lenient):
                connect(f"{far(url)}?{extras}")
                assert await SqlTrigger("db", "select 1").check()
        await close_clients()
    connect(far(warehouse))
    with pytest.raises(UsageError, match="sslmode=disable"):
        await anext(PostgresNotifyTrigger("orders", "db").run())


def test_postgres_follows_sslmode_and_require_also_verifies(connect, far):
    server, authority = (
        Postgres(options="-c ssl=on -c ssl_cert_file=server.pem -c ssl_key_file=server.pem"),
        trustme.CA(),
    )
    pem, ca = server.folder / "data" / "server.pem", server.folder / "ca.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("another.example").private_key_and_cert_chain_pem.write_to_path(pem)
    pem.chmod(0o600)
    os.chown(pem, server.folder.stat().st_uid, -1)
    encrypted = {"": True, "sslmode=disable": False, "sslmode=require&verify=false": True}
    encrypted |= {f"sslmode=verify-ca&sslrootcert={ca}": True}
    with server:
        for extras, expected in encrypted.items():
            connect(f"{server.url()}?{extras}")
            assert value_of("select ssl from pg_stat_ssl where pid = pg_backend_pid()") is expected
        for extras in ("sslmode=require", f"sslmode=verify-full&sslrootcert={ca}"):
            connect(f"{server.url()}?{extras}")
            assert "certificate verify failed" in ask("select 1", timeout=600).error
        connect(far(server.url()))
        assert "certificate verify failed" in ask("select 1", timeout=600).error


async def test_queries_work_behind_pgbouncer_and_still_cannot_write(connect, warehouse, postgres, program):
    port, folder = free_port(), postgres.folder
    (folder / "users").write_text('"postgres" ""\n')
    (folder / "pooler.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 2\n"
        f"auth_type = trust\nauth_file = {folder}/users\n"
    )
    user = postgres.account and postgres.account.pw_uid
    with subprocess.Popen([program("pgbouncer"), "-q", folder / "pooler.ini"], user=user, cwd="/") as pooler:
        try:
            connect(warehouse.replace(str(postgres.port), str(port)))
            await until(lambda: ask("select 1").result)
            answers = await asyncio.gather(*(SqlTrigger("db", "select %s", [n]).check() for n in range(1, 50)))
            assert [answer.payload for answer in answers] == list(range(1, 50))
            assert "read-only" in ask("delete from days").error
        finally:
            await close_clients()
            pooler.kill()


async def test_a_session_that_the_server_ended_while_idle_costs_no_check(connect, mariadb, warehouse, postgres):
    for url, port in ((warehouse, postgres.port), (mariadb.url(), mariadb.port)):
        async with Gate(port, open=True) as gate:
            connect(url.replace(f":{port}/", f":{gate.port}/"))
            for _ in range(3):
                assert await SqlTrigger("db", "select 1").check()
                gate.drop_connections()
            gate.open = False
            with pytest.raises(PassingFault):
                await SqlTrigger("db", "select 1").check()
            await close_clients()


async def test_a_wrong_query_keeps_its_session_and_one_that_the_server_cut_is_not_repeated(connect, mariadb, warehouse):
    for url, who in ((mariadb.url(), "select connection_id()"), (warehouse, "select pg_backend_pid()")):
        connect(url)
        first = await SqlTrigger("db", who).check()
        for wrong in ("select 1 from nowhere", "select (select size from days) from days"):
            with pytest.raises(Explained):
                await SqlTrigger("db", wrong).check()
        assert await SqlTrigger("db", who).check() == first
    # On a new session this would only give no rows.
    cuts_itself = "select pg_cancel_backend(pg_backend_pid()), pg_sleep(60) where pg_backend_pid() = %s"
    with pytest.raises(PassingFault, match="canceling statement"):
        await SqlTrigger("db", cuts_itself, [first.payload]).check()
    await close_clients()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_server_that_hangs_up_at_any_point_of_the_start_is_a_passing_fault(connect, kind, monkeypatch):
    wait_for, delays = asyncio.wait_for, itertools.cycle([0, 0.05])

    async def late(work, timeout):
        """As on a busy loop, the hang-up may be seen before the driver has its new socket."""
        result = await wait_for(work, timeout)
        await asyncio.sleep(next(delays))
        return result

    monkeypatch.setattr(asyncio, "wait_for", late)

    async def main():
        async with Gate(None) as gate:
            connect(f"{kind}://user@127.0.0.1:{gate.port}/db")
            checks = [SqlTrigger("db", "select 1").check() for _ in range(20)]
            errors = await asyncio.gather(*checks, return_exceptions=True)
            await close_clients()
            return {repr(error) for error in errors if not isinstance(error, PassingFault)}

    assert uvloop.run(main()) == asyncio.run(main()) == set()


async def test_a_query_that_is_cut_is_ended_on_the_server(service, mariadb, warehouse, tmp_path):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"
    sqlite3.connect(tmp_path / "empty.db").execute("vacuum").connection.close()
    service.write(f"""
        from sensors import SqlSensor
        QUERIES = dict(pg="select pg_sleep(500)", my="select benchmark(1e12, 1)", lite={endless!r})
        with DAG("cut"):
            for name, sql in QUERIES.items():
                SqlSensor(task_id=name, conn_id=name, sql=sql, timeout=0, check_timeout=1.5)
        with DAG("cancelled"):
            SqlSensor(task_id="t", conn_id="pg", sql=QUERIES["pg"], deferrable=True, check_timeout=500)
    """)

    async def running():
        on_mysql = await mariadb.execute("select 1 from information_schema.processlist where info like 'select bench%'")
        return [*on_mysql, *await on_postgres(warehouse, "select from pg_stat_activity where wait_event = 'PgSleep'")]

    async def none_running():
        return not await running()

    urls = {"PG": warehouse, "MY": mariadb.url(), "LITE": f"sqlite:///{tmp_path}/empty.db"}
    await service.serve(**{f"TRIGGERER_CONN_{name}": url for name, url in urls.items()})
    assert all("was cut" in task.error for task in (await service.run("cut")).tasks)
    await until(none_running)
    run = await service.client.start("cancelled")
    await until(running)
    await service.client.cancel(run)
    await until(none_running)


async def test_500_waits_with_their_own_functions_take_no_slot_and_at_most_10_connections(service, postgres):
    url = await postgres.new_database()
    await on_postgres(url, "create table level as select -1 as n")
    service.write("""
        from sensors import SqlSensor
        with DAG("d"):
            for n in range(500):
                SqlSensor(task_id=str(n), conn_id="db", sql="select n, %s from level", parameters=[n % 50],
                          success=lambda level, n=n: level > n, deferrable=True, poke_interval=2)
    """)
    await service.serve("--slots", "2", TRIGGERER_CONN_DB=url)
    run, seen = await service.client.start("d"), []

    async def watch():
        link = await asyncpg.connect(url)
        try:
            while True:
                seen.append([row[0] for row in await link.fetch(SESSIONS)])
                await asyncio.sleep(0.01)
        finally:
            await link.close()

    watcher = asyncio.create_task(watch())
    await service.reach("deferred", 500)
    assert await service.count("running") == 0
    await on_postgres(url, "update level set n = 500")
    result = await service.client.wait(run, timeout=120)
    watcher.cancel()
    assert {task.result for task in result.tasks} == {500}
    assert 0 < max(map(len, seen)) <= 10 and not any("idle in transaction" in states for states in seen)


SESSIONS = """select state from pg_stat_activity
              where application_name = 'triggerer-sensor' and datname = current_database()"""


async def test_equal_queries_share_a_request_and_unequal_ones_do_not(connect, warehouse):
    connect(warehouse)
    triggers = [SqlTrigger("db", "select clock_timestamp(), %s", [1]) for _ in range(20)]
    answers = await asyncio.gather(*await SqlTrigger.check_many(triggers))
    await close_clients()
    assert len({trigger.batch_key() for trigger in triggers}) == len({answer.payload for answer in answers}) == 1
    assert len({SqlTrigger("db", "select %s", [value]).batch_key() for value in (1, True, 1.0, "1")}) == 4
