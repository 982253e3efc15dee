"""Has the checks of one folder take turns, so that those that come during one look all share the next."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, TypeVar

_LONGEST_WAIT = 1.0  # For the look before, which may be a slow search or hang.

T = TypeVar("T")
R = TypeVar("R")


class _Turn:
    def __init__(self, key: Hashable, look: Callable[[Sequence[Any]], Awaitable[list[Any]]]) -> None:
        self.items: list[Any] = []
        self.askers, self.is_open = 0, True
        self.task = asyncio.create_task(self._take(_latest.get(key), look))
        self.task.add_done_callback(lambda _: _latest.get(key) is self and _latest.pop(key))
        _latest[key] = self

    async def _take(self, before: "_Turn | None", look: Callable[[Sequence[Any]], Awaitable[list[Any]]]) -> list[Any]:
        if before:
            await asyncio.wait([before.task], timeout=_LONGEST_WAIT)
        self.is_open, before = False, None
        return await look(self.items)


_latest: dict[Hashable, _Turn] = {}


async def in_turn(key: Hashable, items: Sequence[T], look: Callable[[Sequence[T]], Awaitable[list[R]]]) -> list[R]:
    """What `look` gives for these items, in a call that begins after this one and may have others' items too."""
    key = asyncio.get_running_loop(), key
    if not (turn := _latest.get(key)) or not turn.is_open:
        turn = _Turn(key, look)
    first = len(turn.items)
    turn.items += items
    turn.askers += 1
    try:
        return (await asyncio.shield(turn.task))[first : first + len(items)]
    finally:
        turn.askers -= 1
        if not turn.askers:
            turn.is_open = False
            turn.task.cancel()
