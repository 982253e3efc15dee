"""Writes tasks' output and waits' check logs to the store, in batches, masked and bounded."""

import asyncio
import secrets
from collections.abc import Callable

from triggerer.connections.masking import mask
from triggerer.roles.wakeup import Wakeup
from triggerer.store.database import Database

KEPT_CHARS = 256 * 1024  # Of a try's output, this much from its start, and as much from its end.
_PAUSE = 0.25


class _Output:
    __slots__ = ("held", "parts", "size")

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.size = self.held = 0

    def add(self, text: str) -> None:
        self.parts.append(text)
        self.size += len(text)
        self.held += len(text)
        if self.held > 4 * KEPT_CHARS:
            whole = "".join(self.parts)
            self.parts, self.held = [whole[:KEPT_CHARS], whole[-KEPT_CHARS:]], 2 * KEPT_CHARS


class LogWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._output: dict[tuple[int, int], _Output] = {}
        self._unconfirmed: dict[tuple[int, int], _Output] = {}
        self._reports: dict[int, str] = {}
        self.echo: Callable[[int, str], None] | None = None  # Also gets each task's output, as it comes.
        self._wakeup = Wakeup()
        self._writing = asyncio.Lock()

    def write(self, task: int, try_number: int, text: str) -> None:
        if not self._output:
            asyncio.get_running_loop().call_later(_PAUSE, self._wakeup.set)
        text = mask(text).replace("\0", "\\0")
        self._output.setdefault((task, try_number), _Output()).add(text)
        if self.echo:
            self.echo(task, text)

    def report(self, task: int, text: str) -> None:
        self._reports[task] = text
        self._wakeup.set()

    def holds(self, task: int, try_number: int) -> bool:
        """Whether some of a try's output may not be in the store yet."""
        return (task, try_number) in self._output or (task, try_number) in self._unconfirmed

    async def run(self) -> None:
        while True:
            await self._wakeup.wait(3600)
            await self.flush()

    async def flush(self) -> None:
        async with self._writing:
            if reports := self._reports:
                self._reports = {}
                await self._database.insist("write_check_logs", list(reports), list(reports.values()))
            if output := self._output:
                self._output, self._unconfirmed = {}, output
                tasks, tries = zip(*output, strict=True)
                sizes, texts = (
                    [each.size for each in output.values()],
                    ["".join(each.parts) for each in output.values()],
                )
                await self._database.insist("append_logs", tasks, tries, sizes, texts, secrets.randbits(63), KEPT_CHARS)
                self._unconfirmed = {}
