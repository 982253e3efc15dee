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
from collections.abc import AsyncIterator
from pathlib import Path

import structlog

from triggerer.roles.children.child import Child
from triggerer.roles.folder import DagFolder
from triggerer.runtime.hosts.zygote import NEWS, STARTED

_NOT_FOR_TASKS = [
    f"TRIGGERER_{name}{ending}"
    for name in ("TOKEN", "READ_TOKEN", "SIGNAL_TOKEN", "SECRET_KEY", "CELERY_BROKER_URL")
    for ending in ("", "_FILE")
]

log = structlog.get_logger()


class Zygote:
    """Starts children. If the zygote itself dies, so do they, and the next start makes a new one."""

    program = "triggerer.runtime.hosts.zygote"

    def __init__(self, folder: Path) -> None:
        self.folder = DagFolder(folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = asyncio.Lock()
        self._started: asyncio.Future[int] | None = None
        self._early_exits: dict[int, int] = {}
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
            if code == STARTED and self._started:
                self._started.set_result(pid)
            elif child := self.children.pop(pid, None):
                # Later, so that what it sent before it left is read first.
                asyncio.get_running_loop().call_later(0.005, child.ended, code)
            else:
                self._early_exits[pid] = code

    async def start(self, kind: bytes) -> Child:
        """A new child, as soon as the machine has room for one."""
        while True:
            try:
                return await asyncio.shield(self._start(kind))
            except OSError as error:
                log.error("cannot start a process; trying again", error=str(error))
                await asyncio.sleep(1)

    async def _start(self, kind: bytes) -> Child:
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            (inbox, their_inbox), (outbox, their_outbox) = socket.socketpair(), socket.socketpair()
            for stack, end in ((ours, inbox), (ours, outbox), (theirs, their_inbox), (theirs, their_outbox)):
                stack.enter_context(end)
            output, their_output = os.pipe()
            ours.callback(os.close, output)
            theirs.callback(os.close, their_output)
            os.set_blocking(output, False)
            child = Child(output, self.folder.opened)
            ours.pop_all()  # They are the child's now.
            child.inbox, _ = await loop.create_unix_connection(asyncio.Protocol, sock=inbox)
            child.outbox, _ = await loop.create_unix_connection(lambda: child, sock=outbox)
            async with self._starting:
                while not child.pid:
                    if self._process is None:
                        self.launch()
                    self._started = loop.create_future()
                    with contextlib.suppress(ConnectionError):
                        descriptors = [their_inbox.fileno(), their_outbox.fileno(), their_output, child.notes.fileno()]
                        descriptors += [child.channel.theirs.fileno(), output]
                        socket.send_fds(self._control, [kind], descriptors)
                    child.pid = await self._started
        if child.pid < 0:
            child.ended(1)
            raise OSError(-child.pid, os.strerror(-child.pid))
        loop.add_reader(output, child.read_output)
        if child.pid in self._early_exits:
            loop.call_soon(child.ended, self._early_exits.pop(child.pid))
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
            if self._started and not self._started.done():
                self._started.set_result(0)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
            process.wait()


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
