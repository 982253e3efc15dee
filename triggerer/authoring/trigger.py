"""Triggers: what a deferred task waits for."""

from __future__ import annotations

import asyncio
import functools
import inspect
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from triggerer.authoring.parameters import seconds, signature_of
from triggerer.errors import UsageError, pause
from triggerer.host import host
from triggerer.portable import Portable


@dataclass(slots=True)
class TriggerEvent:
    """What a trigger yields. `payload` becomes the `event` of the resumed method.

    `ack` is awaited only after the event is stored. A watcher's event with a `key` seen before is dropped.
    """

    payload: Any = None
    key: str | None = None
    ack: Callable[[], Awaitable[object]] | Awaitable[object] | None = None


@dataclass(slots=True, frozen=True)
class NotYet:
    """What a check returns when the condition does not hold, with a short `reason` for a person.

    `check_in` replaces the usual gap before the next check, for a condition that knows when it can change.
    """

    reason: str = ""
    check_in: float | None = None

    def __post_init__(self) -> None:
        if self.check_in is not None:
            object.__setattr__(self, "check_in", pause(self.check_in, "check_in"))

    def __bool__(self) -> bool:
        return False


class Taker(NamedTuple):
    """Which wait of which task asks the store for a signal."""

    id: int
    token: int
    wait: int
    tentative: bool = False  # For a part of a combined wait, whose event may go unused.


class BaseTrigger(Portable):
    """Subclass this and write `run`. The constructor's arguments are stored, and must be stored values."""

    #: Client libraries to import off the event loop before the trigger starts: module name to the extra that has it.
    drivers: ClassVar[dict[str, str | None]] = {}
    #: How long `run` gets to find what is already there: at the deadline, and before a later part of an `AnyOf` wins.
    listen_seconds: ClassVar[float] = 1.0

    def run(self) -> AsyncIterator[TriggerEvent]:
        """An async generator. Its first event resumes the task. It may be run again, also on another node."""
        raise UsageError(f"{type(self).__name__} needs an `async def run(self)` that yields a TriggerEvent")

    async def cleanup(self) -> None:
        """Runs whenever this process stops running the trigger, also when the wait only moves."""

    async def on_kill(self, reason: str) -> None:
        """Runs, on a new instance, when the wait ends with no event: "cancelled", "timeout", "cleared" or "marked"."""

    @functools.cached_property
    def log(self) -> logging.Logger:
        """A logger whose lines go to the task's log."""
        return logging.getLogger(type(self).__name__)

    def describe(self) -> str:
        """What this waits for, in a few words."""
        return type(self).__name__

    def not_before(self) -> datetime | None:
        """The moment before which this cannot fire. Until it is near, the wait takes no memory on any node."""
        return None

    def awaited_signal(self) -> str | None:
        """The name of the signal that this waits for. The store itself fires the class that defines this method."""
        return None

    def take_signals_as(self, taker: Taker) -> None:
        """Called before the first check of a trigger that awaits a signal."""

    def source(self) -> str | None:
        """What this takes messages from, if other watchers of it must then still get them: a queue, for one."""
        return None


class PollingTrigger(BaseTrigger):
    """Subclass this and write `check`. The pace, deadline, time limit and handling of faults come with it."""

    poke_interval: float | timedelta = 60.0
    #: How many checks of this class may be under way on one connection. The rest queue, with no time limit running.
    checks_at_once: ClassVar[int] = 1000

    def __init__(self, *, poke_interval: float | timedelta = 60.0) -> None:
        self.poke_interval = poke_interval

    async def check(self) -> Any:
        """Look once. Return a `TriggerEvent` (or a true value, as its payload), or `NotYet` (or a false value)."""
        if _definer(type(self), "check_many") is PollingTrigger:
            raise UsageError(f"{type(self).__name__} needs an `async def check(self)`")
        [answer] = await self.check_many([self])
        if isinstance(answer, BaseException):
            raise answer
        return await answer if inspect.iscoroutine(answer) else answer

    def batch_key(self) -> Hashable | None:
        """Waits of one class with an equal key, other than None, are checked together by `check_many`."""
        return None

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        """Check waits that share a `batch_key`, and return one entry for each, in order.

        An entry is what `check` would return, an exception for that wait alone, or a coroutine that finishes that
        wait's check by itself. A class that has this needs no `check`.
        """
        return [check_of(trigger) for trigger in triggers]

    def watch(self, wake: Callable[[], None]) -> Callable[[], None] | None:
        """Arrange for `wake()` to be called when a check is worth making early. Return a function that undoes it."""
        return None

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Yield each time the check passes. A wait never runs this: it is how a polling trigger becomes a watcher."""
        while True:
            answer = read_answer(await self.check())
            if isinstance(answer, TriggerEvent):
                yield answer
            await asyncio.sleep(seconds(self.poke_interval, "poke_interval"))


def polls(trigger: object) -> bool:
    """Whether a trigger is driven through `check`, rather than through a `run` of its own."""
    return isinstance(trigger, PollingTrigger) and type(trigger).run is PollingTrigger.run


def _definer(cls: type, method: str) -> type:
    return next(base for base in cls.__mro__ if method in vars(base))


@functools.lru_cache(maxsize=256)
def batches(cls: type) -> bool:
    """False for a subclass that has a new `check` under an inherited `check_many`, which would pass it by."""
    many, one = _definer(cls, "check_many"), _definer(cls, "check")
    return many is PollingTrigger or issubclass(many, one)


def check_of(trigger: PollingTrigger) -> Awaitable[Any]:
    if not hasattr(check := trigger.check(), "__await__"):
        raise UsageError(f"{type(trigger).__name__}.check must be an `async def` that returns its answer")
    return check


def kill(trigger: Any, reason: str | None) -> Any:
    """Call `on_kill`, with the reason if it takes one."""
    return trigger.on_kill(reason) if len(signature_of(type(trigger).on_kill)[0]) > 1 else trigger.on_kill()


def read_answer(answer: Any) -> TriggerEvent | NotYet:
    """What a check's return value means."""
    if isinstance(answer, TriggerEvent | NotYet):
        return answer
    if inspect.isawaitable(answer) or inspect.isasyncgen(answer) or inspect.isgenerator(answer):
        raise UsageError(f"a check returned {type(answer).__name__!r} instead of an answer; await it, and do not yield")
    return TriggerEvent(answer) if answer else NotYet()


class CurrentWait(Protocol):
    """The wait on whose behalf a check or a `run` is running."""

    @property
    def id(self) -> int:
        """Its id in the store, which for a task's wait is the task's."""

    @property
    def watcher(self) -> int | None:
        """The id of the watcher that it runs for; None if it is a task's."""

    @property
    def try_number(self) -> int: ...

    @property
    def taker(self) -> Taker: ...

    def took_signal(self, name: str) -> None:
        """Its check was given this signal. A tentative wait uses it up only if its event is used."""

    @property
    def state(self) -> dict[str, Any]:
        """The task's `context["state"]`. It is stored when a check changes it."""

    def note(self, reason: str, fault: bool = False) -> None:
        """Leave a reason for a person. A `run` uses this, since it returns no `NotYet`."""


#: Within a check or a `run`, `current_wait.get()` is the wait that it runs for.
current_wait: ContextVar[CurrentWait] = ContextVar("current_wait")


def count_request(system: str) -> None:
    """Count one request to an outside system, such as "s3", in the node's metrics."""
    host().counts["requests", system] += 1
