"""Gives a service work: runs and backfills."""

import itertools
import secrets
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from triggerer import values
from triggerer.authoring.parameters import end_moment, identifier, run_moment
from triggerer.authoring.schedule import Schedule, run_id_of
from triggerer.client.names import Names, When, date_range
from triggerer.client.records import Run
from triggerer.errors import UsageError

MAX_CONF_BYTES = 1024 * 1024
MAX_BACKFILL = 100_000
_TASKS_PER_BATCH = 2000
_BYTES_PER_BATCH = 32 * 1024 * 1024


def encode_conf(conf: Mapping[str, Any] | None) -> str:
    if conf is not None and not isinstance(conf, Mapping):
        raise UsageError(f'conf must be an object such as {{"key": "value"}}; got {conf!r:.100}')
    return values.encode(dict(conf), "conf", limit=MAX_CONF_BYTES) if conf else "{}"


def new_run_id() -> str:
    return f"manual__{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}_{secrets.token_hex(6)}"


def run_dates(
    logical_date: When | None, timezone: str, schedule: str | None
) -> tuple[datetime | None, datetime | None]:
    """The logical date and the start of the data interval of a run started by hand. None stands for now."""
    if logical_date is None:
        return None, None
    fired = run_moment(logical_date, "logical_date", ZoneInfo(timezone))
    if not schedule:
        return fired, fired
    timetable = msgspec.json.decode(schedule, type=Schedule).without_limits()
    # A date with no time stands for that day's first firing, so that the run has the interval of a scheduled one.
    last = end_moment(logical_date, "logical_date", ZoneInfo(timezone))
    fired = next(timetable.on_every_day().between(fired, last), fired)
    return fired, timetable.interval_start(fired)


class Starting(Names):
    async def start(
        self,
        dag_id: str,
        conf: Mapping[str, Any] | None = None,
        run_id: str | None = None,
        logical_date: When | None = None,
    ) -> Run:
        """Start a run. It is durable when this returns. A `run_id` that the DAG already has starts nothing new."""
        return (await self.start_many(dag_id, [conf], [run_id], logical_date))[0]

    async def start_many(
        self,
        dag_id: str,
        confs: Iterable[Mapping[str, Any] | None],
        run_ids: Iterable[str | None] | None = None,
        logical_date: When | None = None,
    ) -> list[Run]:
        """Start one run for each conf, in a few statements. All the input is checked before any run is made."""
        texts = [encode_conf(conf) for conf in confs]
        given = [None] * len(texts) if run_ids is None else list(run_ids)
        if len(given) != len(texts):
            raise UsageError(f"there are {len(given)} run ids for {len(texts)} confs; give one for each")
        stem = new_run_id()
        names = [
            identifier(name, "run_id") if name is not None else f"{stem}_{place}" if len(given) > 1 else stem
            for place, name in enumerate(given)
        ]
        dag = await self._find_dag(dag_id)
        dates = run_dates(logical_date, dag["timezone"], dag["schedule"])
        made = await self._make(
            dag, [(name, text, *dates) for name, text in zip(names, texts, strict=True)], by_hand=True
        )
        # An id of our own making is new even if a reply was lost and the statement repeated.
        return [
            Run(dag_id, name, own is None or made.pop(name, False), dag["paused"])
            for name, own in zip(names, given, strict=True)
        ]

    async def backfill(self, dag_id: str, start: When, end: When, conf: Mapping[str, Any] | None = None) -> list[Run]:
        """Make the runs that the schedule has from `start` through `end`, which as a date means that whole day.

        They run oldest first, `max_active_runs` at a time. Those that exist already are left as they are.
        """
        dag = await self._find_dag(dag_id)
        if not dag["schedule"]:
            raise UsageError(f"{dag_id} has no schedule to fill in; use `triggerer start {dag_id} --logical-date DATE`")
        zone = ZoneInfo(dag["timezone"])
        first, last = date_range(run_moment(start, "the start", zone), end, zone)
        if first > datetime.now(UTC):
            raise UsageError("that range has not begun; the scheduler makes its runs when their time comes")
        schedule = msgspec.json.decode(dag["schedule"], type=Schedule).without_limits()
        if schedule.days_off and first.astimezone(zone).date() < schedule.days_off.first:
            raise UsageError(
                f"the skip_dates of {dag_id} are known from {schedule.days_off.first} on; give it an earlier start_date"
            )
        dates = list(itertools.islice(schedule.between(first, min(last, datetime.now(UTC))), MAX_BACKFILL + 1))
        if len(dates) > MAX_BACKFILL:
            raise UsageError(f"that range holds more than {MAX_BACKFILL:,} runs; fill it in parts")
        text = encode_conf(conf)
        rows = [(run_id_of(fired), text, fired, schedule.interval_start(fired)) for fired in dates]
        made = await self._make(dag, rows, by_hand=False)
        return [Run(dag_id, row[0], row[0] in made, dag["paused"]) for row in rows]

    async def _make(self, dag: Any, rows: list[tuple[str, str, Any, Any]], by_hand: bool) -> dict[str, bool]:
        largest = max((len(row[1]) for row in rows), default=1)
        size = max(min(_TASKS_PER_BATCH // dag["size"], _BYTES_PER_BATCH // largest), 1)
        made: dict[str, bool] = {}
        for first in range(0, len(rows), size):
            # The store reads a missing column as nulls, and asyncpg is slow to send those.
            columns = [each if any(each) else None for each in zip(*rows[first : first + size], strict=True)]
            [(names,)] = await self._fetch("make_runs", dag["dag_id"], *columns, by_hand)
            made |= dict.fromkeys(names, True)
        return made
