"""One child process: talking to it, finding out what it does, and killing it."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import glob
import os
import re
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import structlog

from triggerer.connections.secrets import remember
from triggerer.errors import is_users_file, place
from triggerer.runtime import messages
from triggerer.runtime.hosts.progress import CELL_BYTES
from triggerer.runtime.step_batches import BatchChannel
from triggerer.waits.records import Message

_UNWIND_SECONDS = 2.0
_LONGEST_LINE = 64 * 1024
_THREADS_LOOKED_AT = 16

log = structlog.get_logger()


class Child(asyncio.Protocol):
    """One process. Its owner sets `on_message` and `on_output`; output comes in whole lines."""

    def __init__(self, output: int, opened: Callable[[messages.Opened], None]) -> None:
        self.pid = 0
        self.notes = tempfile.TemporaryFile()  # noqa: SIM115 - the loop's progress, then any stack that it dumps
        self.notes.truncate(CELL_BYTES)
        self.channel = BatchChannel()
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.on_message: Callable[[Any], None] = lambda message: None
        self.on_output: Callable[[str], None] = lambda text: None
        self.before_output: Callable[[], None] = lambda: None
        self.on_first_word: Callable[[], object] = lambda: None
        self.untouched = True  # It has said nothing yet, and has had no signal from the node.
        self.inbox: asyncio.WriteTransport
        self.outbox: asyncio.WriteTransport
        self.inputs: set[str] = set()  # The paths in the DAG folder that it has imported, or read in an import.
        self._output, self._opened = output, opened
        self._reader = messages.Reader(messages.ToNode)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial = self.crash_line = ""
        self._notes_read = CELL_BYTES

    def data_received(self, data: bytes) -> None:
        if self.untouched:
            self.untouched = False
            self.on_first_word()
        try:
            for message in self._reader.feed(data):
                if type(message) is messages.Opened:
                    self.inputs.add(message.path)
                    self._opened(message)
                elif type(message) is messages.Secrets:
                    remember(message.secrets)
                    if message.wants_reply:
                        self.reply(messages.Reply(0))
                else:
                    self.on_message(message)
        except Exception:
            self.kill()  # The link closes, and nobody must wait for an answer on it.
            raise

    def send(self, message: Message) -> None:
        if not self.inbox.is_closing():
            self.inbox.write(messages.frame(message))

    def reply(self, reply: messages.Reply) -> None:
        transport = self.inbox if reply.id else self.outbox
        if not transport.is_closing():
            transport.write(messages.frame(reply))

    def read_output(self, finish: bool = False) -> None:
        """Pass on what the pipe holds. A line is held until it is whole, so that no secret is split past the mask."""
        if self.exited.done():
            return
        self.before_output()
        try:
            if not (data := os.read(self._output, 1 << 20)):
                asyncio.get_running_loop().remove_reader(self._output)
            self._partial += self._decoder.decode(data)
        except BlockingIOError:
            pass
        whole = finish or len(self._partial) > _LONGEST_LINE
        if end := len(self._partial) if whole else self._partial.rfind("\n") + 1:
            text, self._partial = self._partial[:end], self._partial[end:]
            self.on_output(text)

    def signal(self, number: int, group: bool = True) -> None:
        if not self.exited.done():
            self.untouched = False
            with contextlib.suppress(OSError):
                os.kill(self.pid, number) if not group else os.killpg(self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.signal(signal.SIGKILL, group=False)

    async def stop(self) -> None:
        """Interrupt the process, and kill it if it has not left in a moment."""
        self.signal(signal.SIGTERM)
        try:
            await asyncio.wait([self.exited], timeout=_UNWIND_SECONDS)
        finally:
            self.kill()

    def activity(self) -> tuple[bool, float]:
        """Whether any of its threads runs or waits for a core, and the CPU seconds that it has used. Linux only."""
        with contextlib.suppress(OSError):
            paths = [f"/proc/{self.pid}/stat", *glob.glob(f"/proc/{self.pid}/task/*/stat")[:_THREADS_LOOKED_AT]]
            whole, *threads = (Path(path).read_bytes().rpartition(b")")[2].split() for path in paths)
            ticks = int(whole[11]) + int(whole[12])
            return any(thread[0] == b"R" for thread in threads), ticks / os.sysconf("SC_CLK_TCK")
        return False, 0

    def private_bytes(self) -> int:
        """The memory that it shares with no other process. Linux only."""
        with contextlib.suppress(OSError):
            if found := re.search(rb"Private_Dirty: +(\d+)", Path(f"/proc/{self.pid}/smaps_rollup").read_bytes()):
                return int(found[1]) * 1024
        return 0

    async def where(self) -> str:
        """The line that the process is running now."""
        self.last_line()
        for _ in range(40):  # On a busy machine it may be long before the process has its turn.
            self.signal(signal.SIGUSR1, group=False)
            await asyncio.sleep(0.05)
            if (line := self.last_line()) or self.exited.done():
                break
        return line or self.crash_line

    def last_line(self) -> str:
        """The user's innermost line, else the innermost of all, in any stack that was dumped since the last look."""
        if self.notes.closed:
            return ""
        dump = os.pread(self.notes.fileno(), 1 << 16, self._notes_read)
        self._notes_read += len(dump)
        frames = re.findall(r'File "(.*)", line (\d+)', dump.decode(errors="replace"))
        frames.sort(key=lambda frame: not is_users_file(frame[0]))
        return place(*frames[0]) if frames else ""

    def ended(self, code: int) -> None:
        self.read_output(finish=True)
        self.crash_line = self.last_line()
        self.exited.set_result(code)
        asyncio.get_running_loop().remove_reader(self._output)
        os.close(self._output)
        self.notes.close()
        self.channel.close()
        self.inbox.close()

    def death(self) -> str:
        """How the process ended, in words."""
        code = self.exited.result()
        how = f"was killed by {signal.strsignal(-code)} (signal {-code})" if code < 0 else f"exited with code {code}"
        return how + (f" at {self.crash_line}" if self.crash_line else "")
