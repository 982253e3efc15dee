"""One wait, and the set of them that a process runs: how a wait starts, ends and is cleaned up."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Protocol

from triggerer import values
from triggerer.authoring.parameters import MAX_ID_CHARS
from triggerer.authoring.sensor import PokeTrigger
from triggerer.authoring.trigger import BaseTrigger, Taker, TriggerEvent
from triggerer.connections.mounted import connections_changed_since
from triggerer.errors import UsageError, explain
from triggerer.host import host
from triggerer.memory import decode_state, encode_state
from triggerer.settings import from_environment
from triggerer.taken import Receipt
from triggerer.waits.checklog import CheckLog, read_check_log
from triggerer.waits.deadlines import FarDeadlines
from triggerer.waits.options import Trouble, WaitOptions, timeout_message, trouble_of, verdict
from triggerer.waits.records import Outcome

CANCEL_SECONDS = 5.0
CLEANUP_SECONDS = 30.0
_FAULT_REPORT_PAUSE = 60.0
_TIMER_SLACK = 0.005  # By which the check at a deadline may be early.
_CHANGED = "an error came as a connection's file changed; trying again"

log = logging.getLogger("trigger")


class Sink(Protocol):
    """Where the waits of a process report."""

    def outcome(self, outcome: Outcome) -> None: ...

    async def store(self, outcome: Outcome) -> bool:
        """Report an event, and return whether it is now in the database."""

    def report(self, wait_id: int, text: str) -> None: ...

    def stuck(self, kind: str) -> None:
        """A wait's code goes on although it was cancelled."""

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]: ...


