"""Forks a child for the node: from the zygote, or from a parent that has users' code imported."""

import contextlib
import fcntl
import gc
import glob
import os
import select
import signal
import socket
import stat
import struct
import sys
import threading
from collections.abc import Callable
from pathlib import Path

# The node imports these from here, which spares it the 1 MiB of code that only its children run.
POOLED, LOOP = b"p", b"l"  # The kinds of child.
NEWS = struct.Struct("ii")  # A pid and its exit code.
PID = struct.Struct("i")  # A child's first words on its inbox; or minus the error's number, if there is no child.
_DESCRIPTORS = 6


def serve_forks(
    control: socket.socket, ended: Callable[[int, int], None], also: dict[socket.socket, Callable[[], None]]
) -> tuple[bytes, list[int]] | None:
    """Returns in each child, with its kind and descriptors; and with None once the node wants no more.

    `ended` gets each child's pid and exit code. `also` has other sockets to read.
    """
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
    # Only the node decides when to stop, also when a signal goes to every process of the service.
    numbers = (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGUSR2)
    handlers = [signal.signal(number, lambda *_: None) for number in numbers]
    poll = select.poll()
    for each in (control, woken, *also):
        poll.register(each, select.POLLIN)
    gc.freeze()  # Collections in a child would otherwise copy the shared pages.
    try:
        while True:
            readable = dict(poll.poll())
            for each, read in also.items():
                if each.fileno() in readable:
                    read()
            if woken.fileno() in readable:
                woken.recv(4096)
                with contextlib.suppress(ChildProcessError):
                    while (status := os.waitpid(-1, os.WNOHANG))[0]:
                        ended(status[0], os.waitstatus_to_exitcode(status[1]))
            if control.fileno() in readable:
                kind, descriptors, _, _ = socket.recv_fds(control, 1, _DESCRIPTORS)
                if not kind:
                    return None
                if _fork(descriptors):
                    break
    finally:
        signal.set_wakeup_fd(-1)
        waker.close()
    for number, handler in zip(numbers, handlers, strict=True):
        signal.signal(number, signal.SIG_DFL if handler is None else handler)
    for each in (control, woken, *also):
        each.close()
    if seed := getattr(sys.modules.get("numpy.random"), "seed", None):
        seed()  # Python's own generator does this by itself.
    return kind, descriptors


def _fork(descriptors: list[int]) -> bool:
    """Whether this is the child."""
    with contextlib.suppress(OSError):
        try:
            pid = os.fork()
        except OSError as error:  # Out of processes, the others must live on.
            os.write(descriptors[0], PID.pack(-(error.errno or 1)))
            raise
        if not pid:
            return True
        os.setpgid(pid, pid)  # The child does this too, but our own group is killed as soon as we leave.
    for descriptor in descriptors:
        os.close(descriptor)
    return False


def open_descriptors() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")}


def fork_hazard(descriptors_before: set[int]) -> str | None:
    """What an import has left that forks could not share: they would lack a thread, and garble a connection."""
    for descriptor in open_descriptors() - descriptors_before:
        is_log = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        if not is_log and not stat.S_ISCHR(os.fstat(descriptor).st_mode):
            return f"leaves {os.readlink(f'/proc/self/fd/{descriptor}')} open"
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return "starts a process"
    if threading.active_count() == 1 and _other_threads():
        if not (pid := os.fork()):  # OpenBLAS, which numpy loads, stops its threads at a fork, and starts them on use.
            os._exit(0)
        os.waitpid(pid, 0)
    return "starts a thread" if _other_threads() else None


def _other_threads() -> bool:
    """The allocator in pyarrow has one, and mends itself after a fork."""
    names = []
    for path in glob.glob("/proc/self/task/*/comm"):
        with contextlib.suppress(OSError):
            names.append(Path(path).read_bytes())
    return len(names) - names.count(b"jemalloc_bg_thd\n") > 1
