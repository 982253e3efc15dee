"""Holds a wait back while the files that it has found may still be growing."""

import asyncio
import hashlib
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from triggerer import NotYet, TriggerEvent, current_wait
from triggerer.sdk import host

from ..clients.once import Once

QUIET_SECONDS = 2.0
SERVER_CLOCK_ERROR = 24 * 3600  # A server's clock may be wrong, and some give their local time for UTC.
_LONGEST_PAUSE = 3.0

T = TypeVar("T")


class Sighting(NamedTuple):
    """What one look found."""

    paths: list[str]
    version: str  # Changes when any of the files does.
    needed: float  # For how many seconds it must be seen unchanged.
    newest: str
    began: float
    ended: float


def digest(parts: Iterable[object]) -> str:
    return hashlib.blake2b(repr(list(parts)).encode(), digest_size=8).hexdigest()


def seconds_needed(quiet_period: float, age: float, by_our_clock: bool) -> float:
    """For how long a file must be seen unchanged, when its time of change is `age` seconds ago."""
    if by_our_clock or age >= quiet_period + SERVER_CLOCK_ERROR:
        return min(max(quiet_period - age, 0), quiet_period)
    return min(max(quiet_period - age + 1, QUIET_SECONDS), quiet_period)  # A server's times may be whole seconds.


class SecondLook(Generic[T]):
    """A later look for the checks of one round. Those that want it at about the same moment share it."""

    def __init__(self, look: Callable[[], Awaitable[T]]) -> None:
        self._look = look
        self._looks: defaultdict[int, Once[T]] = defaultdict(Once)

    async def at(self, moment: float) -> T:
        tenths = math.ceil(moment * 10)
        await asyncio.sleep(tenths / 10 + 0.005 - host().now())  # Timers may fire a little early.
        return await self._looks[tenths].get(self._look)


async def settled(
    subject: str, found: Sighting, look_at: Callable[[float], Awaitable[Sighting | NotYet]], is_first_check: bool
) -> TriggerEvent | NotYet:
    """A check's answer. What was seen is in the task's state, under `subject`, so any mode and node can go on from it.

    The first and the last check sit out a short quiet period. Otherwise a file that came in time could be called
    late, or lose to the cut-off beside it in an `AnyOf`.
    """
    wait = current_wait.get(None)
    state, key = getattr(wait, "state", {}), f"still {digest([subject])}"
    may_pause = (is_first_check and key not in state) or getattr(wait, "is_last_check", False)
    while True:
        version, ready_at = state.pop(key, (None, 0))
        if version != found.version:
            ready_at = found.ended + found.needed
        if not found.needed or found.began >= ready_at:
            return TriggerEvent(found.paths)
        state[key] = [found.version, ready_at]
        rest = max(ready_at - host().now(), 0)
        if not may_pause or rest > _LONGEST_PAUSE:
            return NotYet(f"{found.newest} may still be being written; see quiet_period", rest)
        if isinstance(again := await look_at(ready_at), NotYet):
            return again
        found, may_pause = again, False
