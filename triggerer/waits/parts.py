"""A trigger that is made of others. `combined.py` drives it."""

import contextlib
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, ClassVar

from triggerer.authoring.parameters import seconds
from triggerer.authoring.trigger import BaseTrigger, PollingTrigger, kill
from triggerer.errors import UsageError
from triggerer.portable import path_of
from triggerer.waits.airflow_triggers import adapted, revived
from triggerer.waits.options import WaitOptions
from triggerer.waits.specs import spec_of

MAX_PARTS = 1000


class CombinedTrigger(PollingTrigger):
    """`parts` are triggers by name. `options` gives, by name, the `WaitOptions` in which a part differs.

    With `same_in_every_try`, a part that has passed stays so in a retry. By hand, a retry may have started a new job.
    A stored part is a pair of its class path and its arguments' text, so that its code is imported off the loop.
    """

    needs_all: ClassVar[bool]

    def __init__(
        self,
        parts: Mapping[str, BaseTrigger | tuple[str, str]],
        options: Mapping[str, Mapping[str, Any]] | None = None,
        poke_interval: float | timedelta = 60.0,
        same_in_every_try: bool = False,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        if not isinstance(parts, Mapping) or not 0 < len(parts) <= MAX_PARTS:
            raise UsageError(f"{type(self).__name__} takes a dict of 1 to {MAX_PARTS:,} triggers by name")
        self.parts: dict[str, tuple[str, str]] = {}
        self.options = {name: dict((options or {}).get(name, {})) for name in parts}
        self.same_in_every_try = same_in_every_try
        self._abouts = []
        for name, part in parts.items():
            if not isinstance(part, tuple):
                trigger = adapted(part)
                spec = spec_of(trigger, WaitOptions())
                if isinstance(trigger, PollingTrigger):
                    self.options[name].setdefault("interval", seconds(trigger.poke_interval, "poke_interval"))
                self._abouts.append(f"{name} ({type(trigger).describe(trigger)})")
                part = (spec.classpath, spec.arguments)
            self.parts[name] = part

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("parts", "options", "poke_interval", "same_in_every_try")
        return path_of(type(self)), {name: getattr(self, name) for name in names}

    def describe(self) -> str:
        return (" and " if self.needs_all else " or ").join(self._abouts or self.parts)

    async def check(self) -> Any:
        raise UsageError(f"{type(self).__name__} can only be waited for; it can be neither poked nor a watcher")

    async def on_kill(self, reason: str) -> None:
        async with contextlib.AsyncExitStack() as stack:  # Each part gets its turn, whichever of them fail.
            for part in self.parts.values():
                stack.push_async_callback(_kill, part, reason)


async def _kill(part: tuple[str, str], reason: str) -> None:
    await kill(revived(*part), reason)
