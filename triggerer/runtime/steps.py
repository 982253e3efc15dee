"""Runs one step of a task: `execute`, or the method that an event resumes."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable
from typing import Any

from triggerer import values
from triggerer.authoring.clients import close_clients
from triggerer.authoring.context import Context, Job
from triggerer.authoring.host import host
from triggerer.authoring.operator import BaseOperator, Deferred
from triggerer.authoring.parameters import seconds, signature_of
from triggerer.authoring.sensor import BaseSensorOperator, overrides
from triggerer.authoring.trigger import BaseTrigger, PollingTrigger
from triggerer.errors import CodeMissing, UsageError, explain
from triggerer.runtime.dag_files.finding import find_task
from triggerer.runtime.messages import Deferral, Done, Outcome
from triggerer.settings import from_environment
from triggerer.waits.airflow_triggers import adapted
from triggerer.waits.options import SENSOR_TIMEOUT, Trouble, WaitOptions, grace, trouble_of, verdict
from triggerer.waits.part_records import use_up_signals
from triggerer.waits.specs import about, spec_of, write_spec
from triggerer.waits.wait import kind_of

QUEUE_GRACE_SECONDS = 600.0  # On a live node, a last check may have to wait its turn behind many others.
TIMER_LEAD_SECONDS = 10.0  # How long before its moment a far-off wait is taken by a node.
#: In place of a method's name: `execute` runs again, and the sensor that `kwargs` names gets the stored event.
EXECUTE_AGAIN = "execute again"


class WaitEnded(BaseException):
    """Carries the outcome of a wait on the worker, other than its event, out of the task's code."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def resolved(result: Any) -> Any:
    """The result of a call that may have been to an async function. An awaitable is never taken for a value."""
    while inspect.isawaitable(result):
        result = asyncio.run(_with_clients(result))
    return result


async def _with_clients(work: Awaitable[Any]) -> Any:
    try:
        return await work
    finally:
        await close_clients()


def run_step(job: Job) -> Done:
    try:
        task, context = find_task(job)
    except CodeMissing as error:
        return Done(_error_outcome(job, None, error))
    return run_task(task, context)


def run_task(task: BaseOperator, context: Context) -> Done:
    job = context.job
    try:
        try:
            task = task.for_step(context)
            result = resolved(_enter(task, context))
        except Deferred as deferred:
            try:
                return Done(deferral=_deferral(task, context, deferred))
            except UsageError as error:
                raise error.with_traceback(deferred.__traceback__) from None
        try:
            stored = values.encode(result, f"the result of {job.task_id}") if task.do_xcom_push else None
        except UsageError as error:  # A retry would do the work again, and end the same way.
            return Done(Outcome(job.id, job.token, "failed", error=explain(error, task.defined_at)))
        return Done(Outcome(job.id, job.token, "success", stored))
    except WaitEnded as ended:
        return Done(ended.outcome)
    except KeyboardInterrupt:
        if callable(on_kill := getattr(task, "on_kill", None)):
            on_kill()
        raise
    except BaseException as error:
        outcome = _error_outcome(job, task, error)
        if context.job.memory != job.memory:  # What a wait on the worker left, as a deferred one's event stores it.
            outcome.memory = context.job.memory
        return Done(outcome)


def _enter(task: BaseOperator, context: Context) -> Any:
    job = context.job
    if job.method is None or job.method == EXECUTE_AGAIN:
        checked_before = not job.first_step and isinstance(task, BaseSensorOperator) and task.mode == "reschedule"
        for callback in () if checked_before else task.callbacks.get("execute", ()):
            try:
                resolved(callback(context))
            except Exception as error:
                logging.getLogger("callback").error("on_execute_callback failed: %s", explain(error))
        return task.execute(context)
    if not hasattr(task, job.method):
        raise CodeMissing(f"{type(task).__name__} no longer has the method {job.method!r}")
    return getattr(task, job.method)(context, event=values.decode(job.event), **(values.decode(job.kwargs) or {}))


