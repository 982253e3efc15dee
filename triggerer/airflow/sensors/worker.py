"""What a converted sensor does on a worker: its first check, and every verdict but a pass."""

import functools
import logging
import time
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

import msgspec

from triggerer.airflow.sensors import rules
from triggerer.airflow.sensors.check import check
from triggerer.airflow.sensors.current import version
from triggerer.airflow.sensors.records import GRACE_SECONDS, PROGRESS_KEY, Plan, Progress, Question, read_progress
from triggerer.airflow.sensors.state import State, Unstorable
from triggerer.airflow.sensors.trigger import SensorTrigger

_RESUME, _FAILED = "triggerer_resume", "__fail__"
_CHECKS_BETWEEN_WORKERS = 10
_CHECK_SECONDS = 60.0
_LONGEST = 1e10  # JSON has no infinity.
_airflows_resume = version.BaseSensorOperator.resume_execution


def adopt(task: Any) -> None:
    # Also with the setting off: a wait that began while it was on must still be able to resume.
    version.BaseSensorOperator.resume_execution = _resume_execution
    try:
        if rules.is_selected(task) and not rules.reason_to_stay(task):
            attribute = "operator_class" if hasattr(task, "partial_kwargs") else "__class__"
            object.__setattr__(task, attribute, _converted(rules.class_of(task)))
    except Exception:  # Airflow would drop the whole DAG.
        logging.getLogger(__name__).exception("%s.%s cannot be converted, and is left alone", task.dag_id, task.task_id)


@functools.cache
def _converted(cls: Any) -> Any:
    """It has the same name and module, so the stored DAG stays the same."""
    namespace = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    return type(cls)(cls.__name__, (_Converted, cls), {**namespace, "_unconverted": cls})


class _Converted:
    def execute(self: Any, context: Any, **sentinel: Any) -> Any:
        if rules.reason_to_stay(self) or version.is_trial(context["ti"]):
            return rules.class_of(self).execute(self, context, **sentinel)
        return _Visit(self, context, None).run()


def _resume_execution(self: Any, next_method: str, next_kwargs: dict[str, Any] | None, context: Any) -> Any:
    if next_method != _RESUME and (next_method != _FAILED or getattr(self, "deferrable", False)):
        return _airflows_resume(self, next_method, next_kwargs, context)
    progress, given = read_progress(version.own_xcom(context["ti"], PROGRESS_KEY)), next_kwargs or {}
    if next_method == _FAILED and not progress:  # The sensor deferred by itself.
        return _airflows_resume(self, next_method, next_kwargs, context)
    visit = _Visit(self, context, progress)
    if visit.progress.passed:
        self.log.info("Success criteria met, by a check in the triggerer.")
        return version.serde.deserialize(visit.progress.value)
    if next_method == _FAILED:
        error = given.get("error")
        visit.go_back(f"no triggerer checked it in time ({getattr(error, 'value', error)})")
    elif given.get("event"):
        visit.go_back(given["event"])
    elif not rules.is_selected(self):
        visit.go_back("TRIGGERER_DEFER_SENSORS no longer selects its DAG")
    elif reason := rules.reason_to_stay(self):
        visit.go_back(reason)
    return visit.run()


class _Visit:
    """One stay on a worker."""

    def __init__(self, task: Any, context: Any, progress: Progress | None) -> None:
        self._task, self._ti = task, context["ti"]
        self._state, self._pokes = State(task, rules.class_of(task), context), task.mode == "poke"
        self._is_first = progress is None
        if progress is None:
            earlier = None if self._pokes else version.first_reschedule(task, context)
            started = earlier.timestamp() if earlier else time.time()
            progress = Progress(started, self._state.digests(started))
        self.progress = progress
        self._state.restore(progress.state)
        limited = self._pokes and task.execution_timeout
        self._limit = progress.started + task.execution_timeout.total_seconds() if limited else float("inf")

    def go_back(self, cause: str) -> None:
        if not self.progress.went_back:
            self.progress.went_back = version.redact(cause)
            self._task.log.warning("Workers make the rest of this sensor's checks: %s", self.progress.went_back)
            self._save()

    def _save(self) -> None:
        self._ti.xcom_push(PROGRESS_KEY, self.progress.text())

    def run(self) -> Any:
        while True:
            if time.time() >= self._limit:
                raise version.exceptions.AirflowTaskTimeout("The sensor's execution_timeout has passed")
            shared = self._state.shared()
            due, value, question = check(self._state, self.progress.started, on_a_worker=True)
            if due is None:
                return value
            if not self.progress.went_back:
                try:
                    self._state.require_unchanged(shared)
                    self.progress.state = self._state.changes(strict=True) if self._pokes else {}
                except Unstorable as error:
                    self.go_back(str(error))
            # The last minute before an execution_timeout is a worker's, so that no pass is resumed too late.
            if not self._pokes or (not self.progress.went_back and due < self._limit - rules.LEAST_SECONDS):
                try:
                    self._defer(due, question)
                except Exception as error:
                    self._task.log.exception("The sensor cannot defer, so it goes on as it would have")
                    if not self._pokes:
                        raise version.exceptions.AirflowRescheduleException(datetime.fromtimestamp(due, UTC)) from None
                    self.progress.went_back = repr(error)
            time.sleep(max(0, min(due, self._limit) - time.time()))

    def _defer(self, due: float, question: Question | None) -> NoReturn:
        """The deferral times out soon after its trigger should have fired, so the wait needs no triggerer."""
        task, progress, now = self._task, self.progress, time.time()
        if self._is_first and not self._pokes:
            version.keep_start_for_retries(self._ti, datetime.fromtimestamp(progress.started, UTC))
        self._save()
        interval, hold = float(rules.setting("worker_check_interval")), float(rules.setting("wake_hold"))
        times_out = progress.started + min(task.timeout, _LONGEST)
        if progress.went_back:  # A real reschedule would clear the progress, and start the timeout again.
            until, end, grace = due, due, 0.0
        else:
            overdue = max(due, times_out + task.poke_interval)
            end, grace = min(overdue, self._limit - rules.LEAST_SECONDS), min(interval, GRACE_SECONDS)
            until = min(now + max(interval, _CHECKS_BETWEEN_WORKERS * (due - now)), end)
        seconds = task.execution_timeout.total_seconds() if task.execution_timeout else _CHECK_SECONDS
        plan = Plan(
            *version.locate(self._ti),
            made=now,
            due=due,
            until=until,
            end=end,
            timeout=min(times_out, self._limit),
            not_before=now + hold,
            pace=0 if task.exponential_backoff else task.poke_interval,
            seconds=min(seconds, _CHECK_SECONDS),
            finish=not rules.needs_a_worker_to_finish(task),
            question=None if progress.went_back else question,
            pool="" if task.pool == "default_pool" else task.pool,
            slots=task.pool_slots,
            anyway=rules.is_named(task, "defer_sensors_anyway"),
        )
        trigger = SensorTrigger(msgspec.json.encode(plan).decode())
        timeout = timedelta(seconds=max(until - now, hold) + grace + 1)
        raise version.exceptions.TaskDeferred(trigger=trigger, method_name=_RESUME, timeout=timeout)