class Wait:
    """A trigger with its options. Subclasses drive it; there may be 100,000, so each field counts."""

    __slots__ = (
        "_log",
        "_state",
        "id",
        "memory",
        "options",
        "reported_at",
        "task",
        "timer",
        "token",
        "trigger",
        "try_number",
        "unsaved",
        "waits",
    )
    watcher: int | None = None

    def __init__(self, waits: Waits, wait_id: int, token: int, trigger: Any, options: WaitOptions) -> None:
        self.waits, self.id, self.token, self.trigger, self.options = waits, wait_id, token, trigger, options
        self.try_number = 0
        self.memory: str | None = None  # As it was last stored.
        self.unsaved: str | None = None  # As a user's function has left it since.
        self.task: asyncio.Task[None] | None = None
        self.timer: asyncio.Handle | None = None
        self.reported_at = 0.0
        self._state: dict[str, Any] | None = None
        self._log: CheckLog | None = None

    def begin(self, moved: bool) -> None:
        raise NotImplementedError

    def poke(self) -> None:
        """Check now, if that means anything for this wait."""

    def has_looked(self, since: float) -> bool:
        """Whether it has seen all that was there at that time, or cannot for a fault."""
        raise NotImplementedError

    def has_missed(self, moment: float) -> bool:
        """Whether a look at that time or later has found nothing, or has faulted."""
        return self.has_looked(moment)

    def with_parts(self) -> Iterator[Wait]:
        yield self

    def restore(self, memory: str | None, report: str | None) -> None:
        self.memory = memory
        if report:
            self._log = read_check_log(report)

    @property
    def live(self) -> bool:
        return self.token in self.waits.live

    @property
    def taker(self) -> Taker:
        return Taker(self.id, self.token, self.options.number, self.options.tentative)

    def took_signal(self, name: str) -> None:
        self.waits.took_signal(name)

    @property
    def state(self) -> dict[str, Any]:
        if self._state is None:
            self._state = decode_state(self.memory)
        return self._state

    @property
    def log(self) -> CheckLog:
        if self._log is None:
            self._log = CheckLog()
        return self._log

    def note(self, reason: str, fault: bool = False) -> None:
        now, changed = host().now(), fault != self.log.faulted
        self.log.add(reason, fault, now)
        if changed and (not fault or now > self.reported_at + _FAULT_REPORT_PAUSE) and self.live:
            # The end of a fault is written only if its start was, so a flapping one costs two writes a minute.
            if fault or self.log.entries[-2].first_at <= self.reported_at:
                self.report()
            if fault:
                self.reported_at = now

    def report(self) -> None:
        self.waits.sink.report(self.id, self.log.text())

    def turn_late(self, fault: str | None = None) -> None:
        self.options.late_at = None
        reason = fault or self.log.reason or f"{kind_of(self.trigger)} has not fired"
        self.waits.sink.outcome(Outcome(self.id, self.token, "late", error=reason))

    def changed_state(self) -> str | None:
        """The memory, if it differs from what was last stored."""
        latest, self.unsaved = self.unsaved or self.memory, None
        if (text := latest if self._state is None else encode_state(self._state, latest)) == self.memory:
            return None
        self.memory = text
        return text

    def save_state(self) -> None:
        if memory := self.changed_state():
            self.waits.sink.outcome(Outcome(self.id, self.token, "progress", memory=memory))

    def set_timer(self, delay: float, callback: Callable[[], None]) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = self.waits.loop.call_later(delay, callback)

    def event_outcome(self, event: TriggerEvent) -> Outcome:
        payload = values.encode(event.payload, f"the event of {type(self.trigger).__name__}: payload")
        return Outcome(
            self.id, self.token, "success" if self.options.finishes else "event", payload, memory=self.changed_state()
        )

    def error_outcome(self, error: BaseException) -> Outcome | None:
        """What an exception from the trigger leads to. None, with the fault noted, if the wait goes on."""
        text = explain(error, self.options.place)
        kind = verdict(self.options, trouble_of(error))
        if kind is None:
            self.note(text.partition("\nTraceback")[0], fault=True)
            return None
        patience = str(from_environment().missing_code_timeout) if kind == "missing" else None
        # A retry begins with an empty state, so a job that only the state knows of must not go on.
        kill = "error" if kind == "error" and self.state else None
        # The store knows only of `timeout`, and no retry delay may run past the deadline.
        due = self.options.deadline if kind == "error" and self.options.timeout_at else None
        return Outcome(self.id, self.token, kind, patience, text, due, kill=kill)

    def met_old_secret(self, error: BaseException, began: float) -> bool:
        """Whether an error may only mean that a connection changed under the code. It is never so twice in a row."""
        if trouble_of(error) is not Trouble.ERROR or self.log.reason == _CHANGED:
            return False
        if changed := connections_changed_since(began - host().skew):
            self.note(_CHANGED)
        return changed

    def timeout_outcome(self) -> Outcome:
        faulted = self.log.faulted
        kind = verdict(self.options, Trouble.TIMEOUT_IN_FAULT if faulted else Trouble.TIMEOUT) or "failed"
        error = timeout_message(self.options, kind_of(self.trigger), self.log.reason, faulted)
        return Outcome(self.id, self.token, kind, error=error, kill="timeout")

    def detach(self) -> None:
        """Take the wait out of the live ones, so that nothing that it does from now on counts."""
        self.waits.live.pop(self.token, None)
        if self.timer:
            self.timer.cancel()
            self.timer = None

    def conclude(self, outcome: Outcome) -> None:
        if (late_at := self.options.late_at) and late_at <= host().now() + _TIMER_SLACK:
            if outcome.kind == "error":
                self.turn_late(outcome.error)
            elif outcome.kill == "timeout" or (outcome.kind == "rescheduled" and self.has_missed(late_at)):
                self.turn_late()
        self.detach()
        if self._log and (outcome.kind != "success" or self.reported_at) and outcome.kind != "event":
            self.report()
        self.waits.sink.outcome(outcome)

    def stop(self, outcome: Outcome | None = None) -> None:
        """End the wait from outside its own code, with an outcome or, when it is no longer ours, with none."""
        if outcome:
            self.conclude(outcome)
        self.detach()
        self.abandon_task()

    def abandon_task(self) -> None:
        if task := self.task:
            self.task = None
            task.cancel()
            self.waits.keep_cancelled(task, kind_of(self.trigger))

    async def deliver(self, outcome: Outcome, event: TriggerEvent) -> None:
        """Store an event that has an `ack`, and only then acknowledge it."""
        self.detach()
        outcome.acked = True
        outcome.taken = event.ack.taken.text() if isinstance(event.ack, Receipt) else None
        if await self.waits.sink.store(outcome):
            await acknowledge(event)
        elif inspect.iscoroutine(event.ack):
            event.ack.close()

    def has_cleanup(self) -> bool:
        return type(self.trigger).cleanup is not BaseTrigger.cleanup

    async def clean_up(self) -> None:
        if self.has_cleanup():
            await _contained(self.trigger.cleanup, f"{type(self.trigger).__name__}.cleanup")


