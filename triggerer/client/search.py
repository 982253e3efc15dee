"""Finds waits by any part of their ids, or of what they wait for.

What a wait waits for is stored encrypted, with no index or signature that would tell of it. So a search reads the texts
in the order of their ids, thousands at once, until it has found enough.
"""

import asyncio
import itertools
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, NamedTuple

from triggerer.connections.masking import mask
from triggerer.store.keys import Keyring
from triggerer.wording import folded

_BATCH = 500  # Texts that are decrypted at once. For more, the allocator would take fresh memory each time.
_LARGEST_STEP = 6000  # Waits in one reading.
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


def showing(wanted: str, ids: list[int], texts: list[bytes]) -> list[int]:
    """The ids of the texts that show `wanted`. They are masked first, so that a search guesses no secret."""
    # All in one call. No search holds a NUL, and no mask reaches over a line's end.
    shown = mask(b"\n\0".join(texts).decode(errors="replace")).casefold().split("\0")
    if len(shown) > len(ids):
        return showing(wanted, ids, [text.replace(b"\0", b"\n") for text in texts])
    return [key for key, text in zip(ids, shown, strict=True) if wanted in text]


class Search:
    def __init__(
        self, fetch: Callable[..., Awaitable[list[Any]]], keyring: Keyring | None, text: str, filters: Filters
    ) -> None:
        self._fetch, self._keyring, self._text, self._filters = fetch, keyring, text, filters
        dag, run, task = (  # Beyond ASCII, a migration's labels may be folded in another way.
            re.sub(r"[\\%_]", r"\\\g<0>", folded(name).strip(" /")) if name and name.isascii() else ""
            for name in filters[:3]
        )
        # A text may have "ß" for "ss", and a secret where it shows stars, so only the rest is sure to be in it.
        self._sure_part = max(re.split(r"(?i)s{2,}|ß|\*", text), key=len).encode()
        self._labels = f"%{dag}%{task}%{run}%" if dag or task or run else None

    async def first(self, most: int, after: int) -> list[int]:
        ids: list[int] = []
        async with aclosing(self._candidates(after)) as candidates:
            async for found in candidates:
                for start in range(0, len(found), _BATCH):
                    ids += await self._fitting(found[start : start + _BATCH])
                    if len(ids) >= most:
                        return ids[:most]
        return ids

    async def _fitting(self, ids: list[int]) -> list[int]:
        return (await self._fetch("fitting_waits", ids, *self._filters))[0][0] if any(self._filters) else ids

    async def all(self) -> list[int]:
        ids = list(itertools.chain(*[found async for found in self._candidates(0)]))
        if not (ids and any(self._filters)):
            return ids
        return sorted(set((await self._fetch("all_waits", *self._filters))[0]["ids"]).intersection(ids))

    async def _candidates(self, after: int) -> AsyncGenerator[list[int]]:
        """In order. The database reads the next ranges while one is decrypted."""
        step, readings, ready = _BATCH, deque[asyncio.Future[list[Any]]](), None
        filters = folded(self._text), self._labels, *self._filters[3:]
        try:
            while True:
                while after < _LAST_ID and len(readings) < 2:
                    last = (await self._fetch("later_wait", after, step))[0][0] or _LAST_ID
                    readings.append(asyncio.ensure_future(self._fetch("wait_texts", after, last, *filters)))
                    after, step = last, min(2 * step, _LARGEST_STEP)
                if ready:
                    yield self._found(*ready)
                if not readings:
                    return
                [ready] = await readings.popleft()
        finally:
            await asyncio.gather(*readings, return_exceptions=True)  # Cancelling one would cost its connection.

    def _found(self, ids: list[int], sealed: list[bytes], named: list[int] | None) -> list[int]:
        if named == ids or not self._keyring:
            return sorted(named or ())
        found: list[int] = []
        for start in range(0, len(ids), _BATCH):
            if texts := self._keyring.skim(sealed[start : start + _BATCH], self._sure_part):
                found += showing(self._text.casefold(), ids[start : start + _BATCH], texts)
        return sorted({*named, *found} if named else found)
