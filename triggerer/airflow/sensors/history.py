"""What sensors have cost, and which went back to workers, from Airflow's database. It only reads."""

import contextlib
import json
from collections import defaultdict
from datetime import datetime
from typing import Any

import msgspec
from airflow.models import xcom
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.taskreschedule import TaskReschedule
from airflow.utils.session import create_session
from sqlalchemy import exists, func, select
from sqlalchemy.orm import object_session

from triggerer.airflow.sensors.records import PROGRESS_KEY
from triggerer.airflow.task_view import KEY

_xcoms = (getattr(xcom, "XComModel", None) or xcom.BaseXCom).__table__


class Cost(msgspec.Struct):
    running_seconds: float = 0  # From start to end of the tries that were not converted.
    rescheduled_seconds: float = 0
    worker_starts: int = 0
    converted: int = 0
    went_back: dict[str, int] = {}


def _progress_of(task: Any) -> list[Any]:
    return [_xcoms.c.key == PROGRESS_KEY, *(_xcoms.c[name] == getattr(task, name) for name in KEY)]


def _cause(value: Any) -> str:
    with contextlib.suppress(ValueError, AttributeError):  # A custom XCom backend stores only a reference here.
        while isinstance(value, str | bytes):
            value = json.loads(value)
        return str(value.get("went_back", ""))
    return ""


def went_back(task: Any) -> str:
    """Why workers make this task instance's checks, if they took them back."""
    return _cause(object_session(task).scalar(select(_xcoms.c.value).where(*_progress_of(task))))


def costs(dag_ids: list[str], since: datetime) -> defaultdict[tuple[str, str], Cost]:
    """By DAG and task."""
    found: defaultdict[tuple[str, str], Cost] = defaultdict(Cost)
    with create_session() as session:

        def totals(table: Any, total: Any, *conditions: Any, joined: Any = None) -> list[tuple[Cost, Any]]:
            key = table.dag_id, table.task_id
            query = select(*key, total).select_from(table).where(table.dag_id.in_(dag_ids), *conditions)
            rows = session.execute((query.join(joined) if joined else query).group_by(*key))
            return [(found[dag_id, task_id], value or 0) for dag_id, task_id, value in rows]

        for tries in (TaskInstance, TaskInstanceHistory):
            unconverted = ~exists().where(*_progress_of(tries))
            for cost, seconds in totals(tries, func.sum(tries.duration), tries.end_date >= since, unconverted):
                cost.running_seconds += seconds
        pauses = TaskReschedule
        # Airflow 3 stores the end of a check as its start too, so the task's last check stands for each.
        lengths = func.sum(TaskInstance.duration if hasattr(pauses, "ti_id") else pauses.duration)
        for cost, seconds in totals(TaskInstance, lengths, pauses.end_date >= since, joined=pauses):
            cost.rescheduled_seconds = float(seconds)
        for cost, starts in totals(Log, func.count(), Log.event == "running", Log.dttm >= since):
            cost.worker_starts = starts
        stored = select(_xcoms.c.dag_id, _xcoms.c.task_id, _xcoms.c.value)
        recent = stored.where(_xcoms.c.key == PROGRESS_KEY, _xcoms.c.timestamp >= since)
        for dag_id, task_id, value in session.execute(recent):
            cost = found[dag_id, task_id]
            cost.converted += 1
            if cause := _cause(value):
                cost.went_back[cause] = cost.went_back.get(cause, 0) + 1
    return found
