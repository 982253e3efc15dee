"""The base of every task: its settings, its place in a DAG, and `defer`."""

from __future__ import annotations

import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from types import FrameType
from typing import Any, ClassVar, NamedTuple, NoReturn, Self, Unpack, cast

from triggerer.authoring import templates
from triggerer.authoring.arguments import ImpliedArgs
from triggerer.authoring.assets import Asset
from triggerer.authoring.context import Context, fresh
from triggerer.authoring.graph import Callbacks, Graph, as_callbacks, current_dag
from triggerer.authoring.links import Linked, Output
from triggerer.authoring.parameters import (
    constructor_parameters,
    identifier,
    one_of,
    refuse_unknown,
    seconds,
    whole_number,
)
from triggerer.authoring.trigger import BaseTrigger
from triggerer.errors import UsageError, is_users_file, nearest, place

TRIGGER_RULES = (
    "all_success",
    "all_done",
    "all_failed",
    "all_skipped",
    "all_done_min_one_success",
    "one_success",
    "one_failed",
    "one_done",
    "none_failed",
    "none_failed_min_one_success",
    "none_skipped",
    "always",
)
_EXECUTOR_CONFIG = {"image": str, "resources": dict, "pod_override": dict}


class Resume(NamedTuple):
    """Where a task goes on after a wait's event: `method` is called with it, and with `kwargs`.

    With `sensor`, the wait was within `execute`. That runs again, and the sensor of this id gets the event at once.
    """

    method: str
    kwargs: dict[str, Any]
    sensor: str | None = None


@dataclass(eq=False)
class Deferred(BaseException):
    """Carries a deferral out of the task's code. Not an `Exception`, so that `except Exception` lets it pass."""

    trigger: BaseTrigger
    resume: Resume | None  # None while the step itself stays, to go on from where it is.
    timeout: float | None
    sensor: BaseOperator | None = None  # Whose pace and limits the wait has.


