"""Figures from the view `wait_census`. Its cost grows with the waits, so one reading serves all that a page shows."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from triggerer.client.records import PoolInfo, WaitCounts, WaitKind


def total_by(column: str, rows: Iterable[Any]) -> Counter[str]:
    totals = Counter[str]()
    for row in rows:
        totals[row[column]] += row["count"]
    return totals


def pools_of(pools: list[Any], census: list[Any]) -> list[PoolInfo]:
    deferred = total_by("pool", (row for row in census if row["state"] == "deferred"))
    return [cast(PoolInfo, {**pool, "deferred": pool["deferred"] + deferred[pool["name"]]}) for pool in pools]


def wait_counts_of(census: list[Any], late: int, faulted: int) -> WaitCounts:
    by_trigger: dict[str, WaitKind] = {}
    for row in sorted(census, key=lambda row: row["oldest"]):
        name = row["trigger"]
        kind = by_trigger.setdefault(name, WaitKind(trigger=name, waits=0, unowned=0, oldest=row["oldest"]))
        kind.waits += row["count"]
        kind.unowned += row["unowned"]
    kinds = sorted(by_trigger.values(), key=lambda kind: (-kind.waits, kind.trigger))
    return WaitCounts(sum(kind.waits for kind in kinds), late, faulted, sum(kind.unowned for kind in kinds), kinds)
