"""The check processes of one triggerer process. They are forked from a parent that has Airflow imported.

The trigger starts them itself, and not through a node, because the stock triggerer must be able to run it too.
"""

import asyncio
import contextlib
import functools
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable

from triggerer.airflow.sensors.current import version
from triggerer.airflow.sensors.records import HEADER_BYTES, Check, Checked, Line, Relayed, Stale, decode, frame

_MOST = 32
_GROW_SECONDS = 1.0
_IDLE_SECONDS = 300.0
_START_SECONDS = 300.0  # A process that hangs in a check ends itself much sooner.

Log = Callable[..., None]


class _Parent:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def fork(self) -> socket.socket:
        if self._process is None or self._process.poll() is not None:
            self._control, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "triggerer.airflow.sensors.checker", str(theirs.fileno())],
                    env=os.environ | version.CHECKER_VARIABLES,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                )
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"c"], [theirs.fileno()])
        return ours


_parent = _Parent()


class _Process:
    """It ends when its socket is closed."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer
        self.retirement: asyncio.TimerHandle | None = None
        self.is_warm = False

    async def check(self, request: Check, log: Log) -> Checked | Stale:
        self.writer.write(frame(request))
        while True:
            size = int.from_bytes(await self._reader.readexactly(HEADER_BYTES))
            match message := decode(await self._reader.readexactly(size)):
                case Line():
                    log("%s", message.text)
                case Relayed():
                    self.writer.write(frame(await version.relay(message)))
                case Checked() | Stale():
                    self.is_warm = True
                    return message


class _Pool:
    """One version of the code, since a process can import only one.

    It grows while checks wait behind others that block. More processes would not speed up imports or computing.
    """

    def __init__(self) -> None:
        self._idle: list[_Process] = []
        self._all: set[_Process] = set()
        self._turn, self._freed = asyncio.Lock(), asyncio.Event()
        self._blocked = 0.0  # Since the pool last grew or had no queue.

    async def take(self) -> _Process:
        asked = time.monotonic()
        if not self._turn.locked() and self._idle:
            self._blocked = 0
        async with self._turn:
            first_in_line = time.monotonic()
            while not self._idle:
                # Growing while the last one still imports would only make it slower.
                patience = _GROW_SECONDS * (1 if all(each.is_warm for each in self._all) else 10)
                is_stalled = time.monotonic() - first_in_line >= patience
                is_behind = min(time.monotonic() - asked, self._blocked / max(len(self._all), 1)) >= patience
                if not self._all or ((is_stalled or is_behind) and len(self._all) < _MOST):
                    self._blocked = 0
                    process = _Process(*await asyncio.open_unix_connection(sock=_parent.fork()))
                    self._all.add(process)
                    return process
                self._freed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_GROW_SECONDS):
                        await self._freed.wait()
            process = self._idle.pop()
            if process.retirement:
                process.retirement.cancel()
            return process

    def give_back(self, process: _Process, blocked: float) -> None:
        self._blocked += blocked
        process.retirement = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.end, process)
        self._idle.append(process)
        self._freed.set()

    def end(self, process: _Process) -> None:
        process.writer.close()
        self._all.discard(process)
        if process in self._idle:
            self._idle.remove(process)
        self._freed.set()


@functools.cache
def _pool_of(code: str) -> _Pool:
    return _Pool()


async def check(code: str, request: Check, log: Log) -> Checked:
    pool = _pool_of(code)
    while True:
        process, answer = await pool.take(), None
        try:
            async with asyncio.timeout(_START_SECONDS + request.seconds):
                answer = await process.check(request, log)
        except (OSError, EOFError):
            return Checked(error=f"its check in the triggerer crashed, or took over {request.seconds:g} seconds")
        finally:
            pool.give_back(process, answer.blocked) if isinstance(answer, Checked) else pool.end(process)
        if isinstance(answer, Checked):
            return answer
