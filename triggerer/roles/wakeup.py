"""What a background loop sleeps on."""

import asyncio


class Wakeup:
    """Wakes one loop early. A `set` while that loop is busy is kept, so none is missed."""

    def __init__(self) -> None:
        self._is_set = False
        self._sleeper: asyncio.Future[None] | None = None

    def set(self) -> None:
        self._is_set = True
        if self._sleeper and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def wait(self, seconds: float) -> None:
        if not self._is_set:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            timer = loop.call_later(seconds, self.set)
            try:
                await self._sleeper
            finally:
                timer.cancel()
        self._is_set = False