async def acknowledge(event: TriggerEvent) -> None:
    if (ack := event.ack) is not None:
        await _contained(ack if callable(ack) else lambda: ack, "an event's ack")


async def _contained(function: Callable[[], Any], what: str) -> None:
    """The outcome is already decided, so an error here can only be logged."""
    try:
        async with asyncio.timeout(CLEANUP_SECONDS):
            if inspect.isawaitable(result := function()):
                await result
    except (Exception, SystemExit) as error:
        log.warning("%s failed: %s", what, explain(error))


async def until(condition: Callable[[], bool]) -> None:
    """Wait for what other waits bring about, looking less and less often."""
    pause = 0.001
    while not condition():
        await asyncio.sleep(pause := min(pause * 2, 0.25))


def as_event(yielded: Any, trigger: Any) -> TriggerEvent:
    if not isinstance(yielded, TriggerEvent):
        raise UsageError(
            f"{type(trigger).__name__}.run yielded a {type(yielded).__name__}; yield TriggerEvent(payload)"
        )
    return yielded


def kind_of(trigger: Any) -> str:
    """The name under which a trigger is counted, blamed, and set apart with its like. It must fit in an index."""
    return (trigger.poke.label if isinstance(trigger, PokeTrigger) else type(trigger).__name__)[:MAX_ID_CHARS]


class Waits:
    """The waits of one event loop."""

    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.loop = asyncio.get_running_loop()
        self.live: dict[int, Wait] = {}
        self.far = FarDeadlines(self.loop)
        self.closing: set[asyncio.Task[None]] = set()
        self._cancelled: dict[asyncio.Task[None], str] = {}

    def took_signal(self, name: str) -> None:
        """Only the parts of a combined wait have to remember it."""

    def keep(self, task: asyncio.Task[None]) -> None:
        """Hold a task that outlives its wait, until it ends."""
        self._cancelled.pop(task, None)
        if task not in self.closing:
            self.closing.add(task)
            task.add_done_callback(self._closed)

    def _closed(self, task: asyncio.Task[None]) -> None:
        self.closing.discard(task)
        self._cancelled.pop(task, None)

    def keep_cancelled(self, task: asyncio.Task[None], kind: str) -> None:
        """Hold a cancelled task, and report it if it neither ends nor reaches its clean-up."""
        self.keep(task)
        if not self._cancelled:
            self.loop.call_later(CANCEL_SECONDS / 2, self._look_at_cancelled, set())
        self._cancelled[task] = kind

    def _look_at_cancelled(self, seen_before: set[asyncio.Task[None]]) -> None:
        for task in seen_before & self._cancelled.keys():
            self.sink.stuck(self._cancelled.pop(task))
            self.closing.discard(task)
        if self._cancelled:
            self.loop.call_later(CANCEL_SECONDS / 2, self._look_at_cancelled, set(self._cancelled))

    async def closed(self, seconds: float) -> None:
        """Wait, for a time, until the acks and clean-ups of ended waits have run."""
        give_up = self.loop.time() + seconds
        while self.closing and self.loop.time() < give_up:
            await asyncio.wait(self.closing, timeout=min(seconds, 0.5))
