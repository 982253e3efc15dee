"""Turns what a task waits for into the row that stores it."""

import math
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from triggerer import values
from triggerer.authoring.context import Context
from triggerer.authoring.moments import moment_in_run, read_moment
from triggerer.authoring.operator import BaseOperator, Deferred
from triggerer.authoring.parameters import seconds, signature_of
from triggerer.authoring.sensor import BaseSensorOperator, at_hand, overrides
from triggerer.authoring.trigger import BaseTrigger, PollingTrigger
from triggerer.errors import UsageError
from triggerer.host import host
from triggerer.memory import Memory
from triggerer.settings import from_environment
from triggerer.waits.airflow_triggers import adapted
from triggerer.waits.options import SENSOR_TIMEOUT, Trouble, WaitOptions, grace, verdict
from triggerer.waits.part_records import use_up_signals
from triggerer.waits.records import Deferral, Driver
from triggerer.waits.specs import about, spec_of, stored_form, write_spec
from triggerer.waits.wait import kind_of
from triggerer.wording import folded

QUEUE_GRACE_SECONDS = 600.0  # On a shared loop, a last check may have to wait its turn behind many others.
TIMER_LEAD_SECONDS = 10.0  # How long before its moment a far-off wait is taken by a node.


def deferral_of(
    task: BaseOperator, context: Context, deferred: Deferred, driver: Driver, frees_slot: bool = False
) -> Deferral:
    job, trigger, resume = context.job, adapted(deferred.trigger, context.job), deferred.resume
    if driver != "step" and is_tied_to_step(trigger):
        raise UsageError(
            "this wait cannot be deferred: it calls a function that the task's own code made or set, which no other "
            "process can find; make that sensor a task of its own, or give it deferrable=False"
        )
    options = _options_of(deferred.sensor or task, context, trigger, bool(deferred.sensor), deferred.timeout)
    options.frees_slot, on_shared_loop = frees_slot, driver != "step"
    if resume and not resume.sensor:
        _check_resumable(task, resume.method, resume.kwargs)
        plain = isinstance(task, BaseSensorOperator) and not overrides(task, "execute_complete")
        options.finishes = on_shared_loop and plain and resume.method == "execute_complete" and bool(task.do_xcom_push)
    memory = task.with_attributes(context.stored_state())
    if job.waits and memory:
        record = Memory.read(memory)
        memory = replace(record, settled=(context.settled or record).state).text()
    use_up_signals(job)
    spec = write_spec(spec_of(trigger, options, job.try_number))
    polling, start_at, cls, kind = isinstance(trigger, PollingTrigger), None, type(trigger), kind_of(trigger)
    if moment := cls.not_before(trigger):
        start_at = (
            min(moment.timestamp(), options.deadline or math.inf, options.late_at or math.inf) - TIMER_LEAD_SECONDS
        )
    deadline = options.deadline
    if options.timeout_at and deadline and deadline <= host().now():  # Its one check may have to wait for a node.
        deadline = min(filter(None, (deadline + QUEUE_GRACE_SECONDS, job.deadline, job.try_deadline)))
    return Deferral(
        id=job.id,
        token=job.token,
        memory=memory,
        method=resume.method if resume else None,
        kwargs=values.encode(resume.kwargs, "defer(): kwargs") if resume and resume.kwargs else None,
        sensor=resume.sensor if resume else None,
        driver=driver,
        classpath=kind,
        start_at=start_at,
        deadline=deadline,
        grace=grace(options, polling) + (QUEUE_GRACE_SECONDS if polling and on_shared_loop else 0),
        overdue=verdict(options, Trouble.TIMEOUT_IN_FAULT),
        limit_name=options.limit_name,
        has_on_kill=cls.on_kill is not BaseTrigger.on_kill,
        about=about(trigger),
        spec=spec,
        signal=cls.awaited_signal(trigger) if on_shared_loop and "awaited_signal" in vars(cls) else None,
        finishes=options.finishes,
        number=options.number,
        late_at=options.late_at,
        label=folded(f"{job.dag_id}/{job.task_id}\n{job.run_id}\n{kind}"),
    )


def is_tied_to_step(trigger: Any) -> bool:
    """Whether it refers to a function that only this process has."""
    if not at_hand or not isinstance(trigger, BaseTrigger):
        return False
    stored = stored_form(trigger)[1]
    return any(name in stored for name in list(at_hand))


def _options_of(task: BaseOperator, context: Context, trigger: Any, paced: bool, timeout: float | None) -> WaitOptions:
    """The deadline is the nearest of the sensor's, the try's and this deferral's."""
    job, timeout_at = context.job, None
    options = WaitOptions(job.first_started, check_timeout=from_environment().check_timeout, place=task.defined_at)
    options.number, limits = job.waits + 1, []
    if isinstance(trigger, PollingTrigger):
        options.interval = seconds(trigger.poke_interval, "poke_interval")
    if isinstance(task, BaseSensorOperator):
        # Read again, since a subclass may have set them after its base checked them.
        options.soft_fail, options.never_fail = bool(task.soft_fail), bool(task.never_fail)
        options.silent_fail = bool(task.silent_fail)
        options.check_timeout = seconds(task.check_timeout or options.check_timeout, "check_timeout")
        options.late_at, timeout_at = moments_of(task, context)
        if not task.stands_for_task(context):
            limits.append((host().now() + task.timeout, SENSOR_TIMEOUT, task.timeout))
        if paced:
            options.interval = seconds(task.poke_interval, "poke_interval")
            options.backoff = bool(task.exponential_backoff)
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
    if timeout_at and timeout_at < (options.deadline or math.inf):
        # One that is past, as in a backfill, still leaves the time for one check.
        options.deadline, options.limit_name = max(timeout_at, host().now()), SENSOR_TIMEOUT
        options.timeout_at = datetime.fromtimestamp(timeout_at, context.dag.timezone).isoformat(timespec="seconds")
    return options


def moments_of(task: BaseSensorOperator, context: Context) -> list[float | None]:
    """Its `late_at` and `timeout_at` in this run."""
    given = read_moment(task.late_at, "late_at"), read_moment(task.timeout_at, "timeout_at")
    return [
        None if each is None else moment_in_run(each, context["logical_date"], context.dag.timezone).timestamp()
        for each in given
    ]


def _check_resumable(task: BaseOperator, name: str, kwargs: dict[str, Any]) -> None:
    """Find a wrong signature now, not after hours of waiting."""
    method = getattr(task, name)
    names, takes_any = signature_of(getattr(method, "__func__", method))
    if not takes_any and (missing := [each for each in ("event", *kwargs) if each not in names]):
        raise UsageError(
            f"{type(task).__name__}.{name} has no parameter {missing[0]!r}; "
            f"it is called with (context, {', '.join(['event', *kwargs])})"
        )
