"""Where a group's waits, or its watchers, have got to. The store has that; the broker's offsets only follow it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from triggerer.sdk import Position, Taken, host, source_id

from .cluster import Partition
from .offsets import BY_A_WATCHER, Mark, is_by_a_wait
from .reader import FETCH_SECONDS, Reader

_LARGEST = 10**18 - 1


class Step(NamedTuple):
    """What one reader has had of a partition. The fields are those of the store's `log_position`."""

    partition: Partition
    read_to: int
    spent_to: int
    taken: int | None = None


class Positions:
    """For a reader that has asked for its `ends`. Waits and watchers read on regardless of each other."""

    def __init__(self, reader: Reader, of_watchers: bool) -> None:
        self._reader, self._of_watchers = reader, of_watchers
        self._source = source_id(repr(("kafka", reader.cluster.id, reader.settings.group, of_watchers)))

    def taken(self, steps: Iterable[Step]) -> Taken:
        return Taken(
            tuple(
                Position(self._source, *partition, read_to, spent_to, taken and min(max(taken, 0), _LARGEST))
                for partition, read_to, spent_to, taken in steps
            )
        )

    async def keep(self, steps: Iterable[Step]) -> None:
        if text := self.taken(steps).text():
            await host().query("keep_taken", text)

    async def marks(self, partitions: Iterable[Partition]) -> dict[Partition, Mark]:
        """The store's marks. Where it has none, it takes over the group's from the broker."""
        committed = await self._reader.committed(wanted := set(partitions))
        rows = await host().query("read_positions", self._source, sorted({topic for topic, _ in wanted}))
        marks = {(topic, n): Mark(offset, floor, frozenset(taken)) for topic, n, offset, floor, taken, _ in rows}
        # A broker drops a group's offsets when it has been idle, and when their topic is deleted.
        dropped = {(topic, n): witness for topic, n, *_, witness in rows if (topic, n) in wanted - committed.keys()}
        for topic in await self._made_again(marks, dropped):
            await host().query("rewind_positions", self._source, topic)
            marks |= {each: Mark(0, 0) for each in marks if each[0] == topic}
        inherited = {each: mark for each, mark in self.own(committed).items() if each not in marks}
        await self.keep(
            step
            for each, mark in inherited.items()
            for step in (Step(each, mark.offset, mark.floor), *(Step(each, at + 1, mark.floor, 0) for at in mark.taken))
        )
        return marks | inherited

    def own(self, committed: Mapping[Partition, tuple[int, str]]) -> dict[Partition, Mark]:
        """The marks in a group's commits, but for those that the other kind of reader made."""
        return {
            each: Mark.read(offset, metadata)
            for each, (offset, metadata) in committed.items()
            if not (is_by_a_wait(metadata) if self._of_watchers else metadata == BY_A_WATCHER)
        }

    async def _made_again(self, marks: dict[Partition, Mark], witnesses: dict[Partition, list[int] | None]) -> set[str]:
        """The topics that end before their mark, or have another message where the last one was taken."""
        ends = await self._reader.ends() if witnesses else {}  # Anew, since a mark may be newer than the last answer.
        topics = {each[0] for each in witnesses if marks[each].offset > ends.get(each, _LARGEST)}
        for each in ends:
            if (witness := witnesses.get(each)) and each[0] not in topics:
                rows, _ = await self._reader.read({each: witness[0]}, FETCH_SECONDS)
                if rows and rows[0][2] == witness[0] and min(rows[0][4], _LARGEST) != witness[1]:
                    topics.add(each[0])
        return topics
