"""Matches many patterns with many names, without trying each pair: a name must hold a pattern's literal text."""

import fnmatch
import functools
import re
from collections.abc import Collection, Iterator
from typing import Generic, TypeVar

_EDGE = "/"  # No name has one, so it marks where a name begins and ends.

T = TypeVar("T")

is_pattern = re.compile(r"[*?[]").search
_between_literals = re.compile(r"[*?]|\[!?+\]?+[^\]]*\]").split


def name_matches(name: str, pattern: str) -> bool:
    """A name such as "report[1].csv" also matches itself."""
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


@functools.lru_cache(maxsize=16384)
def _literals(pattern: str) -> list[str]:
    """The longest first."""
    return sorted(filter(None, _between_literals(_EDGE + pattern + _EDGE)), key=len, reverse=True)


class Names:
    """Many names, which are searched for one pattern at a time."""

    def __init__(self, names: Collection[str]) -> None:
        self._text = _EDGE.join(["", *names, ""])

    def matching(self, pattern: str) -> set[str]:
        text, literals = self._text, _literals(pattern)
        for literal in literals:
            if literal not in text:
                return set()
        found, start = set(), 0
        rarest = min(literals, key=text.count)
        while 0 <= (at := text.find(rarest, start)) < len(text) - 1:
            start = text.index(_EDGE, at + 1)
            if name_matches(name := text[text.rindex(_EDGE, 0, at + 1) + 1 : start], pattern) and name:
                found.add(name)
        return found


class Patterns(Generic[T]):
    """Many patterns or plain names, each with a value, which are searched for one name at a time."""

    def __init__(self) -> None:
        self.values: dict[str, T] = {}
        self._by_length: dict[int, dict[str, set[str]]] = {}  # Each pattern is under the rarest of its literals.

    def add(self, pattern: str, value: T) -> T:
        """The pattern's value, which is `value` if it had none."""
        if pattern not in self.values and is_pattern(pattern):
            literal = min(_literals(pattern), key=lambda text: len(self._by_length.get(len(text), {}).get(text, ())))
            self._by_length.setdefault(len(literal), {}).setdefault(literal, set()).add(pattern)
        return self.values.setdefault(pattern, value)

    def remove(self, pattern: str) -> None:
        del self.values[pattern]
        for literal in _literals(pattern):
            if literal in (table := self._by_length.get(len(literal), {})):
                table[literal].discard(pattern)
                if not table[literal]:
                    del table[literal]

    def matching(self, name: str) -> Iterator[T]:
        """A value may come more than once."""
        if name in self.values:
            yield self.values[name]
        text = _EDGE + name + _EDGE
        for length, table in self._by_length.items():
            for literal in table.keys() & {text[at : at + length] for at in range(len(text) - length + 1)}:
                yield from (self.values[pattern] for pattern in table[literal] if name_matches(name, pattern))
