"""The cores and the memory that this process may use, which in a container are less than the machine's."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def cores(root: Path = Path("/")) -> int:
    found = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups(root, "cpu"):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if quota and quota[0] > 0:
            found.append(math.ceil(quota[0] / quota[1]))
    return min(found)


def memory_bytes(root: Path = Path("/")) -> int:
    found = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups(root, "memory"):
        found += _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")
    return min(found)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of our cgroup and of those above it, in version 2 or 1. A container sees its own as the top."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """None if a file is missing, or says "max"."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for file in files for word in file.read_text().split()]
    return []
