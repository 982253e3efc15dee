"""Runs tasks' and DAGs' callbacks, and triggers' `on_kill`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from triggerer.authoring.context import Context
from triggerer.authoring.parameters import call_with_context, signature_of
from triggerer.authoring.sensor import BaseSensorOperator
from triggerer.authoring.trigger import kill
from triggerer.connections.clients import resolved
from triggerer.errors import Explained, explain
from triggerer.runtime.calls import raised
from triggerer.runtime.dag_files.finding import find_dag, find_task, follow_move
from triggerer.runtime.messages import Called, RunCallback
from triggerer.waits.airflow_triggers import adapted, revived
from triggerer.waits.specs import read_spec


def run_callback(request: RunCallback) -> Called:
    """Run every function of the kind, whichever of them fail."""
    try:
        errors = [error for function in _callbacks(request) if (error := _error_of(function))]
    except Exception as error:
        return raised(error, None)
    return raised(Explained("\n".join(errors)), None) if errors else Called()


def _error_of(function: Callable[[], Any]) -> str | None:
    try:
        resolved(function())
    except (Exception, SystemExit) as error:
        return explain(error)
    return None


def _callbacks(request: RunCallback) -> list[Callable[[], Any]]:
    if request.spec:
        spec = read_spec(request.spec)
        follow_move(spec.classpath, request.job.id)
        return [functools.partial(kill, revived(spec.classpath, spec.arguments), request.detail)]
    if request.kind.startswith("dag_"):
        dag = find_dag(request.job)
        functions, context = dag.callbacks.get(request.kind.removeprefix("dag_"), []), Context(request.job, dag)
    else:
        task, context = find_task(request.job)
        if request.kind == "kill" and isinstance(task, BaseSensorOperator):
            return [
                functools.partial(kill, adapted(task.for_step(context).condition(context), request.job), request.detail)
            ]
        functions = task.callbacks.get(request.kind, [])
    context["ti"].state = request.task_state
    context["reason"] = request.detail
    context["exception"] = Explained(request.detail) if request.detail and request.kind != "skipped" else None
    return [functools.partial(_with_context, function, context) for function in functions]


def _with_context(function: Callable[..., Any], context: Context) -> Any:
    """A callback takes the context whole, as in Airflow, unless its parameters name values of it."""
    names, _ = signature_of(function if inspect.isroutine(function) else function.__call__)  # type: ignore[operator]
    whole = bool(names) and names[0] not in context
    return call_with_context(function, [context] if whole or not inspect.isfunction(function) else [], {}, context)
