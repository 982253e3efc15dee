"""Deadlines that are far off. A timer is a tenth of a wait's memory, so a wait gets one only when its end is near."""

import asyncio
import contextvars
from typing import Protocol

from triggerer.host import host

LOOK_SECONDS = 600.0
NEAR_SECONDS = 2 * LOOK_SECONDS  # So that a look that is late still leaves time.


class Timed(Protocol):
    def time_deadline(self) -> None: ...


class FarDeadlines:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._deadlines: dict[Timed, float] = {}
        self._will_look = False

    def add(self, wait: Timed, deadline: float) -> None:
        self._deadlines[wait] = deadline
        self._look_later()

    def discard(self, wait: Timed) -> None:
        self._deadlines.pop(wait, None)

    def _look_later(self) -> None:
        if self._deadlines and not self._will_look:
            self._will_look = True
            self._loop.call_later(LOOK_SECONDS, self._look, context=contextvars.Context())

    def _look(self) -> None:
        self._will_look, horizon = False, host().now() + NEAR_SECONDS
        for wait in [wait for wait, deadline in self._deadlines.items() if deadline < horizon]:
            del self._deadlines[wait]
            wait.time_deadline()
        self._look_later()
