"""The node's side of a service: a child process whose methods it calls."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

import msgspec
import structlog

from triggerer.errors import PassingFault, UsageError
from triggerer.roles.children.child import Child
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.messages import Ask, Reply

SERVICE = b"s"
_RETRY_SECONDS = 0.25

log = structlog.get_logger()


class Service:
    """Its process starts on the first call, and again after it has died. It keeps nothing that the node needs."""

    def __init__(self, zygote: Zygote, name: str, *arguments: Any) -> None:
        self._zygote, self._name, self._arguments = zygote, name, list(arguments)
        self._child: Child | None = None
        self._starting = asyncio.Lock()
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Reply]] = {}
        self.on_fault: Callable[[str], None] = lambda cause: None

    @property
    def started(self) -> bool:
        return self._child is not None

    async def call(self, method: str, *args: Any, returns: Any = Any, limit: float | None = 120) -> Any:
        """Raises `PassingFault` in an outage. Past `limit` the process is replaced: its connection may be hung."""
        child = self._child or await self._start()
        reply = self._replies[number := next(self._ids)] = asyncio.Future[Reply]()
        child.send(Ask(number, method, list(args), True))
        timer = limit and asyncio.get_running_loop().call_later(limit, child.kill)
        try:
            answer = await reply
        finally:
            del self._replies[number]
            if timer:
                timer.cancel()
        if answer.error is not None:
            raise PassingFault(answer.error) if answer.passing else UsageError(answer.error)
        return answer.rows[0][0] if returns is Any else msgspec.convert(answer.rows[0][0], returns)

    async def insist(self, method: str, *args: Any, returns: Any = Any, limit: float | None = 120) -> Any:
        """`call`, until the outage is over."""
        while True:
            try:
                return await self.call(method, *args, returns=returns, limit=limit)
            except PassingFault as fault:
                self.on_fault(str(fault))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _start(self) -> Child:
        async with self._starting:
            if self._child is None:
                child = await self._zygote.start(SERVICE)
                child.on_message = self._hear
                child.on_output = lambda text: log.info(text.rstrip(), service=self._name)
                child.exited.add_done_callback(lambda _: self._died(child))
                child.send(Ask(0, self._name, self._arguments, True))
                self._child = child
            return self._child

    def _hear(self, message: Any) -> None:
        if type(message) is Reply and (reply := self._replies.get(message.id)) and not reply.done():
            reply.set_result(message)

    def _died(self, child: Child) -> None:
        self._child = None
        for number in self._replies:
            self._hear(Reply(number, error=f"the {self._name} process {child.death()}", passing=True))
