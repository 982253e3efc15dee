"""The rows that each hot statement reads do not grow with the database, whatever the planner knows of it."""

from datetime import datetime, timedelta

import asyncpg
import pytest
from msgspec.structs import astuple

from tests.rig import until
from tests.store.skewed import (
    DATE,
    DEFERRED,
    EARLY_DATE,
    ENDED,
    MANY,
    NO_DATE,
    QUIET,
    ROWS,
    RUNNING,
    SHAPES,
    WIDE,
)
from triggerer.store import schema
from triggerer.store.database import QUERIES
from triggerer.waits.records import Deferral, Outcome

FEW = MANY // 10
NODE, LAST = ("node", 1), 2**62
TASK, WAIT, OLD_TASK, WIDE_TASK = RUNNING << 20, DEFERRED << 20, ENDED << 20, WIDE << 20
WAITS = [(DEFERRED + n) << 20 for n in range(10)]
DEFERRAL = astuple(
    Deferral(TASK, RUNNING, None, "go_on", None, None, "triggerer", "a:B", None, None, 0, None, "", False, b"", b"",
             None, False, 1)
)  # fmt: skip
TAKERS = ([WAIT], [DEFERRED], [1], [False], ["rare"])
LOG = (TASK, 1, 2, "hi", 7)

#: What runs for each task, wait, check or page, or every second: a statement's name and its arguments.
HOT = [
    ("heartbeat", *NODE, 1, 1, False, False),
    ("write_and_claim", *NODE, *[None] * 5, 4, None),
    ("write_and_claim", *NODE, None, None, [astuple(Outcome(TASK, RUNNING, "success", "1"))], None, None, 4, [LOG]),
    ("write_and_claim", *NODE, *[None] * 3, [astuple(Outcome(TASK, RUNNING, "error", error="no"))], None, 0, None),
    ("write_and_claim", *NODE, [astuple(Outcome(WAIT, DEFERRED, "event", "1"))], *[None] * 3, [DEFERRAL], 4, None),
    ("adopt", *NODE, 0, 10),
    ("sweep", *NODE),
    ("take_notices", *NODE),
    ("settle_and_claim_callbacks", *NODE, [], 4),
    ("read_waits", WAITS),
    ("name_wait", WAIT),
    ("stored_events", WAITS),
    ("append_logs", [LOG]),
    ("write_check_logs", WAITS, ["{}"] * 10),
    ("take_remote_step", RUNNING, "runner", schema.build()),
    ("beat_remote_step", RUNNING, []),
    ("conf", TASK),
    ("events", TASK),
    ("dag_file", TASK),
    ("xcom_pull", [OLD_TASK, WIDE_TASK], [None, '["task_7"]'], ["rows", "return_value"]),
    ("xcom_push", [TASK, WAIT], [RUNNING, DEFERRED], ["rows", "rows"], ["1", "2"]),
    ("hold_wait", TASK, RUNNING, DEFERRAL),
    ("watch_dag", "quiet"),
    ("watch_dag", "busy"),
    ("watch_dag", "unknown"),
    *(
        ("external_states", dag_id, [DATE, EARLY_DATE, NO_DATE] * 2, [""] * 3 + ["task_1"] * 3)
        for dag_id in ("busy", "quiet")
    ),
    ("check_signals", *TAKERS, [True]),
    ("take_signals", *TAKERS),
    ("signalled_since", MANY - 5),
    ("signals_after", "rare", 1),
    ("signals_after", "common", 1),
    ("send_signal", "rare", None, "1", "", ""),
    ("forget_items", 1, [7, 8]),
    ("taken_messages", [7, 8]),
    ("due_schedules",),
    ("dags_with_events",),
    ("find_dag", "busy"),
    ("make_runs", "busy", ["new"], ["{}"], [None], [None], True),
    ("find_run", "busy", "run_100"),
    ("run_progress", ENDED),
    ("ended_runs", ["busy", "quiet"], ["run_100", "gone"]),
    ("run_result", "busy", "run_100"),
    ("task_states", DEFERRED),
    ("list_dags", "", 50, "quiet", None),
    *(("list_runs", dag_id, None, None, LAST, 20) for dag_id in (None, "busy", "quiet")),
    ("list_runs", "busy", None, datetime.fromisoformat(DATE), 1000, 20),
    *(("list_runs", dag_id, state, None, LAST, 20) for dag_id in (None, "busy") for state in ("failed", "cancelled")),
    ("zones", None),
    ("list_dated_runs", ["busy", "quiet"], [datetime.min] * 2, [datetime.max] * 2, None, None, LAST, 20),
    ("locate_run", "busy", "run_100", False),
    ("has_runs", "quiet"),
    ("has_runs", "unknown"),
    ("show_run", QUIET),
    ("locate_task", WIDE, "task_7"),
    ("list_tasks", DEFERRED, WAIT, 50, None),
    ("task_history", OLD_TASK, 100),
    ("read_log", OLD_TASK, None, 0),
    *(("find_waits", 0, 20, *[None] * 6, late) for late in (False, True)),
    ("fitting_waits", WAITS, "busy", *[None] * 5, False),
    ("show_waits", WAITS),
    ("later_wait", 0, 20),
    ("wait_texts", WAITS[0], WAITS[-1], "a", None, None, None, "faulted", True),
    ("interventions", OLD_TASK),
    ("ask_for_reports", WAITS, timedelta(0)),
    ("count_reports", WAITS, datetime.fromisoformat(DATE)),
    ("watchers", 0, 50),
]
# Rows from whole-table scans and entries from indexes, in this transaction.
READ = """
select relname, pg_stat_get_xact_tuples_returned(oid) from pg_class
where relnamespace = 'triggerer'::regnamespace and relkind in ('r', 'i')
"""


