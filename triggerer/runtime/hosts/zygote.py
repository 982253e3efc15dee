"""Forks a node's child processes, and kills them all when the node is gone.

It has our code imported and none of the user's, so a child starts in a few milliseconds and shares that memory.
The node sends one byte, the kind of child, with its descriptors, and is told each exit code. On Linux the zygote also
adopts the forks that outlive a parent, which does have users' code imported: see
`roles/children/parents.py`.
"""

import contextlib
import ctypes
import faulthandler
import logging
import os
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

import uvloop

from triggerer import host
from triggerer.authoring import decorators  # noqa: F401
from triggerer.loading import modules
from triggerer.runtime import messages
from triggerer.runtime.dag_files.inputs import report_inputs
from triggerer.runtime.hosts.forking import LOOP, NEWS, PID, serve_forks
from triggerer.runtime.hosts.loop import LoopHost
from triggerer.runtime.hosts.pooled import PooledHost
from triggerer.runtime.hosts.progress import CELL_BYTES
from triggerer.runtime.hosts.surroundings import Surroundings
from triggerer.settings import from_environment

_BORN = 1 << 20  # In place of an exit code.
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


#: The kinds of child that run an event loop. A program that calls `main` may change them first.
LOOP_HOSTS: dict[bytes, type[LoopHost]] = {LOOP: LoopHost}


class _CurrentStderr:
    def write(self, text: str) -> Any:
        return sys.stderr.write(text)


def _settle(descriptors: list[int], to_zygote: socket.socket) -> tuple[socket.socket, socket.socket]:
    """Make a fork a child of the node's, and give its inbox and outbox."""
    inbox, outbox, output, notes, _, _ = descriptors
    os.setpgid(0, 0)  # So that one signal reaches all that it starts.
    to_zygote.send(NEWS.pack(os.getpid(), _BORN))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    os.dup2(output, 1)
    os.dup2(output, 2)
    # The node asks where a process is stuck with SIGUSR1. This answers even when Python cannot run.
    os.lseek(notes, CELL_BYTES, os.SEEK_SET)
    faulthandler.register(signal.SIGUSR1, notes, all_threads=False)
    faulthandler.enable(notes, all_threads=False)
    os.write(inbox, PID.pack(os.getpid()))
    return socket.socket(fileno=inbox), socket.socket(fileno=outbox)


def _child(
    kind: bytes, descriptors: list[int], folder: Path, to_zygote: socket.socket, pooled: type[PooledHost]
) -> NoReturn:
    def report_exit(pid: int, code: int) -> None:
        to_zygote.send(NEWS.pack(pid, code))

    code = 1
    try:
        if _libc:
            _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sockets = _settle(descriptors, to_zygote)
        modules.use_folder(folder)
        own: LoopHost | PooledHost
        report_inputs(folder, lambda opened: own.send(opened))
        if kind in LOOP_HOSTS:
            host.install(own := LOOP_HOSTS[kind](*sockets))
            uvloop.run(own.serve(folder, descriptors[3]))
        surroundings = Surroundings()
        while True:
            _, _, output, notes, channel, unread = descriptors
            host.install(own := pooled(*sockets))
            with socket.socket(fileno=channel) as control, sockets[0], sockets[1]:
                own.serve(folder, surroundings, control, unread)
                if not (forked := serve_forks(control, report_exit, {})):  # It has become a parent.
                    os._exit(0)
            _, descriptors = forked
            for inherited in (output, notes, unread):
                os.close(inherited)
            sockets = _settle(descriptors, to_zygote)
    except KeyboardInterrupt:
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(code)


def _kill(group: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)


def main(control: socket.socket, folder: Path, pooled: type[PooledHost] = PooledHost) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    logging.basicConfig(
        level=from_environment().log_level.upper().replace("DEBUG", "INFO"),
        stream=_CurrentStderr(),
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
    )
    messages.decoder_of(messages.ToChild)
    if _libc:
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    from_children, to_zygote = socket.socketpair(type=socket.SOCK_DGRAM)
    children: set[int] = set()  # With the forks of parents.

    def hear(pid: int, code: int) -> None:
        if code == _BORN:
            children.add(pid)
        elif pid in children:  # Else it is one that a task left behind.
            children.remove(pid)
            _kill(pid)
            control.sendall(NEWS.pack(pid, code))

    def read() -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                hear(*NEWS.unpack(from_children.recv(NEWS.size, socket.MSG_DONTWAIT)))

    def ended(pid: int, code: int) -> None:
        read()
        hear(pid, code)

    try:
        with contextlib.suppress(ConnectionError):
            if forked := serve_forks(control, ended, {from_children: read}):
                _child(*forked, folder, to_zygote, pooled)
            read()
    finally:
        for pid in children:
            _kill(pid)
        for pid in sorted(children):
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


_libc = ctypes.CDLL(None) if sys.platform == "linux" else None

if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
    os._exit(0)
