"""Finds waits by any part of their ids, or of what they wait for.

What a wait waits for is stored encrypted, with no index or signature that would tell of it. So a search reads the texts
in the order of their ids, thousands at once, until it has found enough.
"""

import asyncio
import itertools
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, NamedTuple

from triggerer.connections.masking import mask
from triggerer.store.keys import Keyring
from triggerer.wording import folded

_FIRST_STEP, _LARGEST_STEP = 500, 3000  # Waits in one reading. The largest holds the loop for a few milliseconds.
_LAST_ID = 2**63 - 1


class Filters(NamedTuple):
    """In the order in which the statements take them."""

    dag_id: str | None
    run_id: str | None
    task_id: str | None
    trigger: str | None
    node: str | None
    condition: str | None
    late: bool


def holding(wanted: str, texts: Sequence[bytes]) -> list[int]:
    """The places of the texts that show `wanted`. They are masked first, so that a search guesses no secret."""
    if wanted not in (plain := _joined(texts).casefold()):
        return []
    if len(each := plain.split("\0")) > len(texts):
        return holding(wanted, [text.replace(b"\0", b"\n") for text in texts])
    found = [place for place, text in enumerate(each) if wanted in text]
    if (shown := mask(plain := _joined([texts[place] for place in found]))) == plain:
        return found
    return [place for place, text in zip(found, shown.casefold().split("\0"), strict=True) if wanted in text]


def _joined(texts: Sequence[bytes]) -> str:
    return b"\n\0".join(texts).decode(errors="replace")  # No search holds a NUL, and no mask reaches over a line's end.


class Search:
    def __init__(
        self, fetch: Callable[..., Awaitable[list[Any]]], keyring: Keyring | None, text: str, filters: Filters
    ) -> None:
        self._fetch, self._keyring, self._text, self._filters = fetch, keyring, text, filters
        dag, run, task = (
            re.sub(r"[\\%_]", r"\\\g<0>", folded(name).strip(" /")) if name else "" for name in filters[:3]
        )
        self._labels = f"%{dag}%{task}%{run}%" if dag or task or run else None

    async def first(self, most: int, after: int) -> list[int]:
        ids: list[int] = []
        async with aclosing(self._candidates(after)) as candidates:
            async for found in candidates:
                for start in range(0, len(found), _FIRST_STEP):
                    [(fit,)] = await self._fetch("fitting_waits", found[start : start + _FIRST_STEP], *self._filters)
                    ids += fit
                    if len(ids) >= most:
                        return ids[:most]
        return ids

    async def all(self) -> list[int]:
        ids = list(itertools.chain(*[found async for found in self._candidates(0)]))
        if not (ids and any(self._filters)):
            return ids
        return sorted(set((await self._fetch("all_waits", *self._filters))[0]["ids"]).intersection(ids))

    async def _candidates(self, after: int) -> AsyncGenerator[list[int]]:
        """In order. The database reads the next range while one is decrypted."""
        step, readings = _FIRST_STEP, deque[asyncio.Task[list[int]]]()
        try:
            while after < _LAST_ID or readings:
                while after < _LAST_ID and len(readings) < 2:
                    last = (await self._fetch("later_wait", after, step))[0][0] or _LAST_ID
                    readings.append(asyncio.create_task(self._read(after, last)))
                    after, step = last, min(2 * step, _LARGEST_STEP)
                yield await readings.popleft()
        finally:
            await asyncio.gather(*readings, return_exceptions=True)  # Cancelling one would cost its connection.

    async def _read(self, after: int, last: int) -> list[int]:
        [(ids, sealed, named)] = await self._fetch(
            "wait_texts", after, last, folded(self._text), self._labels, *self._filters[3:]
        )
        if named == ids or not self._keyring:
            return sorted(named or ())
        found = [ids[place] for place in holding(self._text.casefold(), self._keyring.skim(sealed))]
        return sorted({*named, *found} if named else found)