async def rows_read(connection, statement, arguments):
    """By table or index. What the statement changes is undone."""
    await connection.execute("begin")
    try:
        before = dict(await connection.fetch(READ))
        await statement.fetch(*arguments)
        return {name: count - before[name] for name, count in await connection.fetch(READ) if count > before[name]}
    finally:
        await connection.execute("rollback")


@pytest.mark.parametrize("plans", ["custom", "generic"])  # A prepared statement may get either.
@pytest.mark.parametrize("analyzed", ["never", "when empty", "when full"])
async def test_a_hot_statement_reads_few_rows_of_a_large_and_skewed_database(service, analyzed, plans):
    connection = await asyncpg.connect(service.url, server_settings={"search_path": "triggerer"})
    try:
        for (table,) in await connection.fetch("select tablename from pg_tables where schemaname = 'triggerer'"):
            await connection.execute(f"alter table {table} set (autovacuum_enabled = off)")
        await connection.execute(SHAPES + "analyze;" * (analyzed == "when empty"))
        await connection.execute(ROWS + "analyze;" * (analyzed == "when full"))
        await connection.execute(f"set plan_cache_mode = force_{plans}_plan; reset search_path")
        too_many = []
        for name, *arguments in HOT:
            read = await rows_read(connection, await connection.prepare(QUERIES[name]), arguments)
            if sum(read.values()) > FEW:
                too_many.append(f"{name}{str(arguments)[:60]}: { {key: n for key, n in read.items() if n > FEW / 4} }")
        assert not too_many, "\n".join(too_many)
    finally:
        await connection.close()


async def test_running_waits_are_counted_without_reading_their_rows(service):
    connection = await asyncpg.connect(service.url, server_settings={"search_path": "triggerer"})
    try:
        await connection.execute(SHAPES + ROWS + "update trigger set node = 'node', token = id;")

        async def vacuumed():  # Any older snapshot, such as autovacuum's of the catalog, keeps pages from being marked.
            await connection.execute("vacuum analyze trigger")
            return await connection.fetchval("select relallvisible = relpages from pg_class where relname = 'trigger'")

        await until(vacuumed)
        read = await rows_read(connection, await connection.prepare(QUERIES["wait_census"]), ())
        assert read["trigger_owned"] > FEW and "trigger" not in read
    finally:
        await connection.close()
