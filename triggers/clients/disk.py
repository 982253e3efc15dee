"""Reads disks in threads, so that a slow one never blocks the event loop."""

import asyncio
import contextlib
import functools
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from triggerer import shared_client

THREADS_PER_MOUNT = 4
_REMOTE_KINDS = ("nfs", "cifs", "smb", "ceph", "lustre", "9p", "afs", "fuse.", "autofs")

T = TypeVar("T")


async def off_loop(path: str, function: Callable[..., T], *args: Any, purpose: str = "files") -> T:
    """Call a function that reads under `path`. Each mount has its own threads, so one that hangs holds up no other."""
    async with shared_client(("threads", purpose, _mount_of(path)), _threads) as threads:
        return await asyncio.get_running_loop().run_in_executor(threads, function, *args)


@contextlib.asynccontextmanager
async def _threads() -> AsyncIterator[ThreadPoolExecutor]:
    threads = ThreadPoolExecutor(THREADS_PER_MOUNT, "disk")
    try:
        yield threads
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def is_remote(path: str) -> bool:
    return _mounts().get(_mount_of(path), "").startswith(_REMOTE_KINDS)


def _mount_of(path: str) -> str:
    while path not in _mounts() and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


@functools.cache
def _mounts() -> dict[str, str]:
    """The kind of file system at each mount point. The kernel's table is read, since a mount itself may hang."""
    try:
        table = Path("/proc/self/mounts").read_text(errors="replace")
    except OSError:
        return {}
    return {point.replace("\\040", " "): kind for _, point, kind, *_ in map(str.split, table.splitlines())}
