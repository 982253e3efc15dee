"""Forks a node's child processes, and kills them all when the node is gone.

It has our code imported and none of the user's, so a child starts in a few milliseconds and shares that memory.
The node sends one byte, the kind of child, with its descriptors. The answers are a pid and an exit code.
"""

import contextlib
import ctypes
import faulthandler
import gc
import logging
import os
import select
import signal
import socket
import struct
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

import uvloop

from triggerer import host
from triggerer.authoring import decorators  # noqa: F401
from triggerer.loading import modules
from triggerer.runtime import messages
from triggerer.runtime.dag_files import preload
from triggerer.runtime.dag_files.inputs import report_inputs
from triggerer.runtime.hosts.loop import LoopHost
from triggerer.runtime.hosts.pooled import PooledHost
from triggerer.runtime.hosts.progress import CELL_BYTES
from triggerer.settings import from_environment

NEWS = struct.Struct("ii")
STARTED = 1 << 20  # In place of an exit code.
POOLED, READER, LOOP = b"p", b"r", b"l"  # A reader is a pooled process that is about to read one of many DAG files.
_PR_SET_PDEATHSIG = 1


#: The kinds of child that run an event loop. A program that calls `main` may change them first.
LOOP_HOSTS: dict[bytes, type[LoopHost]] = {LOOP: LoopHost}


class _CurrentStderr:
    def write(self, text: str) -> Any:
        return sys.stderr.write(text)


def _child(kind: bytes, descriptors: list[int], folder: Path) -> NoReturn:
    code = 1
    try:
        inbox, outbox, output, notes, channel, unread = descriptors
        os.setpgid(0, 0)  # So that one signal reaches all that it starts.
        if _libc:
            _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        os.dup2(output, 1)
        os.dup2(output, 2)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
            signal.signal(number, signal.SIG_DFL)
        # The node asks where a process is stuck with SIGUSR1. This answers even when Python cannot run.
        os.lseek(notes, CELL_BYTES, os.SEEK_SET)
        faulthandler.register(signal.SIGUSR1, notes, all_threads=False)
        faulthandler.enable(notes, all_threads=False)
        modules.use_folder(folder)
        sockets = socket.socket(fileno=inbox), socket.socket(fileno=outbox)
        own = LOOP_HOSTS[kind](*sockets) if kind in LOOP_HOSTS else PooledHost(*sockets)
        host.install(own)
        report_inputs(folder, own.send)
        if isinstance(own, LoopHost):
            uvloop.run(own.serve(folder, notes))
        else:
            own.serve(folder, socket.socket(fileno=channel), unread)
    except KeyboardInterrupt:
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(code)


def _fork() -> int:
    """The child's pid, 0 in the child, or minus the error's number: out of processes, the others must live on."""
    try:
        return os.fork()
    except OSError as error:
        return -(error.errno or 1)


def _kill(pid: int) -> None:
    for kill in (os.killpg, os.kill):  # A child that was only just forked has no group yet.
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)


def main(control: socket.socket, folder: Path) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    logging.basicConfig(
        level=from_environment().log_level.upper().replace("DEBUG", "INFO"),
        stream=_CurrentStderr(),
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
    )
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
    # Only the node decides when to stop, also when a signal goes to every process of the service.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)
    messages.decoder_of(messages.ToChild)
    gc.freeze()  # Collections in a child would otherwise copy the shared pages.
    children: set[int] = set()
    try:
        while True:
            readable = select.select([control, woken], [], [])[0]
            if woken in readable:
                woken.recv(4096)
                while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    children.discard(ended[0])
                    with contextlib.suppress(OSError):
                        os.killpg(ended[0], signal.SIGKILL)
                    control.sendall(NEWS.pack(ended[0], os.waitstatus_to_exitcode(ended[1])))
            if control in readable:
                kind, descriptors, _, _ = socket.recv_fds(control, 1, 6)
                if not kind:
                    return
                if kind == READER:
                    preload.for_reading(folder)
                if not (pid := _fork()):
                    for own in (control, woken, waker):
                        own.close()
                    _child(kind, descriptors, folder)
                if pid > 0:
                    children.add(pid)
                for descriptor in descriptors:
                    os.close(descriptor)
                control.sendall(NEWS.pack(pid, STARTED))
    except ConnectionError:
        return
    finally:
        for pid in children:
            _kill(pid)
        for pid in children:
            os.waitpid(pid, 0)


_libc = ctypes.CDLL(None) if sys.platform == "linux" else None

if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
    os._exit(0)
