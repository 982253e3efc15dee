"""A node's decisions, as pure functions."""

import math
from collections.abc import Mapping

from triggerer.airflow.records import Retries

_TOLERANCE, _LEAST_WORTH_MOVING = 0.1, 10
_BACK_OFF_SECONDS = 2  # How much longer than the first repeat the second may take to come.


def exit_due(created: float, heard: float, locked: float, hold: float, retries: Retries) -> float:
    """By when a worker has exited, given its last heartbeat and the last lock on its task's row since it deferred.

    The scheduler locks the row when it reads the exit, and so does the API server when the worker repeats its request.
    The request was sent after the heartbeat, so an early lock is no such repeat. After a later one there must be time
    for the next repeat to show, and the slower the API server has been, the more.
    """
    if (late := locked - heard - retries.first) < 0:
        return created + hold
    return min(locked + max(hold, retries.first + _BACK_OFF_SECONDS) + 2 * late, created + hold + retries.seconds)


def is_past(moment: float, scheduler: int, heartbeats: Mapping[int, float], now: float) -> bool:
    """Whether a scheduler has read the exits up to a moment, as it does before each beat. So a stall is waited out.

    For one that is not known to be alive, the clock must do.
    """
    return heartbeats.get(scheduler, now) >= moment


def surplus(own: int, peers: list[tuple[int, int]]) -> int:
    """How many waits to give up, given each peer's load and capacity."""
    share = math.ceil((own + sum(load for load, _ in peers)) / (len(peers) + 1))
    room = sum(max(min(share, capacity) - load, 0) for load, capacity in peers)
    spare = min(own - share, room)
    return spare if spare >= max(share * _TOLERANCE, _LEAST_WORTH_MOVING) else 0
