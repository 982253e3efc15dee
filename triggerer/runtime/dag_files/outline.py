"""A DAG as plain data, checked: all that the store and the scheduler know of it."""

from __future__ import annotations

import ast
import functools
import graphlib
import hashlib
import inspect
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from triggerer.authoring import templates
from triggerer.authoring.context import CONTEXT_NAMES, fresh
from triggerer.authoring.dag import DAG
from triggerer.authoring.from_airflow import ALREADY_SO, advice
from triggerer.authoring.links import Output
from triggerer.authoring.operator import BaseOperator
from triggerer.authoring.operators import CallsPython
from triggerer.authoring.parameters import refuse_unknown
from triggerer.authoring.sensor import BaseSensorOperator, overrides
from triggerer.errors import UsageError
from triggerer.runtime.dag_files import preload

_LONGEST_RETRY_DELAY = 24 * 3600
_RESULT_IN_TEXT = re.compile(r"""\{\{ ti\.xcom_pull\(('[^']*'|"[^"]*"), 'return_value'\)""")  # See `Output.__str__`.


class TaskOutline(msgspec.Struct):
    """A row of `graph_task`."""

    position: int
    name: str
    operator: str
    upstreams: int
    downstream: list[int]
    trigger_rule: str
    pool: str
    pool_slots: int
    priority: int
    queue: str
    retries: int
    retry_delay: float
    retry_factor: float
    max_retry_delay: float
    timeout: float | None
    execution_timeout: float | None
    repeatable_start: bool
    repeatable_resume: bool
    callbacks: list[str]
    outlets: list[str]


class DagOutline(msgspec.Struct):
    dag_id: str
    file: str
    defined_at: str
    digest: str
    callbacks: list[str]
    size: int
    tasks: str  # `TaskOutline`s as JSON. A node only passes them on, and there may be 100,000.
    paused: bool
    description: str | None
    tags: list[str]
    timezone: str
    schedule: str | None
    assets: list[list[str]] | None
    max_active_runs: int | None


def outline(dag: DAG, file: str) -> DagOutline:
    """Raises UsageError, with the user's line, for a DAG that could not run."""
    tasks = dag.tasks
    if not tasks:
        raise UsageError(f"{dag.defined_at}: DAG {dag.dag_id!r} has no tasks; make them inside `with DAG(...):`")
    for task in tasks:
        _check_task(task, dag)
    _refuse_cycles(dag)
    _check_default_args(dag)
    positions = {task.task_id: position for position, task in enumerate(tasks)}
    upstreams = Counter(name for task in tasks for name in task.downstream_task_ids)
    outlines = msgspec.json.encode([_task_outline(task, positions, upstreams[task.task_id]) for task in tasks])
    callbacks = sorted(dag.callbacks)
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
        schedule=msgspec.json.encode(dag.schedule).decode() if dag.schedule else None,
        assets=[sorted({asset.name for asset in each}) for each in dag.assets.alternatives] if dag.assets else None,
        max_active_runs=dag.max_active_runs,
    )


def _check_default_args(dag: DAG) -> None:
    """They are often shared, so they may be meant for an operator that this file does not import."""
    names = [name for name in dag.default_args if "conn_id" not in name]
    if names and not preload.known_parameters().union(ALREADY_SO).issuperset(names):
        preload.built_in_sensors()
    known = preload.known_parameters() if names else frozenset()
    unknown = {name: dag.default_args[name] for name in names if name not in known}
    refuse_unknown(f"{dag.defined_at}: in default_args, a task", unknown, known)


