"""Clients that all the waits of a process share, so that sockets do not grow with waits."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar

IDLE_SECONDS = 90.0  # Longer than the default `poke_interval`, so that a lone wait keeps its client.

T = TypeVar("T")


class _Shared:
    """One client, held open by its own task: a check that is cut must not take it from the others."""

    def __init__(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[Any]], idle: float) -> None:
        self.loop = asyncio.get_running_loop()
        self.users = 0
        self.last_used = self.loop.time()
        self.opened: asyncio.Future[Any] = self.loop.create_future()
        self.holder = asyncio.create_task(self._hold(key, opener, idle), context=contextvars.Context())

    async def _hold(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[Any]], idle: float) -> None:
        try:
            async with opener() as client:
                self.opened.set_result(client)
                while self.users or self.loop.time() < self.last_used + idle:
                    await asyncio.sleep(idle / 4)
                self.forget(key)
        except Exception as error:
            if not self.opened.done():
                self.opened.set_exception(error)
        finally:
            self.forget(key)
            self.opened.cancel()

    def forget(self, key: Hashable) -> None:
        if _clients.get(key) is self:
            del _clients[key]


_clients: dict[Hashable, _Shared] = {}


@asynccontextmanager
async def shared_client(
    key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]], idle: float = IDLE_SECONDS
) -> AsyncIterator[T]:
    """The process's one client for `key`. `opener` makes it on first use, and it closes after `idle` unused seconds."""
    key = (asyncio.get_running_loop(), key)
    shared = _clients.get(key) or _clients.setdefault(key, _Shared(key, opener, idle))
    shared.users += 1
    try:
        yield shared.opened.result() if shared.opened.done() else await asyncio.shield(shared.opened)
    finally:
        shared.users -= 1
        shared.last_used = shared.loop.time()
        if not shared.users and not shared.opened.done():  # Nobody waits for it now, and it may never open.
            shared.forget(key)
            shared.holder.cancel()


def resolved(result: Any) -> Any:
    """The result of a call that may have been to an async function. An awaitable is never taken for a value."""
    while inspect.isawaitable(result):
        result = asyncio.run(_then_close(result))
    return result


async def _then_close(work: Awaitable[Any]) -> Any:
    try:
        return await work
    finally:
        await close_clients()


async def close_clients() -> None:
    """Close this event loop's shared clients now."""
    loop = asyncio.get_running_loop()
    if holders := [_clients.pop(key).holder for key, shared in list(_clients.items()) if shared.loop is loop]:
        for holder in holders:
            holder.cancel()
        await asyncio.wait(holders, timeout=5)