def _error_outcome(job: Job, task: BaseOperator | None, error: BaseException) -> Outcome:
    options = WaitOptions()
    if isinstance(task, BaseSensorOperator):
        options = WaitOptions(soft_fail=task.soft_fail, never_fail=task.never_fail)
    kind = verdict(options, trouble_of(error)) or "error"
    outcome = Outcome(job.id, job.token, kind, error=explain(error, task.defined_at if task else ""))
    if kind == "missing":
        outcome.value, outcome.due = str(from_environment().missing_code_timeout), host().now() + 1
    return outcome


def options_of(
    task: BaseOperator, job: Job, trigger: Any, paced_by_sensor: bool, timeout: float | None = None
) -> WaitOptions:
    """A wait's options. Its deadline is the nearest of the sensor's, the try's and this deferral's."""
    options = WaitOptions(
        started=job.first_started, check_timeout=from_environment().check_timeout, place=task.defined_at
    )
    options.number, limits = job.waits + 1, []
    if isinstance(trigger, PollingTrigger):
        options.interval = seconds(trigger.poke_interval, "poke_interval")
    if isinstance(task, BaseSensorOperator):
        # Read again, since a subclass may have set them after its base checked them.
        options.soft_fail, options.never_fail = bool(task.soft_fail), bool(task.never_fail)
        options.silent_fail = bool(task.silent_fail)
        options.check_timeout = seconds(task.check_timeout or options.check_timeout, "check_timeout")
        if paced_by_sensor:
            options.interval, options.backoff = (
                seconds(task.poke_interval, "poke_interval"),
                bool(task.exponential_backoff),
            )
            options.max_wait = None if task.max_wait is None else seconds(task.max_wait, "max_wait")
    if job.deadline is not None:
        limits.append((job.deadline, SENSOR_TIMEOUT, job.deadline - job.first_started))
    if job.try_deadline is not None:
        limits.append(
            (job.try_deadline, "execution_timeout", seconds(task.execution_timeout or 0, "execution_timeout"))
        )
    if timeout is not None:
        limits.append((host().now() + timeout, "the deferral's timeout", timeout))
    if limits:
        options.deadline, options.limit_name, options.limit_seconds = min(limits, key=lambda limit: limit[0])
    return options


def _deferral(task: BaseOperator, context: Context, deferred: Deferred) -> Deferral:
    job, trigger = context.job, adapted(deferred.trigger, context.job)
    _check_resumable(task, deferred)
    options = options_of(task, job, trigger, deferred.paced_by_sensor, deferred.timeout)
    plain = isinstance(task, BaseSensorOperator) and not overrides(task, "execute_complete")
    options.finishes = plain and deferred.method_name == "execute_complete" and bool(task.do_xcom_push)
    memory = context.stored_state()
    use_up_signals(job)
    spec = write_spec(spec_of(trigger, options, job.try_number))
    polling, start_at = isinstance(trigger, PollingTrigger), None
    if moment := type(trigger).not_before(trigger):
        start_at = min(moment.timestamp(), options.deadline or float("inf")) - TIMER_LEAD_SECONDS
    return Deferral(
        id=job.id,
        token=job.token,
        memory=memory,
        method=deferred.method_name,
        kwargs=values.encode(deferred.kwargs, "defer(): kwargs") if deferred.kwargs else None,
        classpath=kind_of(trigger),
        start_at=start_at,
        deadline=options.deadline,
        grace=grace(options, polling) + (QUEUE_GRACE_SECONDS if polling else 0),
        overdue=verdict(options, Trouble.TIMEOUT_IN_FAULT),
        limit_name=options.limit_name,
        has_on_kill=type(trigger).on_kill is not BaseTrigger.on_kill,
        about=about(trigger),
        spec=spec,
        signal=type(trigger).awaited_signal(trigger) if "awaited_signal" in vars(type(trigger)) else None,
        finishes=options.finishes,
        number=options.number,
    )


def _check_resumable(task: BaseOperator, deferred: Deferred) -> None:
    """Find a wrong signature now, not after hours of waiting."""
    method = getattr(task, deferred.method_name)
    names, takes_any = signature_of(getattr(method, "__func__", method))
    if not takes_any and (missing := [name for name in ("event", *deferred.kwargs) if name not in names]):
        raise UsageError(
            f"{type(task).__name__}.{deferred.method_name} has no parameter {missing[0]!r}; "
            f"it is called with (context, {', '.join(['event', *deferred.kwargs])})"
        )
