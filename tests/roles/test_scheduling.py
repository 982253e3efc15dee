"""Schedules, backfills and limits on runs, through real schedulers."""

import asyncio
import itertools
import json
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.rig import until
from triggerer import UsageError

RECORD = """
from datetime import timedelta

@task
def record(dag_id, ts, ds, data_interval_start, data_interval_end, conf):
    mark(dag_id, ts=ts, ds=ds, start=data_interval_start.isoformat(), end=data_interval_end.isoformat(), conf=conf)

@task.sensor(deferrable=True, poke_interval=0.1)
async def held(dag_id):
    return flag(dag_id)
"""


async def runs(service, dag_id, state=None):
    rows = await service.sql("select * from run where dag_id = $1 order by logical_date", dag_id)
    return [row for row in rows if state in (None, row["state"])]


async def reach(service, dag_id, state, count):
    async def reached():
        return len(await runs(service, dag_id, state)) >= count

    await until(reached, step=0.2)
    return await runs(service, dag_id, state)


def most_at_once(rows):
    return max(sum(other["started_at"] <= row["started_at"] < other["ended_at"] for other in rows) for row in rows)


async def test_two_schedulers_make_each_run_once_through_both_clock_changes(service):
    service.write(f"""{RECORD}
nightly = dict(schedule="30 2 * * *", timezone="Europe/Berlin", catchup=True)
with DAG("spring", start_date="2024-03-30", end_date="2024-04-01", **nightly):
    record()
with DAG("autumn", start_date="2024-10-26", end_date="2024-10-28", **nightly):
    record()
with DAG("year", start_date="2024-01-01", end_date="2024-12-31", max_active_runs=5,
         is_paused_upon_creation=True, **nightly):
    record()
with DAG("latest", schedule="@daily", start_date="2024-01-01", end_date="2024-01-10"):
    record()
with DAG("ticks", schedule=timedelta(seconds=1), catchup=True, start_date="{datetime.now(UTC).isoformat()}"):
    record()
with DAG("once", schedule="@once"):
    record()
with DAG("new", schedule="0 0 29 2 *"):
    record()
with DAG("future", schedule="@hourly", start_date="2999-01-01"):
    record()
""")
    await asyncio.gather(service.serve(), service.serve("--roles", "scheduler"))
    assert await runs(service, "year") == []
    await service.client.unpause("year")
    year = await reach(service, "year", "success", 366)
    days = [(date(2024, 1, 1) + timedelta(days=n)).isoformat() for n in range(366)]
    assert sorted(mark["ds"] for mark in service.marks("year")) == days
    assert most_at_once(year) == 5

    for dag_id, expected in {
        "spring": ["2024-03-30T02:30:00+01:00", "2024-03-31T03:00:00+02:00", "2024-04-01T02:30:00+02:00"],
        "autumn": ["2024-10-26T02:30:00+02:00", "2024-10-27T02:30:00+02:00", "2024-10-28T02:30:00+01:00"],
        "latest": ["2024-01-10T00:00:00+00:00"],
    }.items():
        await reach(service, dag_id, "success", len(expected))
        marks = sorted(service.marks(dag_id), key=lambda mark: mark["ts"])
        assert [mark["ts"] for mark in marks] == [mark["end"] for mark in marks] == expected
        assert [mark["start"] for mark in marks[1:]] == expected[:-1]

    await reach(service, "ticks", "success", 3)
    await service.client.pause("ticks")
    before = len(await runs(service, "ticks"))
    await asyncio.sleep(1.5)
    assert len(await runs(service, "ticks")) == before
    await service.client.unpause("ticks")
    await reach(service, "ticks", "success", before + 3)
    dates = [row["logical_date"] for row in await runs(service, "ticks")]
    assert {later - earlier for earlier, later in itertools.pairwise(dates)} == {timedelta(seconds=1)}
    assert [len(await runs(service, dag_id)) for dag_id in ("once", "new", "future")] == [1, 0, 0]


