"""A bounded pool of signed-in sessions for each connection, for protocols that answer one request at a time."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import copy
import math
import ssl
from collections.abc import Awaitable, Callable
from typing import ClassVar, Generic, Self, TypeVar

from triggerer import Connection, PassingFault, UsageError, shared_client
from triggerer.sdk import Explained

from .tls import untrusted

IDLE_SECONDS = 90.0  # Longer than the default `poke_interval`, so that a lone wait keeps its session.
MOST_SESSIONS = 64
OPEN_SECONDS = 20.0
_CLOSE_SECONDS = 4.0
_FULL_SECONDS = 60.0  # For how long a server that refused one more session is not asked for it again.

S = TypeVar("S")
T = TypeVar("T")


class Sessions(Generic[S]):
    """Subclass this with `open`, `close` and `translate`, and call `run`."""

    title: ClassVar[str]
    default_size: ClassVar[int] = 4
    tls: ssl.SSLContext | None = None

    def __init__(self, connection: Connection) -> None:
        self.connection, self.where = connection, f"{self.title} ({connection.conn_id})"
        size = str(connection.extra.get("max_sessions", self.default_size)).strip()
        if not (size.isdecimal() and 1 <= int(size) <= MOST_SESSIONS):
            raise UsageError(f"max_sessions of {self.where} must be a number from 1 to {MOST_SESSIONS}; got {size!r}")
        self._size = self._granted = int(size)
        self._clock = asyncio.get_running_loop().time
        self._idle: list[tuple[S, float]] = []
        self._busy = 0
        self._closing: set[asyncio.Task[None]] = set()
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()
        self._full_until = -math.inf
        self._refusal: Exception | None = None

    async def prepare(self) -> None:
        """Make, once, what all the sessions need, such as `tls`."""

    async def open(self) -> S:
        """A new session, signed in. It must leave nothing open if it raises or is cancelled."""
        raise NotImplementedError

    async def close(self, session: S) -> None:
        """End a session, and on the server any request of it that was cut."""
        raise NotImplementedError

    def was_dropped(self, session: S, error: Exception) -> bool:
        """Whether a passing fault may only mean that the server ended the session while it was idle."""
        return True

    def translate(self, error: Exception) -> Exception:
        """A `PassingFault` if waiting may mend `error`. `Explained` is a server's "no" that leaves the session fit."""
        if isinstance(error, TimeoutError):
            return PassingFault(f"no answer in time from {self.where}")
        if isinstance(error, OSError | EOFError):
            return PassingFault(f"no answer from {self.where}: {str(error) or 'it closed the connection'}")
        return error

    @classmethod
    async def run(cls, connection: Connection, work: Callable[[S, Connection], Awaitable[T]]) -> T:
        """Do read-only `work` on one of the connection's sessions. It is repeated if the session had gone stale."""
        async with shared_client((cls.title, connection), lambda: cls(connection), IDLE_SECONDS) as pool:
            return await pool._run(work)

    async def _run(self, work: Callable[[S, Connection], Awaitable[T]], again: bool = True) -> T:
        session, is_new = await self._take()
        is_fit = False
        try:
            result = await work(session, self.connection)
            is_fit = True
            return result
        except Exception as raised:
            error = self.translate(raised)
            is_fit = isinstance(error, Explained)
            if is_new or not again or not isinstance(error, PassingFault) or not self.was_dropped(session, raised):
                raise error from None
        finally:
            self._give_back(session, is_fit)
        self._close_idle(math.inf)  # Servers drop quiet sessions, and the others were quiet for longer.
        return await self._run(work, again=False)

    async def _take(self) -> tuple[S, bool]:
        earlier_refusal = self._refusal
        async with self._queue:
            while not self._idle:
                most = self._granted if self._clock() < self._full_until else self._size
                if self._busy + len(self._closing) >= most:
                    self._freed.clear()
                    await self._freed.wait()
                elif self._refusal and self._refusal is not earlier_refusal:
                    # One refusal answers all who queued behind it: a thousand wrong passwords would lock the account.
                    raise copy.copy(self._refusal)
                elif opened := await self._open_one():
                    self._busy += 1
                    return opened[0], True
            self._busy += 1
            return self._idle.pop()[0], False

    async def _open_one(self) -> list[S]:
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                return [await self.open()]
        except Exception as error:
            if held := self._busy + len(self._idle):  # Many servers limit the sessions of one user.
                self._granted, self._full_until = held, self._clock() + _FULL_SECONDS
                return []
            self._full_until = -math.inf  # With no session left, the server was away rather than full.
            cause = error if isinstance(error, ssl.SSLError) else error.__cause__ or error.__context__
            was_cut = isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError)
            bad_tls = isinstance(cause, ssl.SSLError) and not was_cut and not isinstance(error, UsageError)
            self._refusal = untrusted(self.where, cause) if bad_tls else self.translate(error)
            raise self._refusal from None

    def _give_back(self, session: S, is_fit: bool) -> None:
        self._busy -= 1
        self._freed.set()
        if is_fit:
            self._idle.append((session, self._clock()))
            self._close_idle(self._clock() - IDLE_SECONDS)
        else:  # A request that was cut may still be answered, and the next must not read that.
            self._retire(session)

    def _close_idle(self, since: float) -> None:
        while self._idle and self._idle[0][1] < since:
            self._retire(self._idle.pop(0)[0])

    def _retire(self, session: S) -> None:
        """Close in a task of its own, since the check may have been cancelled. Until then the place stays taken."""

        async def close() -> None:
            with contextlib.suppress(Exception):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await self.close(session)
            self._closing.discard(task)
            self._freed.set()

        self._closing.add(task := asyncio.create_task(close(), context=contextvars.Context()))

    async def __aenter__(self) -> Self:
        await self.prepare()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._close_idle(math.inf)
        await asyncio.gather(*self._closing)
