"""The threads behind `asyncio.to_thread` on a loop that runs waits."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from triggerer.authoring.trigger import current_wait
from triggerer.waits.wait import Wait, kind_of

MAX_THREADS = 2000
MAX_ABANDONED = 100


class Threads(ThreadPoolExecutor):
    """A thread cannot be stopped, so a check that is cut leaves its own behind. asyncio's few would run out."""

    def __init__(self) -> None:
        super().__init__(MAX_THREADS, "trigger")
        self._calls: dict[Future[Any], tuple[asyncio.Task[Any], str]] = {}

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = super().submit(function, *args, **kwargs)
        if isinstance(wait := current_wait.get(None), Wait) and (task := asyncio.current_task()):
            self._calls[future] = task, kind_of(wait.trigger)
            future.add_done_callback(self._calls.pop)
        return future

    def leaking(self) -> str | None:
        """The kind of trigger that has left too many threads behind, if one has."""
        abandoned = Counter(kind for task, kind in list(self._calls.values()) if task.done())
        return abandoned.most_common(1)[0][0] if abandoned.total() >= MAX_ABANDONED else None
