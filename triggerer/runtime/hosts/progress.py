"""A loop says whose code it runs through shared memory, which the node can read even if the loop hangs or dies."""

import asyncio
import gc
import mmap
from collections.abc import Coroutine, Generator
from typing import Any

CELL_BYTES = 16
TURNS, TOKEN = 0, 1


def open_cell(descriptor: int) -> memoryview:
    """Two numbers: one that changes whenever the loop makes progress, and the claim that it is running, or 0."""
    return memoryview(mmap.mmap(descriptor, CELL_BYTES)).cast("q")


cell = memoryview(bytearray(CELL_BYTES)).cast("q")


class Tracked(Coroutine[Any, Any, Any]):
    """A coroutine whose every step is marked with its wait's token."""

    __slots__ = ("_token", "_work")

    def __init__(self, work: Any, token: int) -> None:
        self._work, self._token = work, token

    def send(self, value: Any = None) -> Any:
        cell[TURNS] += 1
        cell[TOKEN] = self._token
        try:
            return self._work.send(value)
        finally:
            cell[TOKEN] = 0

    def throw(self, *error: Any) -> Any:
        cell[TURNS] += 1
        cell[TOKEN] = self._token
        try:
            return self._work.throw(*error)
        finally:
            cell[TOKEN] = 0

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._work.__await__()  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._work, name)  # Libraries and tracebacks look at `cr_frame` and its like.


def install(descriptor: int) -> None:
    """Mark the running loop. A task that a trigger starts counts as that trigger."""
    global cell
    cell = open_cell(descriptor)
    asyncio.get_running_loop().set_task_factory(
        lambda loop, work, **options: asyncio.Task(Tracked(work, cell[TOKEN]), loop=loop, **options)
    )
    interrupted = 0

    def collecting(phase: str, _: object) -> None:  # A collection is no trigger's fault.
        nonlocal interrupted
        cell[TURNS] += 1
        if phase == "start":
            interrupted, cell[TOKEN] = cell[TOKEN], 0
        else:
            cell[TOKEN] = interrupted

    gc.callbacks.append(collecting)