class _OperatorType(type):
    """Applies `default_args` before any constructor runs, and joins the DAG after the last one."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        dag = kwargs.get("dag") or current_dag.get()
        defaults = (dag.default_args if dag else {}) | (kwargs.pop("default_args", None) or {})
        known = constructor_parameters(cls)
        try:
            operator = super().__call__(*args, **{name: defaults[name] for name in defaults if name in known} | kwargs)
        except TypeError as error:
            if not re.match(r"[\w.<>]+\.__init__\(\) (missing|got an unexpected) ", str(error)):
                raise
            # A required parameter is usually missing because it is misspelt.
            refuse_unknown(cls.__name__, {name: kwargs[name] for name in kwargs if name not in known}, known)
            raise UsageError(
                f"{cls.__name__} {str(error).partition('() ')[2].replace('missing', 'is missing', 1)}"
            ) from None
        if not hasattr(operator, "downstream_task_ids"):
            raise UsageError(f"{cls.__name__}.__init__ must call super().__init__(**kwargs)")
        operator.given_parameters = tuple(kwargs)
        if dag:
            dag.add_task(operator)
        for output in operator.outputs_used():
            output.operator.link_to(operator)
        return operator


class BaseOperator(Linked, metaclass=_OperatorType):
    """One task of a DAG. Subclass this and write `execute(self, context)`, whose result is the task's result."""

    #: Attributes that are rendered as templates before each step.
    template_fields: ClassVar[Sequence[str]] = ()
    #: Template fields that hold code, each with the parameter through which text from outside must go.
    code_fields: ClassVar[Mapping[str, str]] = {}
    #: Whether it submits a job to another system, which the store then sees to cancelling.
    starts_job: ClassVar[bool] = False
    #: The keywords that its maker wrote, as against defaults and `default_args`.
    given_parameters: tuple[str, ...] = ()

    def __init__(
        self,
        task_id: str = "",
        *,
        dag: Graph | None = None,
        retries: int = 0,
        retry_delay: float | timedelta = 300,
        retry_exponential_backoff: float = 0,
        max_retry_delay: float | timedelta | None = None,
        execution_timeout: float | timedelta | None = None,
        pool: str = "default_pool",
        pool_slots: int = 1,
        priority_weight: int = 1,
        queue: str = "default",
        executor_config: Mapping[str, Any] | None = None,
        trigger_rule: str = "all_success",
        on_execute_callback: Callbacks = None,
        on_success_callback: Callbacks = None,
        on_failure_callback: Callbacks = None,
        on_retry_callback: Callbacks = None,
        on_skipped_callback: Callbacks = None,
        do_xcom_push: bool = True,
        outlets: Asset | Sequence[Asset] = (),
        params: Mapping[str, Any] | None = None,
        owner: str | None = None,
        doc_md: str | None = None,
        **unknown: Unpack[ImpliedArgs],
    ) -> None:
        refuse_unknown(type(self).__name__, unknown, constructor_parameters(type(self)))
        self.task_id = identifier(task_id, "task_id")
        self.dag = dag
        self.retries = whole_number(retries or 0, "retries", 0)
        self.retry_delay = seconds(retry_delay, "retry_delay")
        factor = 2 if retry_exponential_backoff is True else retry_exponential_backoff or 1
        self.retry_exponential_backoff = max(seconds(factor, "retry_exponential_backoff"), 1)
        self.max_retry_delay = None if max_retry_delay is None else seconds(max_retry_delay, "max_retry_delay")
        self.execution_timeout = None if execution_timeout is None else seconds(execution_timeout, "execution_timeout")
        self.pool = identifier(pool or "default_pool", "pool")
        self.pool_slots = whole_number(pool_slots, "pool_slots", 1)
        self.priority_weight = whole_number(priority_weight, "priority_weight", -1_000_000_000)
        self.queue = identifier(queue, "queue")
        self.executor_config = _config_text(executor_config) if executor_config else None
        self.trigger_rule = one_of(trigger_rule, "trigger_rule", TRIGGER_RULES)
        self.callbacks = as_callbacks(
            execute=on_execute_callback,
            success=on_success_callback,
            failure=on_failure_callback,
            retry=on_retry_callback,
            skipped=on_skipped_callback,
        )
        self.do_xcom_push = do_xcom_push
        self.outlets = [outlets] if isinstance(outlets, Asset) else list(outlets)
        if not all(isinstance(outlet, Asset) for outlet in self.outlets):
            raise UsageError(f"outlets must be Assets; got {outlets!r}")
        self.params = dict(params or {})
        self.owner, self.doc_md = owner, doc_md
        self.downstream_task_ids: dict[str, None] = {}
        self.defined_at = _users_line()
        self._changing: list[str] | None = None  # Added later, these would give each task a table of names of its own.
        self._uses_outputs = False

    def execute(self, context: Any) -> Any:
        raise UsageError(f"{type(self).__name__} needs an `execute(self, context)` method")

    def defer(
        self,
        trigger: BaseTrigger,
        method_name: str = "execute_complete",
        kwargs: Mapping[str, Any] | None = None,
        timeout: float | timedelta | None = None,
    ) -> NoReturn:
        """Free the worker until `trigger` fires, then call `method_name(context, event=payload, **kwargs)`.

        The method runs on a new instance. Running past `timeout` is an ordinary error, which is retried.
        """
        if isinstance(trigger, type) or not (hasattr(trigger, "serialize") and hasattr(trigger, "run")):
            raise UsageError(f"defer() needs an instance of a trigger; got {trigger!r}")
        if not isinstance(method_name, str) or not callable(getattr(self, method_name, None)):
            hint = nearest(str(method_name), dir(self))
            raise UsageError(f"{type(self).__name__} has no method {method_name!r} to resume in{hint}")
        raise Deferred(
            trigger, Resume(method_name, dict(kwargs or {})), None if timeout is None else seconds(timeout, "timeout")
        )

    @property
    def operator(self) -> BaseOperator:
        return self

    @property
    def output(self) -> Output:
        """This task's result, to pass to a later task."""
        return Output(self)

    @property
    def dag_id(self) -> str | None:
        return self.dag.dag_id if self.dag else None

    @property
    def log(self) -> logging.Logger:
        """A logger whose lines go to the task's log."""
        return logging.getLogger(type(self).__name__)

    def link_to(self, other: BaseOperator) -> None:
        dag = self.dag or other.dag
        if dag is None or (other.dag or dag) is not dag:
            raise UsageError(f"{self.task_id!r} and {other.task_id!r} can be linked only inside one DAG")
        dag.add_task(self)
        dag.add_task(other)
        self.downstream_task_ids[other.task_id] = None

    def _own_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _GRAPH_ATTRIBUTES}

    def outputs_used(self) -> list[Output]:
        found: list[Output] = []
        fresh(self._own_attributes(), lambda value: isinstance(value, Output) and found.append(value))  # type: ignore[func-returns-value]
        return found

    def for_step(self, context: Context) -> Self:
        """A new instance for one step, with templates rendered and other tasks' results filled in."""
        if (for_run := context.dag.task_for_run) and (task := for_run(self, context)) is not self:
            return cast(Self, task.for_step(context))
        instance, plan = object.__new__(type(self)), self.changing_attributes()
        vars(instance).update(vars(self))
        if plan:
            pulled = _pull(self.outputs_used(), context) if self._uses_outputs else {}
            for name in plan:
                vars(instance)[name] = self._filled(name, pulled, context)
        return instance

    def restore_attributes(self, memory: str | None) -> None:
        """Only a sensor's outlast a step."""

    def with_attributes(self, memory: str | None) -> str | None:
        return memory

    def changing_attributes(self) -> list[str]:
        """The attributes that differ from step to step. Worked out once: a step is short."""
        if self._changing is None:
            self._uses_outputs = bool(self.outputs_used())
            self._changing = [
                name
                for name, value in self._own_attributes().items()
                if isinstance(value, dict | list | tuple | set | Output)
                or (name in self.template_fields and templates.is_template(value))
            ]
        return self._changing

    def _filled(self, name: str, pulled: Mapping[tuple[str, str], Any], context: Context) -> Any:
        safe_way = self.code_fields.get(name)

        def fill(value: Any) -> Any:
            if isinstance(value, Output):
                if safe_way:
                    raise templates.refuse_outside_text(name, "another task's result", safe_way)
                result = pulled[value.operator.task_id, value.key]
                for item in value.items:
                    result = result[item]
                return result
            if name in self.template_fields and templates.is_template(value):
                return templates.render(value, name, context, safe_way)
            return value

        try:
            return fresh(vars(self)[name], fill)
        except UsageError as error:
            raise UsageError(f"{self.defined_at}: {error}") from None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.task_id}>"


