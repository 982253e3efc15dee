"""One request whose answer serves several checks of the same round."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    """The first check to ask does the work in its own task. If that check is cut, the next takes over."""

    __slots__ = ("_error", "_lock", "_result")

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._result: list[T] = []
        self._error: Exception | None = None

    async def get(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._lock:
            if self._error:
                raise self._error.with_traceback(None)
            if not self._result:
                try:
                    self._result.append(await work())
                except Exception as error:
                    self._error = error
                    raise
            return self._result[0]