def _refuse_cycles(dag: DAG) -> None:
    for task in dag.tasks:
        for name in task.downstream_task_ids:
            if name not in dag.task_dict:
                raise UsageError(f"{task.defined_at}: {name!r} is a part of another task, so link to that one instead")
    try:
        graphlib.TopologicalSorter({task.task_id: task.downstream_task_ids for task in dag.tasks}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise UsageError(
            f"{dag.task_dict[cycle[0]].defined_at}: DAG {dag.dag_id!r} has a cycle: {' >> '.join(cycle)}; "
            "remove one of these links"
        ) from None


def _check_task(task: BaseOperator, dag: DAG) -> None:
    """Find now what would otherwise fail only when the task runs, perhaps after hours of waiting."""
    try:
        for field in dict.fromkeys([*task.template_fields, *task.code_fields]):
            if not hasattr(task, field):
                raise UsageError(f"template_fields names {field!r}, which {type(task).__name__}.__init__ does not set")
            fresh(getattr(task, field), functools.partial(_check_value, task, dag, field))
        if isinstance(task, CallsPython) and type(task).__module__.startswith("triggerer."):
            _check_arguments(task)
    except UsageError as error:
        raise UsageError(f"{task.defined_at}: {error}") from None


def _check_value(task: BaseOperator, dag: DAG, field: str, value: Any) -> None:
    safe_way = task.code_fields.get(field)
    if safe_way and isinstance(value, Output):
        raise templates.refuse_outside_text(field, "another task's result", safe_way)
    if templates.is_template(value):
        templates.check(value, field, safe_way)
        # A result inside an f-string orders the two tasks, as one that is passed whole does.
        for name in map(ast.literal_eval, _RESULT_IN_TEXT.findall(value)):
            if name in dag.task_dict:
                dag.task_dict[name].link_to(task)


def _check_arguments(task: CallsPython) -> None:
    args, kwargs = task.op_args or (), task.op_kwargs or {}
    if inspect.isfunction(task.python_callable) and isinstance(args, list | tuple) and isinstance(kwargs, dict):
        _check_call(task.python_callable, len(args), tuple(kwargs))


@functools.lru_cache(maxsize=256)
def _check_call(function: Callable[..., Any], positional: int, names: tuple[str, ...]) -> None:
    called = f"{function.__name__}()"
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        given = signature.bind_partial(*range(positional), **dict.fromkeys(names)).arguments
    except TypeError as error:
        raise UsageError(f"{called}: {error}") from None
    for name, each in signature.parameters.items():
        if name in given or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if each.default is each.empty and name not in {*CONTEXT_NAMES, "context", "templates_dict"}:
            raise UsageError(
                f"{called} gets no value for {name!r}, which is not in the context either{advice(name, CONTEXT_NAMES)}"
            )
        # Airflow's context lacks these two, so a function that moved over means something else by them.
        if name in ("state", "events") and each.default is not each.empty and each.default:
            raise UsageError(f"{called} would get the context's {name!r} in place of its default; rename the parameter")


def _task_outline(task: BaseOperator, positions: dict[str, int], upstreams: int) -> TaskOutline:
    sensor = task if isinstance(task, BaseSensorOperator) else None
    only_checks = sensor is not None and not overrides(task, "execute")
    most = max(_LONGEST_RETRY_DELAY, task.retry_delay) if task.max_retry_delay is None else task.max_retry_delay
    return TaskOutline(
        position=positions[task.task_id],
        name=task.task_id,
        operator=type(task).__name__,
        upstreams=upstreams,
        downstream=sorted(positions[name] for name in task.downstream_task_ids),
        trigger_rule=task.trigger_rule,
        pool=task.pool,
        pool_slots=task.pool_slots,
        priority=task.priority_weight,
        queue=task.queue,
        retries=task.retries,
        retry_delay=task.retry_delay,
        retry_factor=task.retry_exponential_backoff,
        max_retry_delay=most,
        timeout=sensor.timeout if sensor else None,
        execution_timeout=task.execution_timeout,
        repeatable_start=only_checks,
        repeatable_resume=only_checks and not overrides(task, "execute_complete"),
        callbacks=sorted(task.callbacks.keys() - {"execute"}),
        outlets=sorted({asset.name for asset in task.outlets}),
    )
