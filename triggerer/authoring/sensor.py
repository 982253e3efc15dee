"""Sensors: one condition, checked on a worker or in the triggerer."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self, Unpack

import msgspec

from triggerer import attributes
from triggerer.authoring.arguments import SensorArgs, UnnamedTaskArgs
from triggerer.authoring.context import Context, fresh
from triggerer.authoring.functions import UserFunction
from triggerer.authoring.graph import Callbacks, as_callbacks
from triggerer.authoring.moments import Moment, read_moment
from triggerer.authoring.operator import BaseOperator, Deferred, Resume
from triggerer.authoring.operators import CallsPython
from triggerer.authoring.parameters import one_of, seconds
from triggerer.authoring.trigger import BaseTrigger, NotYet, PollingTrigger, TriggerEvent
from triggerer.errors import UsageError
from triggerer.host import host
from triggerer.memory import Memory
from triggerer.settings import from_environment

#: While a sensor builds its first trigger: when the task started. It may be built anew much later.
sensor_began: ContextVar[float | None] = ContextVar("sensor_began", default=None)
_DEFAULT_TIMEOUT = 7 * 24 * 3600  # Known by identity, so that a week that a user gives is another.
_OF_ONE_STEP = ("inputs", "woken_at", "method", "kwargs", "event", "acked", "memory", "sensor", "starts_over")
#: The sensors that no other process can find, since a step's code made them, by the names that references use.
at_hand: weakref.WeakValueDictionary[str, BaseSensorOperator] = weakref.WeakValueDictionary()


class BaseSensorOperator(BaseOperator):
    """Waits for a condition. Subclass this and write `poke`, plain or async, or `build_trigger`.

    `mode="poke"` keeps the worker's slot, `mode="reschedule"` frees it and checks on a worker's loop, and
    `deferrable=True` checks in the triggerer. The outcome is the same in all three.

    `late_at` and `timeout_at` are a time of day, a timedelta from the logical date, or a datetime. A wait is late once
    a check after `late_at` finds nothing, and goes on. `timeout` is 7 days, unless `timeout_at` is given.

    With `thread_safe=True` its blocking functions run in threads, which cost less than processes but cannot be killed.
    """

    def __init__(
        self,
        task_id: str = "",
        *,
        poke_interval: float | timedelta = 60,
        timeout: float | timedelta = _DEFAULT_TIMEOUT,
        timeout_at: Moment | str | None = None,
        late_at: Moment | str | None = None,
        on_late_callback: Callbacks = None,
        mode: str = "poke",
        deferrable: bool | None = None,
        soft_fail: bool = False,
        silent_fail: bool = False,
        never_fail: bool = False,
        exponential_backoff: bool = False,
        max_wait: float | timedelta | None = None,
        check_timeout: float | timedelta | None = None,
        thread_safe: bool = False,
        **kwargs: Unpack[UnnamedTaskArgs],
    ) -> None:
        super().__init__(task_id=task_id, **kwargs)
        if soft_fail and never_fail:
            raise UsageError("soft_fail and never_fail cannot be combined; never_fail alone skips on any failure")
        self.poke_interval = seconds(poke_interval, "poke_interval")
        self.timeout_at, self.late_at = read_moment(timeout_at, "timeout_at"), read_moment(late_at, "late_at")
        if timeout is _DEFAULT_TIMEOUT and timeout_at is not None:
            timeout = timedelta.max
        self.timeout = seconds(timeout, "timeout")
        self.callbacks |= as_callbacks(late=on_late_callback)
        self.mode = one_of(mode, "mode", ("poke", "reschedule"))
        self.deferrable = from_environment().default_deferrable if deferrable is None else deferrable
        self.soft_fail, self.silent_fail, self.never_fail = bool(soft_fail), bool(silent_fail), bool(never_fail)
        self.exponential_backoff = bool(exponential_backoff)
        self.max_wait = None if max_wait is None else seconds(max_wait, "max_wait")
        self.check_timeout = None if check_timeout is None else seconds(check_timeout, "check_timeout")
        self.thread_safe = bool(thread_safe)

    def poke(self, context: Any) -> Any:
        """Look once. Return a true value or a `PokeReturnValue` when the condition holds, and else a false one.

        `context["state"]` survives between checks, and so do attributes on `self` that are stored values.
        """
        if not overrides(self, "build_trigger"):
            raise UsageError(f"{type(self).__name__} needs a `poke(self, context)` method")
        _check_context(self, context)
        return host().check_once(self._built(context), context, self.poke_interval)

    def build_trigger(self, context: Any) -> BaseTrigger:
        """The trigger that holds the condition. Write this instead of `poke` to share clients and requests."""
        return PokeTrigger(self._reference("poke", context, may_run_on_loop=True))

    def condition(self, context: Context) -> BaseTrigger:
        """The trigger to wait for: that of `poke` or of `build_trigger`, whichever the nearest class defines."""
        _check_context(self, context)
        if context.job.waits:
            context.settled = Memory.read(context.stored_state())
        if _poke_is_nearest(type(self)):
            return BaseSensorOperator.build_trigger(self, context)
        return self._built(context)

    def _built(self, context: Context) -> BaseTrigger:
        outer = sensor_began.set(None if context.job.waits else context.job.first_started)
        try:
            return self.build_trigger(context)
        finally:
            sensor_began.reset(outer)

    def execute(self, context: Any) -> Any:
        trigger = self.condition(context)
        if self.deferrable and (self.stands_for_task(context) or hasattr(context["task"], "execute_complete")):
            raise Deferred(trigger, Resume("execute_complete", {}), None, self)
        return self.execute_complete(context, event=host().wait(self, trigger, context))

    def execute_complete(self, context: Any, event: Any = None) -> Any:
        """Runs once the condition holds, in every mode. Its result is the sensor's."""
        return event

    def for_step(self, context: Context) -> Self:
        instance = super().for_step(context)
        made = {name: fresh(getattr(instance, name)) for name in instance.changing_attributes()}
        vars(instance)["_as_made"] = (
            (context.job.id, context.job.try_number, context.job.first_started),
            vars(instance) | made,
        )
        return instance

    def stands_for_task(self, context: Context) -> bool:
        """Whether it is the job's task or a part of it, and not a sensor that the task's code has made."""
        return "_as_made" in vars(self) and (bool(self.part_path) or self.task_id == context.job.task_id)

    def way_to(self, attribute: str, context: Context) -> str:
        """The path by which a check finds one of its attributes: from the task, or else from `at_hand`."""
        if self.stands_for_task(context):
            now = vars(self).get(attribute)
            if not callable(now) or now is vars(self)["_as_made"][1].get(attribute):
                return self.part_path + attribute
        context.sensors.append(self)
        at_hand[name := f"<sensor at {id(self)}>"] = self
        return f"{name}.{attribute}"

    def restore_attributes(self, memory: str | None) -> None:
        if "_as_made" in vars(self):  # Else a task has made this sensor, which then lasts as long as its step.
            attributes.restore(self, (vars(self)["_as_made"][0], self.part_path), memory)

    def with_attributes(self, memory: str | None) -> str | None:
        """`memory`, with what this instance's code has set on it."""
        if "_as_made" not in vars(self):
            return memory
        attempt, as_made = ours = vars(self)["_as_made"]
        return attributes.kept(
            self, (attempt, self.part_path), as_made | {"_as_made": ours, "part_path": self.part_path}, memory
        )

    def user_function(self, attribute: str, context: Context) -> UserFunction | None:
        """A reference, for a trigger, to the function in one of this sensor's attributes; None if that is None."""
        function = getattr(self, attribute)
        if function is not None and not callable(function):
            raise UsageError(f"{self.defined_at}: {attribute} must be a function; got {function!r}")
        return None if function is None else self._reference(attribute, context)

    def _reference(
        self, attribute: str, context: Context, may_run_on_loop: bool = False, wrapped: Any = None
    ) -> UserFunction:
        function = wrapped or getattr(self, attribute)
        if attribute == "poke" and type(self).poke is PythonSensor.poke:
            function = getattr(self, "python_callable", function)
        path = self.way_to(attribute, context)
        return UserFunction(
            path,
            {name: value for name, value in msgspec.structs.asdict(context.job).items() if name not in _OF_ONE_STEP},
            getattr(function, "__qualname__", type(function).__name__),
            on_loop=may_run_on_loop and inspect.iscoroutinefunction(function),
            in_thread=self.thread_safe or path.partition(".")[0] in at_hand,
        )

    #: For a sensor inside another: the way to it from the task, such as "sensors.0.".
    part_path = ""


