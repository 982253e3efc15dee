"""What the waits of a group have had of a partition, and how a commit to the broker copies that.

An offset alone would lose messages: the wait for the second of two reads past the first, whose own wait may start a
moment later. So a mark also says where passed-over messages begin, and which after that were taken.

A commit has those in its metadata, which also tells a wait's commit from a watcher's. It is read only where the store
has no mark, as in a unit test.
"""

import re
from typing import NamedTuple

MOST_TAKEN = 150  # In a commit. Brokers allow 4,096 bytes of metadata by default.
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
