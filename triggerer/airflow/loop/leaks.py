"""Notices that a loop's memory grows although its waits do not, and says whose code touched the new pages."""

import resource
import signal
from collections import Counter
from typing import Any

import psutil

from triggerer.runtime.hosts import progress
from triggerer.waits.wait import Waits, kind_of

_SETTLE_TICKS = 10
_SAMPLE_SECONDS = 0.005


class Leaks:
    """Call `look` each second. Sampling begins when half of the allowance is used, so a sound loop pays nothing."""

    def __init__(self, waits: Waits, allowed_mib: int) -> None:
        self._waits, self._allowed = waits, allowed_mib << 20
        self._process = psutil.Process()
        self._most_waits = self._baseline = self._faults = 0
        self._settling = _SETTLE_TICKS
        self._pages: Counter[str] | None = None

    def look(self, busy: bool) -> str | None:
        """The kind of trigger that leaks, once the loop is past its allowance."""
        memory = self._process.memory_info().rss
        if len(self._waits.live) > self._most_waits * 1.1:
            self._most_waits, self._settling = len(self._waits.live), _SETTLE_TICKS
        if self._settling:  # New waits take memory for as long as they keep the loop busy with starting.
            self._settling -= not busy
            self._baseline = memory
        grown = memory - self._baseline
        if (self._pages is None) == (grown > self._allowed / 2):
            self._sample_often(self._pages is None)
        return self._pages.most_common(1)[0][0] if self._pages and grown > self._allowed else None

    def _sample_often(self, on: bool) -> None:
        self._pages, self._faults = Counter() if on else None, _faults()
        signal.signal(signal.SIGPROF, self._sample)
        signal.setitimer(signal.ITIMER_PROF, _SAMPLE_SECONDS * on, _SAMPLE_SECONDS * on)

    def _sample(self, *_: Any) -> None:
        before, self._faults = self._faults, _faults()
        if self._pages is not None and (wait := self._waits.live.get(progress.cell[progress.TOKEN])):
            self._pages[kind_of(wait.trigger)] += self._faults - before


def _faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
