"""The few sessions with a database server that all the waits of a process share."""

import asyncio
import contextlib
import contextvars
from typing import Any, ClassVar, Protocol, Self

from triggerer import Connection, PassingFault
from triggerer.authoring.clients import shared_client
from triggerer.authoring.modules import load_driver
from triggers.sql.text import Query

MAX_SESSIONS = 10
_PARTING_SECONDS = 4.0

Row = tuple[Any, ...]


class Session(Protocol):
    """One connection to a server. It can only read, and is in no transaction between queries."""

    #: The module of its client library, and the extra that installs it.
    driver: ClassVar[tuple[str, str | None]]

    @classmethod
    async def open(cls, connection: Connection) -> Self: ...

    @property
    def closed(self) -> bool: ...

    async def first_row(self, query: Query) -> Row | None: ...

    async def close(self) -> None:
        """Also ends, on the server, a query that was cut."""


class Sessions:
    def __init__(self, kind: type[Session], connection: Connection) -> None:
        self._kind, self._connection = kind, connection
        self._places = asyncio.Semaphore(MAX_SESSIONS)
        self._idle: list[Session] = []
        self._parting: set[asyncio.Task[None]] = set()

    async def first_row(self, query: Query) -> Row | None:
        while True:
            await self._places.acquire()
            session = reused = self._idle.pop() if self._idle else None
            try:
                session = session or await self._kind.open(self._connection)
                row = await session.first_row(query)
            except BaseException as error:
                # A server may end a session while it is idle, which is no fault of the next check.
                stale = reused is not None and reused.closed and isinstance(error, PassingFault)
                self._retire(session).add_done_callback(lambda _: self._places.release())
                if not stale:
                    raise
            else:
                self._idle.append(session)
                self._places.release()
                return row

    def _retire(self, session: Session | None) -> asyncio.Task[None]:
        """In a task of its own, since the check that used the session may have been cancelled."""

        async def close() -> None:
            with contextlib.suppress(Exception):
                if session:
                    await asyncio.wait_for(session.close(), _PARTING_SECONDS)

        task = asyncio.create_task(close(), context=contextvars.Context())
        self._parting.add(task)
        task.add_done_callback(self._parting.discard)
        return task

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(load_driver, *self._kind.driver)  # Which one is known only from the connection.
        return self

    async def __aexit__(self, *exception: object) -> None:
        while self._idle:
            self._retire(self._idle.pop())
        await asyncio.gather(*self._parting)


async def first_row_on(kind: type[Session], connection: Connection, query: Query) -> Row | None:
    async with shared_client((kind, connection), lambda: Sessions(kind, connection)) as sessions:
        return await sessions.first_row(query)
