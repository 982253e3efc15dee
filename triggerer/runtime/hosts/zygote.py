"""Forks a node's child processes, and kills them all when the node is gone.

It has our code imported and none of the user's, so a child starts in a few milliseconds and shares that memory.
The node sends one byte, the kind of child, with its descriptors, and is told each exit code. On Linux the zygote also
adopts the forks of parents, which do have users' code imported: see `roles/children/parents.py`.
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

from triggerer.authoring import decorators, host  # noqa: F401
from triggerer.loading import modules
from triggerer.runtime import messages
from triggerer.runtime.dag_files.inputs import report_inputs
from triggerer.runtime.hosts.forking import PID, fork, next_request, serve_forks
from triggerer.runtime.hosts.loop import LoopHost
from triggerer.runtime.hosts.pooled import PooledHost
from triggerer.runtime.hosts.progress import CELL_BYTES
from triggerer.runtime.hosts.surroundings import Surroundings
from triggerer.settings import from_environment

NEWS = struct.Struct("ii")
POOLED, LOOP = b"p", b"l"
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


class _CurrentStderr:
    def write(self, text: str) -> Any:
        return sys.stderr.write(text)


def _settle(descriptors: list[int], births: socket.socket) -> tuple[socket.socket, socket.socket]:
    """Make a fork a child of the node's, and give its inbox and outbox."""
    inbox, outbox, output, notes, _, _ = descriptors
    os.setpgid(0, 0)  # So that one signal reaches all that it starts.
    if _libc:
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    births.send(PID.pack(os.getpid()))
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


def _child(kind: bytes, descriptors: list[int], folder: Path, births: socket.socket) -> NoReturn:
    code = 1
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
            signal.signal(number, signal.SIG_DFL)
        sockets = _settle(descriptors, births)
        modules.use_folder(folder)
        own: LoopHost | PooledHost
        report_inputs(folder, lambda opened: own.send(opened))
        if kind == LOOP:
            host.install(own := LoopHost(*sockets))
            uvloop.run(own.serve(folder, descriptors[3]))
        surroundings = Surroundings()
        while True:
            _, _, output, notes, channel, unread = descriptors
            host.install(own := PooledHost(*sockets))
            with socket.socket(fileno=channel) as control, sockets[0], sockets[1]:
                own.serve(folder, surroundings, control, unread)
                gc.freeze()  # It has become a parent.
                descriptors = serve_forks(control)
            for inherited in (output, notes, unread):
                os.close(inherited)
            sockets = _settle(descriptors, births)
    except KeyboardInterrupt:
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(code)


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
    if _libc:
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    born, births = socket.socketpair(type=socket.SOCK_DGRAM)
    children: set[int] = set()

    def note_births() -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                children.update(PID.unpack(born.recv(PID.size, socket.MSG_DONTWAIT)))

    try:
        while True:
            readable = select.select([control, woken, born], [], [])[0]
            note_births()
            if woken in readable:
                woken.recv(4096)
                with contextlib.suppress(ChildProcessError):
                    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                        note_births()
                        if ended[0] in children:  # Else it is one that a task left behind.
                            children.remove(ended[0])
                            with contextlib.suppress(OSError):
                                os.killpg(ended[0], signal.SIGKILL)
                            control.sendall(NEWS.pack(ended[0], os.waitstatus_to_exitcode(ended[1])))
            if control in readable:
                kind, descriptors = next_request(control)
                if not kind:
                    return
                if not fork(descriptors):
                    for own in (control, woken, waker, born):
                        own.close()
                    _child(kind, descriptors, folder, births)
    except ConnectionError:
        return
    finally:
        note_births()
        for pid in children:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


_libc = ctypes.CDLL(None) if sys.platform == "linux" else None

if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
    os._exit(0)
