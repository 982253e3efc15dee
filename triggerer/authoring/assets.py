"""Assets: named streams of events that start runs."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from triggerer.authoring.parameters import identifier
from triggerer.authoring.trigger import BaseTrigger
from triggerer.errors import UsageError

MAX_ALTERNATIVES = 1000


def source_id(source: str) -> str:
    """How the store knows a trigger's `source`, which repeats its arguments and so may not be stored as it is."""
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:32]


@dataclass
class AssetWatcher:
    """Runs `trigger` on one node at a time, and makes each of its events an event of the asset."""

    name: str
    trigger: BaseTrigger
    queue: str = "default"

    def __post_init__(self) -> None:
        identifier(self.name, "a watcher's name")
        if isinstance(self.trigger, type) or not hasattr(self.trigger, "serialize"):
            raise UsageError(f"the watcher {self.name!r} needs an instance of a trigger; got {self.trigger!r}")


class AssetCondition:
    """Assets joined by `&` and `|`. It holds when every asset of one alternative has an event."""

    def __init__(self, alternatives: Sequence[Sequence[Asset]]) -> None:
        if len(alternatives) > MAX_ALTERNATIVES:
            raise UsageError(f"this condition on assets can hold in more than {MAX_ALTERNATIVES} ways; simplify it")
        self.alternatives = alternatives

    def __or__(self, other: AssetCondition) -> AssetCondition:
        return AssetCondition([*self.alternatives, *_alternatives(other)])

    def __and__(self, other: AssetCondition) -> AssetCondition:
        pairs = itertools.product(self.alternatives, _alternatives(other))
        return AssetCondition([[*one, *two] for one, two in pairs])


def _alternatives(other: object) -> Sequence[Sequence[Asset]]:
    if not isinstance(other, AssetCondition):
        raise UsageError(f"& or | only joins assets; got {other!r}")
    return other.alternatives


class Asset(AssetCondition):
    """Something that changes. Its events come from its watchers, and from tasks that list it in `outlets`."""

    def __init__(self, name: str = "", uri: str = "", *, watchers: Sequence[AssetWatcher] = ()) -> None:
        super().__init__([[self]])
        self.name = identifier(name or uri, "an asset's name")
        self.uri = uri or name
        self.watchers = list(watchers)
        if not all(isinstance(watcher, AssetWatcher) for watcher in self.watchers):
            raise UsageError(f"the watchers of {self.name!r} must each be an AssetWatcher(name=..., trigger=...)")
        if len({watcher.name for watcher in self.watchers}) < len(self.watchers):
            raise UsageError(f"two watchers of {self.name!r} have one name; give each its own")

    def __repr__(self) -> str:
        return f"Asset({self.name!r})"