async def test_backfill_logical_date_and_limits_on_runs(service):
    service.write(f"""{RECORD}
with DAG("nightly", schedule="0 2 * * *", timezone="Asia/Tokyo", start_date="2999-01-01", max_active_runs=1):
    record()
with DAG("default", schedule="@daily", start_date="2999-01-01"):
    held()
with DAG("limited", max_active_runs=2):
    held()
with DAG("busy", schedule=timedelta(seconds=1), max_active_runs=1, is_paused_upon_creation=True):
    held()
with DAG("overloaded", schedule=timedelta(seconds=1), max_active_runs=1):
    task(lambda: time.sleep(2.5), task_id="t")()
""")
    await service.serve()
    client = service.client
    await reach(service, "overloaded", "running", 1)
    by_hand = await client.start("overloaded")

    filled = await service.command("backfill", "nightly", "--from", "2024-02-28", "--to", "2024-03-01", "--json")
    assert [run["created"] for run in json.loads(filled.stdout)["runs"]] == [True] * 3
    again = await client.backfill("nightly", date(2024, 3, 1), "2024-03-02T02:00", {"n": 1})
    assert [run.created for run in again] == [False, True]
    assert most_at_once(await reach(service, "nightly", "success", 4)) == 1
    assert [(mark["ds"], mark["conf"]) for mark in service.marks("nightly")] == [
        ("2024-02-28", {}), ("2024-02-29", {}), ("2024-03-01", {}), ("2024-03-02", {"n": 1}),
    ]  # fmt: skip
    started = await service.command("start", "nightly", "--logical-date", "2024-06-02 02:00", "--wait")
    assert started.returncode == 0
    assert service.marks("nightly", ts="2024-06-02T02:00:00+09:00", start="2024-06-01T02:00:00+09:00")
    for arguments, message in [
        (("limited", "2024-01-01", "2024-01-02"), "has no schedule"),
        (("nightly", "2024-01-02", "2024-01-01"), "before its start"),
        (("nightly", "0001-01-01", "2024-01-01"), "the start"),
        (("busy", "2024-01-01", "2024-01-03"), "more than 100,000 runs"),
        (("nighty", "2024-01-01", "2024-01-02"), "did you mean 'nightly'"),
    ]:
        with pytest.raises(UsageError, match=message):
            await client.backfill(*arguments)

    # The default of 16 holds back only the schedule's runs; a limit that is set holds back all.
    await client.backfill("default", "2024-01-01", "2024-01-20")
    await client.start_many("default", [None] * 20)
    await client.start_many("limited", [None] * 5)
    assert [len(await runs(service, dag_id, "running")) for dag_id in ("default", "limited")] == [16 + 20, 2]
    await client.pause("limited")
    service.raise_flag("default")
    service.raise_flag("limited")
    await reach(service, "default", "success", 40)
    await reach(service, "limited", "success", 2)
    assert len(await runs(service, "limited", "queued")) == 3
    await client.unpause("limited")
    assert most_at_once(await reach(service, "limited", "success", 5)) == 2

    # A firing during a backfill is not lost, and does not wait for all of it.
    assert (await client.backfill("busy", "2024-01-01T00:00:00", "2024-01-01T00:00:09"))[0].paused
    await client.unpause("busy")
    await reach(service, "busy", "queued", 10)
    service.raise_flag("busy")
    ended = sorted(await reach(service, "busy", "success", 11), key=lambda row: row["started_at"])
    assert [row["logical_date"].year == 2024 for row in ended[:2]] == [True, False]
    assert most_at_once(ended) == 1

    # A schedule that always has a run due leaves a turn to one started by hand.
    assert (await client.wait(by_hand, timeout=60)).state == "success"


async def test_a_date_alone_means_that_days_firing_and_latest_is_the_run_made_last(service):
    service.write("""
        with DAG("d", schedule="0 2 * * 1-5", timezone="Europe/Berlin"):
            task(lambda ts, data_interval_start: [data_interval_start.isoformat(), ts], task_id="t")()
    """)
    await service.serve()
    for given, expected in {
        "2026-03-04": ["2026-03-03T02:00:00+01:00", "2026-03-04T02:00:00+01:00"],
        "2026-03-03 00:00": ["2026-03-02T02:00:00+01:00", "2026-03-03T00:00:00+01:00"],
        "2026-03-01": ["2026-02-27T02:00:00+01:00", "2026-03-01T00:00:00+01:00"],  # A Sunday has no firing.
    }.items():
        await service.client.start("d", logical_date=given)
        assert (await service.client.wait("d", "latest", timeout=60)).tasks[0].result == expected
