"""Drives a trigger that has a `run` of its own, until its first event."""

import asyncio
import inspect
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from triggerer.authoring.trigger import current_wait
from triggerer.errors import UsageError
from triggerer.host import host
from triggerer.waits.deadlines import NEAR_SECONDS
from triggerer.waits.options import SENSOR_TIMEOUT, SHORTEST_GAP, gap, retry_after
from triggerer.waits.wait import Wait, as_event


def events_of(trigger: Any) -> AsyncIterator[Any]:
    events = trigger.run()
    if not hasattr(events, "__anext__"):
        return _refuse(trigger, events)
    return events  # type: ignore[no-any-return]


async def _refuse(trigger: Any, result: Any) -> AsyncIterator[Any]:
    if inspect.isawaitable(result):
        result = await result  # Its own exception, if it has one, says more.
    what = "ended without an event" if result is None else "returned its event instead of yielding it"
    raise UsageError(f"{type(trigger).__name__}.run {what}; it must be an `async def` with `yield TriggerEvent(...)`")
    yield


async def close_events(events: Any) -> None:
    with suppress(Exception):
        await events.aclose()


class StreamingWait(Wait):
    __slots__ = ("began",)

    def begin(self, moved: bool) -> None:
        self.began, deadline = host().now(), self.options.deadline
        if deadline is not None:
            self.waits.far.add(self, deadline) if deadline > self.began + NEAR_SECONDS else self.time_deadline()
        self._doubt_fault()
        self.task = self.waits.sink.spawn(self._run(), self.token)

    def time_deadline(self) -> None:
        # A wait that starts late still gets to find what came in time.
        least = self.trigger.listen_seconds if self.options.limit_name == SENSOR_TIMEOUT else 0
        self.set_timer(max(self.options.deadline or 0, self.began + least) - host().now(), self._time_out)

    def detach(self) -> None:
        self.waits.far.discard(self)
        super().detach()

    def _time_out(self) -> None:
        self.stop(self.timeout_outcome())

    def has_looked(self, since: float) -> bool:
        return bool(host().now() >= self.began + self.trigger.listen_seconds)

    def _doubt_fault(self) -> None:
        """A `run` need not say that all is well again. One that gets through a check's time in silence shows it."""
        if self._log and self._log.faulted:
            quiet = self.trigger.listen_seconds / 2 if self.options.frees_slot else self.options.check_timeout
            self.waits.loop.call_later(quiet, self._end_fault, self._log.checks)

    def _end_fault(self, checks: int) -> None:
        if self.live and self.log.checks == checks:
            super().note("listening again")

    async def _run(self) -> None:
        current_wait.set(self)
        events = None
        try:
            while True:
                began = host().now()
                try:
                    events = events_of(self.trigger)
                    event = as_event(await anext(events), self.trigger)
                    outcome = self.event_outcome(event)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    if pause := self._pause_after(error, began):
                        await close_events(events)
                        await asyncio.sleep(pause)
                        self._doubt_fault()
                        continue
                else:
                    if self.live and event.ack is None:
                        self.conclude(outcome)
                    elif self.live:
                        self._outlive()
                        await self.deliver(outcome, event)
                return
        finally:
            if self.has_cleanup():
                self._outlive()
            await close_events(events)
            await self.clean_up()

    def _outlive(self) -> None:
        self.task = None
        if task := asyncio.current_task():
            self.waits.keep(task)

    def _pause_after(self, error: BaseException, began: float) -> float:
        """Seconds until `run` starts again, or 0 if the wait is over."""
        if not self.live:
            return 0
        if isinstance(error, StopAsyncIteration):
            error = UsageError(
                f"{type(self.trigger).__name__}.run ended without an event; it must yield a TriggerEvent"
            )
        elif self.met_old_secret(error, began):
            return SHORTEST_GAP
        if outcome := self.error_outcome(error):
            self.conclude(outcome)
            return 0
        return max(gap(self.options, host().now()), retry_after(error) or 0)

    def note(self, reason: str, fault: bool = False) -> None:
        super().note(reason, fault)
        self.save_state()
