"""Drives claimed waits to their outcomes. Every wait runs in one of these, whatever its mode or its store."""

import asyncio
import contextvars
import functools
import logging
import sys
from collections.abc import Callable, Coroutine
from typing import Any

from triggerer.authoring.trigger import BaseTrigger, polls
from triggerer.errors import CodeChanged, explain
from triggerer.loading import modules
from triggerer.waits.airflow_triggers import import_class, revived
from triggerer.waits.combined import CombinedWait
from triggerer.waits.lateness import Lateness
from triggerer.waits.options import WaitOptions
from triggerer.waits.parts import CombinedTrigger
from triggerer.waits.poller import Poller
from triggerer.waits.polling import PollingWait
from triggerer.waits.records import Claim, Emitted, News, Outcome, Stored
from triggerer.waits.specs import Spec
from triggerer.waits.streaming import StreamingWait
from triggerer.waits.wait import Wait, Waits
from triggerer.waits.watching import WatcherWait

_BATCH = 500


@functools.lru_cache(maxsize=256, typed=True)
def _shared(seconds: float) -> float:
    """One object for a number that many waits have, which saves each 32 bytes."""
    return seconds


def load_class(classpath: str) -> Any:
    """Import a trigger's class and its client libraries. This blocks."""
    cls = import_class(classpath)
    modules.note_code(cls)
    for module, extra in cls.drivers.items() if issubclass(cls, BaseTrigger) else ():
        modules.load_driver(module, extra)
    return cls


class WaitLoop:
    """The waits of one event loop, and their `Sink`. What they report in one turn is sent as one piece of news."""

    def __init__(self, send: Callable[[News], None]) -> None:
        self._send = send
        self.waits = Waits(self)
        self._poller = Poller(self.waits)
        self._lateness = Lateness(self.waits)
        self._confirming: dict[int, asyncio.Future[bool]] = {}
        self._news: News | None = None

    def start(self, claim: Claim, spec: Spec) -> Wait | None:
        """Start a wait whose class is loaded. None if it was refused."""
        wait = None
        try:
            wait = self.wait_for(claim, spec)
            options = spec.options
            options.place, options.limit_name = sys.intern(options.place), sys.intern(options.limit_name)
            options.interval, options.check_timeout = _shared(options.interval), _shared(options.check_timeout)
            options.limit_seconds = _shared(options.limit_seconds)
            wait.try_number = spec.try_number
            wait.restore(claim.memory, claim.report)
            if claim.unloadable:
                self.outcome(Outcome(claim.id, claim.token, "loadable"))
            self.waits.live[claim.token] = wait
            wait.begin(claim.moved)
            if options.late_at:
                self._lateness.watch(wait, options.late_at, claim.moved)
        except (Exception, SystemExit) as error:
            if wait:
                wait.stop()
            self.refuse(claim, spec.options, error)
            return None
        return wait

    def wait_for(self, claim: Claim, spec: Spec) -> Wait:
        if claim.watcher is None:
            return self._make(claim.id, claim.token, spec)
        return WatcherWait(self.waits, claim, revived(spec.classpath, spec.arguments), spec.options, self._emit)

    def _make(self, wait_id: int, token: int, spec: Spec) -> Wait:
        trigger = revived(spec.classpath, spec.arguments)
        if isinstance(trigger, CombinedTrigger):
            make = functools.partial(self._make_part, wait_id, token)
            return CombinedWait(self.waits, wait_id, token, trigger, spec.options, make)
        if polls(trigger):
            return PollingWait(self._poller, wait_id, token, trigger, spec.options)
        return StreamingWait(self.waits, wait_id, token, trigger, spec.options)

    async def _make_part(self, wait_id: int, token: int, spec: Spec) -> Wait:
        try:
            await asyncio.to_thread(load_class, spec.classpath)
            return self._make(wait_id, token, spec)
        except CodeChanged as error:
            self.outcome(Outcome(wait_id, token, "loadable", error=explain(error)))
            raise

    def refuse(self, claim: Claim, options: WaitOptions, error: BaseException) -> None:
        if isinstance(error, CodeChanged):
            self.outcome(Outcome(claim.id, claim.token, "loadable", error=explain(error)))
        options.silent_fail = False  # With no trigger there is nothing to go on with.
        outcome = Wait(self.waits, claim.id, claim.token, None, options).error_outcome(error)
        self.outcome(outcome or Outcome(claim.id, claim.token, "error", error=explain(error)))

    def drop(self, token: int, give_back: bool) -> None:
        if wait := self.waits.live.get(token):
            wait.stop(Outcome(wait.id, token, "returned") if give_back else None)

    def nudge(self, kind: str, tokens: list[int]) -> None:
        for wait in filter(None, map(self.waits.live.get, tokens)):
            wait.poke() if kind == "poke" else wait.report()

    def stored(self, answer: Stored) -> None:
        if not answer.place:
            if asker := self._confirming.pop(answer.token, None):
                asker.set_result(answer.stored)
        elif isinstance(watcher := self.waits.live.get(answer.token), WatcherWait):
            watcher.stored(answer.place) if answer.stored else watcher.stop()

    def news(self) -> News:
        if self._news is None:
            self._news = News()
            self.waits.loop.call_soon(self.flush, context=contextvars.Context())
        return self._news

    def flush(self) -> None:
        if news := self._news:
            self._news = None
            self._send(news)

    def outcome(self, outcome: Outcome) -> None:
        outcomes = self.news().outcomes
        outcomes.append(outcome)
        if len(outcomes) >= _BATCH:  # In a burst, the store starts on the first events while the rest still fire.
            self.flush()

    async def store(self, outcome: Outcome) -> bool:
        stored = self._confirming[outcome.token] = asyncio.Future[bool]()
        self.news().confirm.append(outcome.token)
        self.outcome(outcome)
        return await asyncio.shield(stored)

    def report(self, wait_id: int, text: str) -> None:
        self.news().reports.append((wait_id, text))

    def _emit(self, event: Emitted) -> None:
        self.news().emitted.append(event)

    def stuck(self, kind: str) -> None:
        """A process that can be replaced does more."""
        logging.getLogger("trigger").warning("%s ignores cancellation; let asyncio.CancelledError pass", kind)

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]:
        return asyncio.create_task(work)