_GRAPH_ATTRIBUTES = frozenset({"downstream_task_ids", "callbacks", "outlets", "params", "given_parameters"})


def _pull(outputs: list[Output], context: Context) -> dict[tuple[str, str], Any]:
    pulled: dict[tuple[str, str], Any] = {}
    for key in {output.key for output in outputs}:
        names = list({output.operator.task_id for output in outputs if output.key == key})
        pulled |= {(name, key): value for name, value in zip(names, context["ti"].xcom_pull(names, key), strict=True)}
    return pulled


def _config_text(config: Mapping[str, Any]) -> str:
    """`executor_config` as JSON, which is how a run keeps it."""
    if not isinstance(config, Mapping):
        raise UsageError(f"executor_config must be a dict; got {config!r:.200}")
    for name, value in config.items():
        if name not in _EXECUTOR_CONFIG:
            hint = nearest(str(name), _EXECUTOR_CONFIG) or f"; it takes {', '.join(_EXECUTOR_CONFIG)}"
            raise UsageError(f"executor_config has no key {name!r}{hint}")
        if not isinstance(value, kind := _EXECUTOR_CONFIG[name]):
            hint = "; make one of a V1Pod with ApiClient().sanitize_for_serialization(pod)" * hasattr(value, "spec")
            raise UsageError(f"{name} in executor_config must be a {kind.__name__}; got {type(value).__name__}{hint}")
    try:
        return json.dumps(dict(config), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"executor_config must hold only JSON values: {error}") from None


def _users_line() -> str:
    frame: FrameType | None = sys._getframe(1)
    while frame and (frame.f_code.co_name == "__init__" or not is_users_file(frame.f_code.co_filename)):
        frame = frame.f_back
    return place(frame.f_code.co_filename, frame.f_lineno) if frame else "?"
