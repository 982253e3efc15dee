"""Waits for a named signal, which `triggerer signal`, `Client.signal` and `POST /api/signals/NAME` send."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Self

from triggerer import NotYet, PassingFault, PollingTrigger, TriggerEvent, UsageError, current_wait
from triggerer.sdk import Explained, Taker, host, identifier, values

LOOK_SECONDS = 1.0


class _Lookout:
    """Wakes a process's waits when no announcement comes, as behind PgBouncer: one query a second for all of them."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiting: dict[str, set[Callable[[], None]]] = {}
        self._task = loop.create_task(self._look(), context=contextvars.Context())

    async def _look(self) -> None:
        latest = None
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            with suppress(PassingFault, Explained, UsageError):  # The waits' own checks show what is wrong.
                [(latest, names)] = await host().query("signalled_since", latest)
                for wake in [wake for name in names for wake in self._waiting.get(name, ())]:
                    wake()

    def add(self, name: str, wake: Callable[[], None]) -> None:
        self._waiting.setdefault(name, set()).add(wake)

    def remove(self, name: str, wake: Callable[[], None]) -> None:
        self._waiting[name].discard(wake)
        if not self._waiting[name]:
            del self._waiting[name]
        if not self._waiting:
            _lookouts.pop(self._loop)._task.cancel()


_lookouts: dict[asyncio.AbstractEventLoop, _Lookout] = {}


class WebhookTrigger(PollingTrigger):
    """Fires on a signal called `name`, and gives its payload. As a watcher, it makes an event of every such signal."""

    _taker: Taker | None = None

    def __init__(self, name: str, poke_interval: float | timedelta = 60.0) -> None:
        super().__init__(poke_interval=poke_interval)
        self.name = identifier(name, "a signal's name")

    def describe(self) -> str:
        return f"the signal {self.name!r}"

    def awaited_signal(self) -> str | None:
        return self.name

    def take_signals_as(self, taker: Taker) -> None:
        self._taker = taker

    def watch(self, wake: Callable[[], None]) -> Callable[[], None]:
        loop = asyncio.get_running_loop()
        lookout = _lookouts.get(loop) or _lookouts.setdefault(loop, _Lookout(loop))
        lookout.add(self.name, wake)
        unsubscribe = host().subscribe(f"signal:{self.name}", wake)

        def unwatch() -> None:
            unsubscribe()
            lookout.remove(self.name, wake)

        return unwatch

    def batch_key(self) -> Hashable | None:
        return "signals"

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[TriggerEvent | NotYet]:
        # One that another trigger's own check has made takes signals for that one's wait.
        takers = [(*(each._taker or current_wait.get().taker), each.name) for each in triggers]
        events: dict[tuple[int, str], TriggerEvent] = {}
        for name, payload, tasks in await host().query("take_signals", *zip(*takers, strict=True)):
            events |= dict.fromkeys(((task, name) for task in tasks), TriggerEvent(values.decode(payload)))
        return [events.get((task, name)) or NotYet(f"no signal {name!r} has come") for task, *_, name in takers]

    async def stream(self) -> AsyncIterator[TriggerEvent]:
        wait, woken = current_wait.get(), asyncio.Event()
        unwatch = self.watch(woken.set)
        try:
            while True:
                woken.clear()
                rows = await host().query("signals_after", self.name, wait.state.get("signal", 0))
                for number, key, payload in rows:
                    wait.state["signal"] = number
                    yield TriggerEvent(values.decode(payload), key=f"{number}:{key}")
                if not rows:
                    await woken.wait()
        finally:
            unwatch()
