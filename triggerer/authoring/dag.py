"""A DAG: tasks, the order between them, and when to run them."""

from __future__ import annotations

import copy
import functools
import operator
import sys
import zoneinfo
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextvars import Token
from datetime import date, datetime, timedelta, timezone, tzinfo
from types import FrameType
from typing import Any, Self, Unpack

from triggerer.authoring.assets import AssetCondition, EachEvent
from triggerer.authoring.context import Context
from triggerer.authoring.cron import cron_line
from triggerer.authoring.days_off import SkipDates, as_test
from triggerer.authoring.from_airflow import AirflowArgs
from triggerer.authoring.graph import Callbacks, Graph, as_callbacks, current_dag
from triggerer.authoring.operator import BaseOperator
from triggerer.authoring.parameters import (
    constructor_parameters,
    end_moment,
    identifier,
    refuse_unknown,
    run_moment,
    seconds,
    whole_number,
)
from triggerer.authoring.schedule import Schedule
from triggerer.errors import UsageError, nearest, place

MAX_TASKS = 100_000

#: The global in which a module's DAGs collect, whether or not it gives them names.
MODULE_DAGS = "__dags__"


class DAG:
    """A pipeline. Tasks made inside `with DAG(...)` belong to it.

    `schedule` is None, a cron line, a preset such as "@daily", a timedelta, assets, or `asset.each()`.
    `skip_dates` are days on which it does not fire: a container of dates, or a function of a date. `max_active_runs` is
    16 for scheduled runs unless it is set; once set, it holds back runs started by hand too.
    """

    def __init__(
        self,
        dag_id: str,
        *,
        schedule: str | timedelta | AssetCondition | Sequence[AssetCondition] | EachEvent | None = None,
        timezone: str | tzinfo | None = None,
        start_date: datetime | date | str | None = None,
        end_date: datetime | date | str | None = None,
        catchup: bool = False,
        skip_dates: SkipDates = None,
        max_active_runs: int | None = None,
        retention_days: float | None = None,
        is_paused_upon_creation: bool = False,
        default_args: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        user_defined_macros: Mapping[str, Any] | None = None,
        on_success_callback: Callbacks = None,
        on_failure_callback: Callbacks = None,
        description: str | None = None,
        tags: Sequence[str] | None = None,
        doc_md: str | None = None,
        **unknown: Unpack[AirflowArgs],
    ) -> None:
        refuse_unknown("DAG", unknown, constructor_parameters(DAG))
        self.dag_id = identifier(dag_id, "dag_id")
        self.default_args = dict(default_args or {})
        default_start, default_end = self.default_args.pop("start_date", None), self.default_args.pop("end_date", None)
        start_date, end_date = start_date or default_start, end_date or default_end
        self.timezone = _zone(timezone or _zone_of(start_date, schedule))
        self.start_date = run_moment(start_date, "start_date", self.timezone) if start_date else None
        self.end_date = end_moment(end_date, "end_date", self.timezone) if end_date else None
        if self.start_date and self.end_date and self.end_date < self.start_date:
            raise UsageError("end_date is before start_date")
        self.schedule: Schedule | None = None
        self.assets: AssetCondition | None = None
        #: If each event gets a run of its own: the functions of `each`, by the field that they give.
        self.per_event: dict[str, Callable[[Any], Any]] | None = None
        self._read_schedule(schedule, bool(catchup))
        if skip_dates is not None and not self.schedule:
            raise UsageError("skip_dates needs a schedule that is a cron line, a preset or a timedelta")
        self.is_day_off = None if skip_dates is None else as_test(skip_dates)
        if retention_days is not None and not (type(retention_days) in (int, float) and retention_days >= 0):
            raise UsageError(f"retention_days must be a number of days, not below 0; got {retention_days!r}")
        self.retention = None if retention_days is None else seconds(retention_days * 86400, "retention_days")
        self.max_active_runs = None if max_active_runs is None else whole_number(max_active_runs, "max_active_runs", 1)
        self.is_paused_upon_creation = bool(is_paused_upon_creation)
        self.params: dict[str, Any] = dict(params or {})
        self.user_defined_macros = dict(user_defined_macros or {})
        self.callbacks = as_callbacks(success=on_success_callback, failure=on_failure_callback)
        self.description, self.doc_md = description, doc_md
        self.tags = [tags] if isinstance(tags, str) else list(tags or ())
        self.task_dict: dict[str, BaseOperator] = {}
        self._repeats: Counter[str] = Counter()
        self._entered: list[Token[Graph | None]] = []
        #: Gives a task as it is in one run, for a DAG whose tasks depend on the run's conf.
        self.task_for_run: Callable[[BaseOperator, Context], BaseOperator] | None = None
        self.source, self.defined_at = self._register()

    def _read_schedule(self, schedule: object, catchup: bool) -> None:
        if isinstance(schedule, str | timedelta):
            every = seconds(schedule, "schedule") if isinstance(schedule, timedelta) else None
            if every is not None and every < 1:
                raise UsageError("a schedule's interval must be at least one second")
            if catchup and not self.start_date:
                raise UsageError("catchup=True needs a start_date to catch up from")
            cron = cron_line(schedule) if isinstance(schedule, str) else None
            self.schedule = Schedule(cron, every, self.timezone.key, self.start_date, self.end_date, catchup)
        elif schedule is not None:
            parts: list[Any] = list(schedule) if isinstance(schedule, list | tuple | set) else [schedule]
            if len(parts) == 1 and isinstance(each := parts[0], EachEvent):
                parts, self.per_event = [each.assets], each.functions
            if not parts or not all(isinstance(part, AssetCondition) for part in parts):
                raise UsageError(
                    "schedule must be None, a cron line, a preset, a timedelta or assets, or one (a | b).each(); "
                    f"got {schedule!r}"
                )
            self.assets = functools.reduce(operator.and_, parts)

    def _register(self) -> tuple[str, str]:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        if frame is None:
            return "?", "?"
        frame.f_globals.setdefault(MODULE_DAGS, []).append(self)
        return frame.f_code.co_filename, place(frame.f_code.co_filename, frame.f_lineno)

    def emptied(self) -> Self:
        """A copy with no tasks, which is not one of its file's DAGs."""
        other = copy.copy(self)
        other.task_dict, other._repeats, other._entered, other.task_for_run = {}, Counter(), [], None
        return other

    def local(self, timestamp: float) -> datetime:
        """A moment in the DAG's zone, to which a duration adds as the schedule counts.

        Python adds by the wall clock, which with a fixed offset is elapsed time. A repeated hour's second pass always
        has one, since a sum would fall back into the first.
        """
        shown = datetime.fromtimestamp(timestamp, self.timezone)
        is_elapsed = shown.fold or (self.schedule and self.schedule.counts_elapsed_time)
        if not is_elapsed or self.timezone.key == "UTC":
            return shown
        return shown.replace(tzinfo=timezone(shown.utcoffset() or timedelta(), shown.tzname() or ""))

    @property
    def tasks(self) -> list[BaseOperator]:
        return list(self.task_dict.values())

    def add_task(self, task: BaseOperator) -> None:
        existing = self.task_dict.setdefault(task.task_id, task)
        if existing is not task:
            raise UsageError(
                f"DAG {self.dag_id!r} already has a task {task.task_id!r}, at {existing.defined_at}; "
                "give each task its own task_id"
            )
        if len(self.task_dict) > MAX_TASKS:
            raise UsageError(f"DAG {self.dag_id!r} has more than {MAX_TASKS:,} tasks; split it, or start more runs")
        task.dag = self

    def remove_task(self, task: BaseOperator) -> None:
        """Take a task out again, as when it becomes a part of another."""
        if self.task_dict.get(task.task_id) is task:
            del self.task_dict[task.task_id]

    def unused_task_id(self, name: str) -> str:
        """`name`, or `name__1`, `name__2` and so on, for a @task function that is called again."""
        candidate = name
        while candidate in self.task_dict:
            self._repeats[name] += 1
            candidate = f"{name}__{self._repeats[name]}"
        return candidate

    def __enter__(self) -> Self:
        self._entered.append(current_dag.set(self))
        return self

    def __exit__(self, *exception: object) -> None:
        current_dag.reset(self._entered.pop())

    def __repr__(self) -> str:
        return f"<DAG {self.dag_id}>"


def _zone_of(start_date: object, schedule: object) -> str:
    """The name of the zone of a `start_date`, which is the DAG's when it names none."""
    zone = getattr(start_date, "tzinfo", None)
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if not name and isinstance(start_date, datetime) and start_date.utcoffset() and isinstance(schedule, str):
        raise UsageError("start_date has an offset but no named zone to run the schedule in; add timezone='Area/City'")
    return name or "UTC"


def _zone(zone: str | tzinfo) -> zoneinfo.ZoneInfo:
    name = str(getattr(zone, "key", zone)).strip()
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = {each.lower(): each for each in zoneinfo.available_timezones()}
        if name.lower() in known:
            return zoneinfo.ZoneInfo(known[name.lower()])
        raise UsageError(
            f"timezone {name!r} is not a name such as 'Europe/Berlin'{nearest(name, known.values())}"
        ) from None
