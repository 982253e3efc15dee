"""Serves what child processes ask of their node: the store's answers, and calls of users' blocking functions."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from triggerer.errors import PassingFault
from triggerer.roles import metrics
from triggerer.roles.children.child import Child
from triggerer.roles.children.functions import Functions, Logs
from triggerer.roles.children.parents import Parents
from triggerer.roles.children.pool import ProcessPool
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.messages import Ask, Counts, Forward, Reply, Report, Withdraw
from triggerer.settings import from_environment


class ChildRequests:
    def __init__(
        self, answer: Callable[[Ask], Awaitable[list[Any]]], logs: Logs, zygote: Zygote, processes: int
    ) -> None:
        """`answer` gives a question's rows. It raises `PassingFault` if the store is away and the asker cannot wait."""
        self._rows, self._logs = answer, logs
        self._parents = Parents(zygote, from_environment().import_timeout)
        self._pools: list[ProcessPool] = []
        self.functions = Functions(self.new_pool(processes), logs)
        self._requests: defaultdict[Child, dict[int, asyncio.Task[None]]] = defaultdict(dict)

    def new_pool(self, most: int) -> ProcessPool:
        """Processes whose requests this serves. All pools fork from the same parents."""
        self._pools.append(pool := ProcessPool(self._parents, most, self.serve))
        return pool

    def code_changed(self, paths: set[str]) -> None:
        self._parents.code_changed(paths)
        for pool in self._pools:
            pool.code_changed(paths)

    async def tend(self, max_age: float) -> None:
        """Keep the pools at their sizes. Users' code is imported afresh within every `max_age` seconds."""
        self._parents.max_age = max_age
        while True:
            await asyncio.sleep(self.functions.tend())
            self._parents.trim()
            for pool in self._pools:
                pool.trim()

    def serve(self, child: Child, message: Any) -> None:
        match message:
            case Ask():
                self._begin(child, message.id, self._answer(child, message))
            case Forward():
                self._begin(child, message.id, self._forward(child, message))
            case Withdraw():
                if task := self._requests.get(child, {}).get(message.id):
                    task.cancel()
            case Report():
                self._logs.report(message.id, message.text)
            case Counts():
                for name, label, count in message.counts:
                    if counter := {"checks": metrics.checks, "requests": metrics.requests}.get(name):
                        counter.labels(metrics.bounded(label)).inc(count)

    def _begin(self, child: Child, request_id: int, work: Coroutine[Any, Any, None]) -> None:
        if child not in self._requests:
            child.exited.add_done_callback(lambda _: [task.cancel() for task in self._requests.pop(child).values()])
        requests = self._requests[child]
        requests[request_id] = task = asyncio.create_task(work)
        task.add_done_callback(lambda _: requests.get(request_id) is task and requests.pop(request_id))

    async def _answer(self, child: Child, ask: Ask) -> None:
        try:
            reply = Reply(ask.id, [list(row) for row in await self._rows(ask)])
        except PassingFault as error:
            reply = Reply(ask.id, error=str(error), passing=True)
        except Exception as error:
            reply = Reply(ask.id, error=f"the store refused {ask.question}: {error}")
        child.reply(reply)

    async def _forward(self, child: Child, forward: Forward) -> None:
        child.reply(Reply(forward.id, called=await self.functions.call(forward)))
