"""Forks a child for the node: from the zygote, or from a parent that has users' code imported."""

import contextlib
import fcntl
import glob
import os
import socket
import stat
import struct
import sys
import threading
import time
from pathlib import Path

PID = struct.Struct("i")  # A child's first words on its inbox; or minus the error's number, if there is no child.
_DESCRIPTORS = 6


def next_request(control: socket.socket) -> tuple[bytes, list[int]]:
    """The kind of child, and its descriptors. No kind means that the node is gone."""
    kind, descriptors, _, _ = socket.recv_fds(control, 1, _DESCRIPTORS)
    return kind, descriptors


def fork(descriptors: list[int]) -> int:
    """The child's pid, 0 in the child, or a negative number: out of processes, the others must live on."""
    try:
        pid = os.fork()
    except OSError as error:
        with contextlib.suppress(OSError):
            os.write(descriptors[0], PID.pack(pid := -(error.errno or 1)))
    for descriptor in descriptors if pid else ():
        os.close(descriptor)
    return pid


def serve_forks(control: socket.socket) -> list[int]:
    """Returns only in each child, with its descriptors.

    It forks twice, so that the zygote adopts the child, which can then outlive this process.
    """
    while True:
        kind, descriptors = next_request(control)
        if not kind:
            os._exit(0)
        if (pid := fork(descriptors)) > 0:
            os.waitpid(pid, 0)
        elif not pid:
            between = os.getpid()
            if pid := fork(descriptors):
                with contextlib.suppress(OSError):
                    os.setpgid(pid, pid)  # Our group is killed when the parent leaves.
                os._exit(0)
            while os.getppid() == between:
                time.sleep(0.0005)
            if seed := getattr(sys.modules.get("numpy.random"), "seed", None):
                seed()  # Python's own generator does this by itself.
            return descriptors


def open_descriptors() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")}


def fork_hazard(descriptors_before: set[int]) -> str | None:
    """What an import has left that forks could not share: they would lack a thread, and garble a connection."""
    for descriptor in open_descriptors() - descriptors_before:
        is_log = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        if not is_log and not stat.S_ISCHR(os.fstat(descriptor).st_mode):
            return f"leaves {os.readlink(f'/proc/self/fd/{descriptor}')} open"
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
