"""What the waits of a group have had of a partition.

An offset alone would lose messages: the wait for the second of two commits past the first, whose own wait may start
a moment later. So the commit's metadata says where passed-over messages begin, and which after that were taken.

The metadata also tells a wait's commit from a watcher's. Each kind reads on regardless of the other, so in a group that
they share, neither starts from the other's offset.
"""

import re
from typing import NamedTuple

KEPT_SECONDS = 24 * 3600
MOST_TAKEN = 150  # Brokers allow 4,096 bytes of metadata by default.
BY_A_WATCHER = "triggerer-watcher"


def is_by_a_wait(metadata: str) -> bool:
    return bool(re.fullmatch(r"triggerer( [0-9]{1,19})+", metadata))


class Mark(NamedTuple):
    offset: int
    floor: int
    taken: frozenset[int] = frozenset()

    @staticmethod
    def read(offset: int, metadata: str) -> "Mark":
        if not is_by_a_wait(metadata):
            return Mark(offset, offset)
        floor, *taken = map(int, metadata.split()[1:])
        return Mark(offset, min(floor, offset), frozenset(taken))

    def written(self) -> tuple[int, str]:
        return self.offset, " ".join(map(str, ["triggerer", self.floor, *sorted(self.taken)]))

    def is_spent(self, offset: int) -> bool:
        return offset < self.floor or offset in self.taken

    def after(self, position: int, passed_over: int | None, took: int | None) -> "Mark":
        """Once a wait has read up to `position`. `passed_over` is the first message that it left for others."""
        offset = max(self.offset, position)
        floor = max(self.floor, position if passed_over is None else passed_over)
        taken = sorted(each for each in {*self.taken, took} if each is not None and each >= floor)
        if len(taken) > MOST_TAKEN:
            floor = taken[-MOST_TAKEN - 1] + 1
        while floor in taken:
            floor += 1
        return Mark(offset, floor, frozenset(each for each in taken if each >= floor))
