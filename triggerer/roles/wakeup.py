"""What a background loop sleeps on."""

import asyncio


class Wakeup:
    """Wakes one loop early. A `set` while that loop is busy is kept, so none is missed.

    One timer serves many waits, since making and cancelling one for each would slow every wake.
    """

    def __init__(self) -> None:
        self._is_set = False
        self._sleeper: asyncio.Future[None] | None = None
        self._timer: asyncio.Handle | None = None
        self._until = self._timer_at = 0.0

    def set(self) -> None:
        self._is_set = True
        if self._sleeper and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def wait(self, seconds: float) -> None:
        if not self._is_set:
            loop = asyncio.get_running_loop()
            self._sleeper, self._until = loop.create_future(), loop.time() + seconds
            if not self._timer or self._until < self._timer_at:
                self._start_timer()
            await self._sleeper
        self._is_set = False

    def _start_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_at = asyncio.get_running_loop().call_at(self._until, self._timer_ended), self._until

    def _timer_ended(self) -> None:
        self._timer = None
        if self._sleeper and not self._sleeper.done():
            self._start_timer() if self._until > self._timer_at else self.set()
