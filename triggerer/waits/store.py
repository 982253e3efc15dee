"""All that the loops and their supervisor know of a store."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Protocol

from triggerer.waits.records import Claim, News, Stored

Answer = Callable[[Stored], None]


class WaitStore(Protocol):
    """A subclass needs only the first four methods. None raises in an outage: each waits it out."""

    #: The store's clock less ours, in seconds.
    skew: float = 0.0

    async def claim(self, holding: int, most: int) -> list[Claim]:
        """Take up to `most` waits that nobody holds, for a node that has `holding` already."""

    async def renew(self, held: Mapping[int, int]) -> list[Claim]:
        """Of these tokens, each with its wait's id: the claims that still hold, with all that was reported so far."""

    def report(self, news: News, answer: Answer) -> None:
        """Store the news, in order, and drop what is about a lost claim. It need not be done on return."""

    async def hand_back(self) -> None:
        """Store all that was reported, then give up every claim."""

    async def until_more(self) -> None:
        """Return when there may be more to claim."""
        await asyncio.sleep(1)

    def surplus(self) -> int:
        """How many waits this node should give back, for others that hold fewer."""
        return 0

    async def name(self, wait_id: int) -> str:
        """What to call a wait in the log."""
        return f"wait {wait_id}"
