"""Decides when polling waits are checked, and which of them share a timer and a request."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import math
from collections import deque
from collections.abc import Hashable
from typing import Any

from triggerer.connections.connection import Connection
from triggerer.errors import UsageError
from triggerer.host import host
from triggerer.waits.wait import Wait, Waits, kind_of

_QUEUE_SECONDS = 10  # How much of a check's time limit may go on waiting for its turn at a connection's rate.
_SPACING_AFTER_MOVE = 0.002


class Polled(Wait):
    """A wait as the poller sees it: its place in a round or a request, and the stages of a check."""

    __slots__ = ("batch", "checking", "request", "round", "turn")
    batch: tuple[type, Hashable] | None
    checking: bool
    request: Request | None
    round: Round | None
    turn: int

    def due(self) -> None:
        raise NotImplementedError

    def open_check(self, now: float) -> int:
        raise NotImplementedError

    def start_check(self, work: Any) -> asyncio.Task[None]:
        raise NotImplementedError

    def answered(self, answer: Any) -> None:
        raise NotImplementedError


class Round:
    """Waits with one batch key that are due together."""

    __slots__ = ("due", "key", "timer", "waits")

    def __init__(self, key: Hashable, due: float, timer: asyncio.Handle) -> None:
        self.key, self.due, self.timer = key, due, timer
        self.waits: dict[Polled, None] = {}


class Request:
    """A call of `check_many` under way. It is cancelled when the last check that it could answer has ended."""

    __slots__ = ("task", "wanted_by")

    def __init__(self, task: asyncio.Task[None], wanted_by: int) -> None:
        self.task, self.wanted_by = task, wanted_by


class _Lane:
    """The checks of one kind on one connection. Each lane has its own limit, so a hung server holds up only its own."""

    __slots__ = ("limit", "queued", "running")

    def __init__(self, trigger: Any, conn_id: Any) -> None:
        self.limit: float = trigger.checks_at_once
        with contextlib.suppress(UsageError):  # The check will report a bad connection.
            if isinstance(conn_id, str) and (connection := Connection.find(conn_id)):
                self.limit = min(self.limit, connection.requests_per_second * _QUEUE_SECONDS)
        self.running = 0
        self.queued: deque[tuple[Polled, Any]] = deque()


class Poller:
    """Decides when checks run, and which run together."""

    def __init__(self, waits: Waits) -> None:
        self.waits = waits
        self._rounds: dict[Hashable, Round] = {}
        self._lanes: dict[Hashable, _Lane] = {}
        self._next_after_move = 0.0

    def schedule(self, wait: Polled, now: float, delay: float, pace: float | None = None) -> None:
        """Check `wait` after `delay`. With `pace`, it may go sooner, to join others of its batch at that pace."""
        wait.log.next_at = now + delay
        if wait.batch is None:
            wait.set_timer(delay, wait.due)
            return
        # With no pace the check must not be early, so it shares a round only with those due just as late.
        slot = math.ceil((now + delay) * 50) / 50 if delay else 0
        key = (wait.batch, pace, None if pace else slot)
        if (shared := self._rounds.get(key)) is None:
            delay = delay if pace or not delay else slot - now
            shared = self._rounds[key] = Round(
                key, now + delay, self.waits.loop.call_later(delay, self._run_round, key)
            )
        shared.waits[wait] = None
        wait.round, wait.log.next_at = shared, shared.due

    def schedule_after_move(self, wait: Polled, now: float, pace: float) -> None:
        """Spread the first checks of waits that came from another node, so that a restart is no stampede."""
        if wait.batch is None or (wait.batch, pace, None) not in self._rounds:
            self._next_after_move = max(self._next_after_move, now) + _SPACING_AFTER_MOVE
        self.schedule(wait, now, (self._next_after_move - now) % pace if self._next_after_move > now else 0, pace)

    def leave_round(self, wait: Polled) -> None:
        if shared := wait.round:
            wait.round = None
            del shared.waits[wait]
            if not shared.waits:
                self._rounds.pop(shared.key).timer.cancel()

    def _run_round(self, key: Hashable) -> None:
        members = list(self._rounds.pop(key).waits)
        if len(members) == 1:  # Nothing to share, and a batch costs a task and a timer more.
            members[0].round = None
            self.enter_lane(members[0])
            return
        now = host().now()
        turns = []
        for wait in members:
            wait.round = None
            turns.append(wait.open_check(now))
        request = Request(self.waits.sink.spawn(self._check_together(members, turns), members[0].token), len(members))
        self.waits.keep(request.task)
        for wait in members:
            wait.request = request

    async def _check_together(self, members: list[Polled], turns: list[int]) -> None:
        cls = type(members[0].trigger)
        try:
            async with asyncio.timeout(max(wait.options.check_timeout for wait in members) + 1):
                answers = list(await cls.check_many([wait.trigger for wait in members]))
            if len(answers) != len(members):
                raise UsageError(f"{cls.__name__}.check_many gave {len(answers)} answers for {len(members)} triggers")
        except GeneratorExit:
            raise
        except BaseException as error:
            answers = [error] * len(members)
        for wait, turn, answer in zip(members, turns, answers, strict=True):
            if wait.turn != turn:
                _discard(answer)
                continue
            wait.request = None
            if inspect.iscoroutine(answer):
                self.enter_lane(wait, answer)
            else:
                wait.answered(answer)

    def enter_lane(self, wait: Polled, work: Any = None) -> None:
        key = (kind_of(wait.trigger), getattr(wait.trigger, "conn_id", None))
        lane = self._lanes.get(key) or self._lanes.setdefault(key, _Lane(wait.trigger, key[1]))
        if wait.timer:  # Its time limit starts when its turn does.
            wait.timer.cancel()
        wait.checking = True
        lane.queued.append((wait, work))
        self._advance(lane)

    def _advance(self, lane: _Lane, ended: object = None) -> None:
        lane.running -= ended is not None
        while lane.queued and lane.running < lane.limit:
            wait, work = lane.queued.popleft()
            if wait.live:
                lane.running += 1
                wait.start_check(work).add_done_callback(functools.partial(self._advance, lane))
            else:
                _discard(work)


def _discard(answer: Any) -> None:
    if inspect.iscoroutine(answer):
        answer.close()