def _check_context(sensor: BaseSensorOperator, context: object) -> None:
    if not isinstance(context, Context):
        raise UsageError(
            f"{type(sensor).__name__} needs the task's context itself, not a copy; "
            "make the sensor a task of its own, or take the parameter `context` in place of `**context`"
        )


def overrides(operator: BaseOperator, method: str) -> bool:
    """Whether a task's class has its own version of one of a sensor's methods."""
    return getattr(type(operator), method, None) is not getattr(BaseSensorOperator, method)


@functools.cache
def _poke_is_nearest(cls: type) -> bool:
    nearest = next(base for base in cls.__mro__ if {"poke", "build_trigger"} & vars(base).keys())
    return "build_trigger" not in vars(nearest)


class PokeTrigger(PollingTrigger):
    """The condition of a sensor that has only a `poke`."""

    def __init__(self, poke: UserFunction) -> None:
        self.poke = poke

    async def check(self) -> TriggerEvent | NotYet:
        done, value, check_in = await host().call(self.poke, (), True)
        return TriggerEvent(value) if done else NotYet(value or f"{self.poke.label} said no", check_in)

    def describe(self) -> str:
        return f"{self.poke.label} to be true"


class PythonSensor(CallsPython, BaseSensorOperator):
    """Waits until a function, plain or async, returns a true value. A `PokeReturnValue` also gives the result."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            python_callable: Callable[..., Any],
            op_args: Sequence[Any] | None = None,
            op_kwargs: Mapping[str, Any] | None = None,
            templates_dict: Mapping[str, Any] | None = None,
            **kwargs: Unpack[SensorArgs],
        ) -> None: ...

    def poke(self, context: Any) -> Any:
        return self.call(context)
