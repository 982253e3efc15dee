"""The states that many external-task waits ask for, in one query for tasks and one for runs."""

from datetime import datetime
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import and_, null, or_, select

_runs, _tasks = DagRun.__table__, TaskInstance.__table__
_date = _runs.c["logical_date" if "logical_date" in _runs.c else "execution_date"]


def external_states(asked: list[tuple[str, list[str], list[str], list[datetime]]]) -> list[Any]:
    """For entries of a DAG, task ids, run ids and dates: rows of DAG, run, date, task and state.

    With no task ids the rows are of the runs themselves.
    """
    of_tasks: list[Any] = []
    of_runs: list[Any] = []
    for dag_id, task_ids, run_ids, dates in asked:
        runs = and_(_runs.c.dag_id == dag_id, or_(_runs.c.run_id.in_(run_ids), _date.in_(dates)))
        of_tasks.append(and_(runs, _tasks.c.task_id.in_(task_ids))) if task_ids else of_runs.append(runs)
    run = (_runs.c.dag_id, _runs.c.run_id, _date)
    joined = _runs.join(_tasks, and_(_tasks.c.dag_id == _runs.c.dag_id, _tasks.c.run_id == _runs.c.run_id))
    rows = []
    with create_session() as session:
        if of_tasks:
            rows += session.execute(
                select(*run, _tasks.c.task_id, _tasks.c.state).select_from(joined).where(or_(*of_tasks))
            )
        if of_runs:
            rows += session.execute(select(*run, null(), _runs.c.state).where(or_(*of_runs)))
    return [(dag_id, run_id, date and date.timestamp(), *rest) for dag_id, run_id, date, *rest in rows]
