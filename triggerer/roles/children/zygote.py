"""The node's side of the zygote, which forks its children."""

from __future__ import annotations

import asyncio
import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path

import structlog

from triggerer.roles.children.child import Child
from triggerer.roles.folder import DagFolder
from triggerer.runtime.hosts.forking import NEWS, PID

_NOT_FOR_TASKS = [
    f"TRIGGERER_{name}{ending}"
    for name in ("TOKEN", "READ_TOKEN", "SIGNAL_TOKEN", "SECRET_KEY", "CELERY_BROKER_URL")
    for ending in ("", "_FILE")
]
_FORK_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0

log = structlog.get_logger()


class _Backoff:
    """Spaces out the starts of processes for as long as each dies before it has said anything."""

    def __init__(self) -> None:
        self.pause = self._until = 0.0

    async def wait(self) -> None:
        if (left := self._until - time.monotonic()) > 0:
            await asyncio.sleep(left)

    def failed(self) -> None:
        if self._until <= (now := time.monotonic()):  # Those that started together count once.
            self.pause = min(2 * self.pause or _FIRST_PAUSE, _LONGEST_PAUSE)
            self._until = now + self.pause
            if self.pause > 4 * _FIRST_PAUSE:
                log.warning("processes die as they start; trying again", seconds=self.pause)

    def reset(self) -> None:
        self.pause = self._until = 0

    def follow(self, child: Child) -> None:
        child.on_first_word = self.reset
        child.exited.add_done_callback(lambda _: self.failed() if child.untouched else None)


class Zygote:
    """Starts children. If the zygote itself dies, so do they, and the next start makes a new one."""

    program = "triggerer.runtime.hosts.zygote"

    def __init__(self, folder: Path) -> None:
        self.folder = DagFolder(folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._early_exits: dict[int, int] = {}
        self._backoffs: defaultdict[tuple[bytes, bool], _Backoff] = defaultdict(_Backoff)
        self.children: dict[int, Child] = {}

    def launch(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", self.program, str(theirs.fileno()), self.folder.path],
                env={name: value for name, value in os.environ.items() if name not in _NOT_FOR_TASKS},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                start_new_session=True,  # A terminal's Ctrl-C is for the node alone.
            )
        asyncio.get_running_loop().add_reader(self._control.fileno(), self._read_news)

    def _read_news(self) -> None:
        try:
            data = self._control.recv(NEWS.size * 512)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            self.close()
        for pid, code in NEWS.iter_unpack(data):
            if child := self.children.pop(pid, None):
                # Later, so that what it sent before it left is read first.
                asyncio.get_running_loop().call_later(0.005, child.ended, code)
            else:
                self._early_exits[pid] = code

    async def start(self, kind: bytes, parent: Child | None = None) -> Child:
        """A new child, as soon as the machine has room for one. Raises `ProcessLookupError` if `parent` is gone."""
        backoff = self._backoffs[kind, parent is None]
        while True:
            await backoff.wait()
            starting = asyncio.ensure_future(self._start(kind, parent, backoff))
            try:
                return await asyncio.shield(starting)
            except asyncio.CancelledError:
                starting.add_done_callback(_kill_once_started)
                raise
            except (EOFError, ConnectionError, TimeoutError) as error:
                backoff.failed()  # The pause also lets the zygote's death be noticed.
                if parent:
                    if isinstance(error, TimeoutError):
                        parent.kill()
                    raise ProcessLookupError from None
            except OSError as error:
                log.error("cannot start a process; trying again", error=str(error))
                await asyncio.sleep(1)

    async def _start(self, kind: bytes, parent: Child | None, backoff: _Backoff) -> Child:
        loop = asyncio.get_running_loop()
        if parent and parent.exited.done():
            raise EOFError
        if self._process is None:
            self.launch()
        zygote = self._process
        with contextlib.ExitStack() as ours:
            with contextlib.ExitStack() as theirs:
                (inbox, their_inbox), (outbox, their_outbox) = socket.socketpair(), socket.socketpair()
                for stack, end in ((ours, inbox), (ours, outbox), (theirs, their_inbox), (theirs, their_outbox)):
                    stack.enter_context(end)
                output, their_output = os.pipe()
                ours.callback(os.close, output)
                theirs.callback(os.close, their_output)
                backoff.follow(child := Child(output, self.folder.opened))
                ours.callback(child.notes.close)
                ours.callback(child.channel.close)
                descriptors = [their_inbox.fileno(), their_outbox.fileno(), their_output, child.notes.fileno()]
                descriptors += [child.channel.theirs.fileno(), output]
                socket.send_fds(parent.channel.ours if parent else self._control, [kind], descriptors)
            inbox.setblocking(False)
            async with asyncio.timeout(_FORK_SECONDS if parent else None):  # Users' code may hook into a fork.
                if not (greeting := await loop.sock_recv(inbox, PID.size)):
                    raise EOFError
            [child.pid] = PID.unpack(greeting)
            if child.pid < 0:
                raise OSError(-child.pid, os.strerror(-child.pid))
            ours.pop_all()  # They are the child's now.
        os.set_blocking(output, False)
        child.inbox, _ = await loop.create_unix_connection(asyncio.Protocol, sock=inbox)
        child.outbox, _ = await loop.create_unix_connection(lambda: child, sock=outbox)
        loop.add_reader(output, child.read_output)
        if child.pid in self._early_exits or zygote is not self._process:
            loop.call_soon(child.ended, self._early_exits.pop(child.pid, -signal.SIGKILL))
        else:
            self.children[child.pid] = child
        return child

    def close(self) -> None:
        """Kill every child, and wait for the zygote to leave."""
        if process := self._process:
            self._process = None
            asyncio.get_running_loop().remove_reader(self._control.fileno())
            self._control.close()
            for child in self.children.values():
                child.kill()
                child.ended(-signal.SIGKILL)
            self.children.clear()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
            process.wait()


def _kill_once_started(starting: asyncio.Future[Child]) -> None:
    if not starting.cancelled() and not starting.exception():
        starting.result().kill()


@contextlib.asynccontextmanager
async def open_zygote(folder: Path, eager: bool = True) -> AsyncIterator[Zygote]:
    with contextlib.suppress(ValueError, OSError):  # Each child takes six descriptors.
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65_536),) * 2)
    zygote = Zygote(folder)
    if eager:  # Its imports then overlap with the start of the database.
        zygote.launch()
    try:
        yield zygote
    finally:
        zygote.close()
