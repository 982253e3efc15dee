"""A DAG as plain data, checked: all that the store and the scheduler know of it."""

from __future__ import annotations

import hashlib

import msgspec

from triggerer.authoring.checks import check, fixed_settings
from triggerer.authoring.dag import DAG
from triggerer.authoring.days_off import days_off
from triggerer.authoring.operator import BaseOperator

_MOST_INPUTS = 8  # A claim reads their results under the state lock.


class DagOutline(msgspec.Struct):
    dag_id: str
    file: str
    defined_at: str
    digest: str
    callbacks: list[str]
    size: int
    tasks: str  # Rows of `graph_task`, as JSON. A node only passes them on, and there may be 100,000.
    paused: bool
    description: str | None
    tags: list[str]
    timezone: str
    schedule: str | None
    assets: list[list[str]] | None
    per_event: list[str] | None
    max_active_runs: int | None
    retention: float | None


def outline(dag: DAG, file: str) -> DagOutline:
    """Raises UsageError, with the user's line, for a DAG that could not run."""
    check(dag)
    tasks = dag.tasks
    positions = {task.task_id: position for position, task in enumerate(tasks)}
    upstreams: dict[str, list[int]] = {name: [] for name in positions}
    for position, task in enumerate(tasks):
        for name in task.downstream_task_ids:
            upstreams[name].append(position)
    outlines = msgspec.json.encode([_task_row(task, positions, upstreams[task.task_id]) for task in tasks])
    callbacks, schedule = sorted(dag.callbacks), dag.schedule
    if schedule and dag.is_day_off:
        schedule = msgspec.structs.replace(schedule, days_off=days_off(dag.is_day_off, dag.start_date))
    return DagOutline(
        dag_id=dag.dag_id,
        file=file,
        defined_at=dag.defined_at,
        digest=hashlib.sha256(outlines + msgspec.json.encode(callbacks)).hexdigest(),
        callbacks=callbacks,
        size=len(tasks),
        tasks=outlines.decode(),
        paused=dag.is_paused_upon_creation,
        description=dag.description and str(dag.description).replace("\0", ""),
        tags=[str(tag).replace("\0", "") for tag in dag.tags],
        timezone=dag.timezone.key,
        schedule=msgspec.json.encode(schedule).decode() if schedule else None,
        assets=[sorted({asset.name for asset in each}) for each in dag.assets.alternatives] if dag.assets else None,
        per_event=None if dag.per_event is None else list(dag.per_event),
        max_active_runs=dag.max_active_runs,
        retention=dag.retention,
    )


def _task_row(task: BaseOperator, positions: dict[str, int], upstreams: list[int]) -> msgspec.Raw:
    links = {
        "position": positions[task.task_id],
        "upstreams": len(upstreams),
        "downstream": sorted(positions[name] for name in task.downstream_task_ids),
        "inputs": upstreams if 0 < len(upstreams) <= _MOST_INPUTS else None,
    }
    return msgspec.Raw(msgspec.json.encode(links | fixed_settings(task)))
