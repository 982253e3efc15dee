"""Which triggers get a gate, and how a gate and its trigger take turns."""

import asyncio
import contextvars
import functools
import importlib
import random
import time
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from triggerer.airflow.loop.task_wait import Gate, TaskWait
from triggerer.airflow.loop.wait import log
from triggerer.settings import from_environment
from triggerer.waits.options import WaitOptions
from triggerer.waits.poller import Poller
from triggerer.waits.polling import PollingWait
from triggerer.waits.records import Outcome
from triggerer.waits.streaming import close_events
from triggerer.waits.wait import Waits

_TIMERS = ("airflow.providers.standard.triggers.temporal.DateTimeTrigger", "airflow.triggers.temporal.DateTimeTrigger")
_TIMER_ARGUMENTS = {"moment", "target_time", "end_from_trigger"}
#: By class path, so that a subclass has none. Each module has `ARGUMENTS`, those that it knows, and `gate_of`.
_MODULES = {
    "airflow.providers.amazon.aws.triggers.s3.S3KeyTrigger": "s3",
    "airflow.providers.http.triggers.http.HttpSensorTrigger": "http",
    "airflow.providers.standard.triggers.external_task.WorkflowTrigger": "external",
    "airflow.triggers.external_task.WorkflowTrigger": "external",
}
_SECONDS_BETWEEN_LOOKS = (600, 1200)
_LOOK_SECONDS = 30.0
# A provider's trigger makes a client of its own, so a thousand must not start together.
_STARTS_AT_ONCE, _START_SECONDS = 16, 2.0

#: A shared check is no single trigger's, so what it logs is dropped. `why` shows what it found.
in_gate = contextvars.ContextVar("in_gate", default=False)


@functools.cache
def load_gate(classpath: str) -> Any:
    """The module of a class's gate, if it has one. This blocks."""
    if classpath not in _MODULES or not from_environment().gates:
        return None
    try:
        return importlib.import_module(f"{__package__}.{_MODULES[classpath]}")
    except ImportError as error:
        log.warning("%s runs with no shared checks: %s", classpath, error)
        return None


async def _timer(wait: TaskWait) -> AsyncIterator[Any]:
    while (left := wait.trigger.moment.timestamp() - time.time()) >= 0:
        await asyncio.sleep(min(left + 0.001, 600))  # The clock may be set meanwhile.
    async for event in wait.trigger.run():
        yield event


class Gates:
    """Drives gates as polling waits of our own, and is their `Sink`."""

    def __init__(self, waits: Waits) -> None:
        self._outer = waits.sink
        self._poller = Poller(Waits(self))
        self._opened: dict[int, asyncio.Future[None]] = {}
        self._context = contextvars.Context()
        self._context.run(in_gate.set, True)
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)

    def choose(self, classpath: str, kwargs: dict[str, Any]) -> Gate | None:
        if classpath in _TIMERS:
            return _timer if from_environment().gates and kwargs.keys() <= _TIMER_ARGUMENTS else None
        module = load_gate(classpath)
        return functools.partial(self._events, module) if module and kwargs.keys() <= module.ARGUMENTS else None

    async def _events(self, module: Any, wait: TaskWait) -> AsyncIterator[Any]:
        try:
            gate = module.gate_of(wait.trigger)
            seconds = _LOOK_SECONDS + 2 * wait.trigger.poke_interval
        except Exception:  # What is wrong with its arguments is for the trigger to say.
            gate = None
        while True:
            if gate:
                await self._until_open(wait, gate)
            events = wait.trigger.run()
            try:
                try:
                    async with asyncio.timeout(None) as look:
                        if gate:
                            event = await self._look(events, look, seconds)
                        else:
                            event = await anext(events)
                except StopAsyncIteration:
                    return
                except TimeoutError:
                    if not look.expired():
                        raise
                    seconds = min(seconds * 2, _SECONDS_BETWEEN_LOOKS[0]) if wait.log.checks <= 1 else seconds
                    continue
                yield event
                async for event in events:
                    yield event
                return
            finally:
                await close_events(events)

    async def _look(self, events: AsyncIterator[Any], look: asyncio.Timeout, seconds: float) -> Any:
        await self._starts.acquire()
        loop = asyncio.get_running_loop()
        release = functools.cache(self._starts.release)  # Once, at whichever comes first.
        timer = loop.call_later(_START_SECONDS, release)
        look.reschedule(loop.time() + seconds)
        try:
            return await anext(events)
        finally:
            timer.cancel()
            release()

    async def _until_open(self, wait: TaskWait, gate: Any) -> None:
        """Return when the gate opens, fails, or has been shut for long."""
        polling = PollingWait(self._poller, wait.id, wait.token, gate, WaitOptions(interval=wait.trigger.poke_interval))
        opened = self._opened[wait.token] = asyncio.Future()
        self._poller.waits.live[wait.token] = polling
        wait.show(polling.log)
        try:
            self._context.copy().run(polling.begin, False)
            await asyncio.wait([opened], timeout=random.uniform(*_SECONDS_BETWEEN_LOOKS))
        finally:
            del self._opened[wait.token]
            polling.stop()

    def outcome(self, outcome: Outcome) -> None:
        if (opened := self._opened.get(outcome.token)) and not opened.done():
            opened.set_result(None)

    async def store(self, outcome: Outcome) -> bool:
        self.outcome(outcome)
        return True

    def report(self, wait_id: int, text: str) -> None:
        pass

    def stuck(self, kind: str) -> None:
        self._outer.stuck(kind)

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]:
        return self._outer.spawn(work, token)
