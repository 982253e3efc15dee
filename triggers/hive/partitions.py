"""Waits for partitions in a Hive metastore. Both triggers give names such as `sales.orders/ds=2027-03-01`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Self

from triggerer import FailTask, NotYet, PassingFault, PollingTrigger, TriggerEvent, UsageError

from . import metastore

MAX_PARTITIONS = 10_000
_NAMES_PER_CALL = 300  # As Hive's own client batches them.
_SPECIAL = re.compile(r"""[\x01-\x1f\x7f"#%'*/:=?\\{[\]^]""")


class Table(NamedTuple):
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


def read_table(text: str, schema: str = "default") -> Table:
    parts = [part.strip().strip("`").lower() for part in [str(schema), *str(text).split(".")]]
    if len(parts) > 3 or not all(parts[-2:]) or not isinstance(text, str):
        raise UsageError(f"a table must be named like orders or sales.orders; got {text!r:.200}")
    return Table(*parts[-2:])


def read_partition_name(text: str) -> tuple[Table, dict[str, str]]:
    table, *pairs = str(text).strip().rstrip("/").split("/")
    split = [pair.partition("=") for pair in pairs]
    values = {_unescape(key).strip().lower(): _unescape(value) for key, _, value in split if key and value}
    if not values or len(values) != len(pairs):
        raise UsageError(
            f"a partition must be named like sales.orders/ds=2027-03-01/region=eu, with %2F for a / within a value; "
            f"got {text!r:.200}"
        )
    return read_table(table), values


def partition_path(keys: Sequence[str], values: Sequence[str]) -> str:
    """A partition's name within its table, spelt as the metastore stores it."""
    return "/".join(f"{_escape(key)}={_escape(value)}" for key, value in zip(keys, values, strict=True))


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"%{ord(match[0]):02X}", text)


def _unescape(text: str) -> str:
    return re.sub("%([0-9A-Fa-f]{2})", lambda match: chr(int(match[1], 16)), text)


class HivePartitionTrigger(PollingTrigger):
    """Fires when a partition of `table` passes the metastore filter `partition`, and gives all that do."""

    drivers = metastore.METASTORE_DRIVERS

    def __init__(
        self,
        table: str,
        partition: str,
        schema: str = "default",
        metastore_conn_id: str = "metastore_default",
        poke_interval: float | timedelta = 180,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        if not isinstance(partition, str) or not partition.strip():
            raise UsageError(f"partition must be a filter such as \"ds='2027-03-01'\"; got {partition!r}")
        self.table, self.filter, self.conn_id = read_table(table, schema), partition.strip(), metastore_conn_id

    def describe(self) -> str:
        return f"a partition of {self.table} with {self.filter}"

    async def check(self) -> TriggerEvent | NotYet:
        if (keys := await metastore.partition_keys(self.conn_id, *self.table)) is None:
            return NotYet(f"there is no table {self.table}")
        found = await metastore.partitions(
            self.conn_id, "get_partitions_by_filter", *self.table, self.filter, MAX_PARTITIONS + 1
        )
        if len(found) > MAX_PARTITIONS:
            raise FailTask(f"more than {MAX_PARTITIONS:,} partitions of {self.table} pass; use a narrower filter")
        if not found:
            return NotYet(f"no partition of {self.table} has {self.filter}")
        return TriggerEvent(sorted(f"{self.table}/{partition_path(keys, values)}" for values in found))

    def batch_key(self) -> Hashable:
        return self.conn_id, self.table, self.filter

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        return [await triggers[0].check()] * len(triggers)


class _Found(NamedTuple):
    keys: list[str] | None
    paths: set[str]


class NamedHivePartitionTrigger(PollingTrigger):
    """Fires when every one of `partition_names` exists, and gives them in the metastore's spelling."""

    drivers = metastore.METASTORE_DRIVERS

    def __init__(
        self,
        partition_names: Sequence[str],
        metastore_conn_id: str = "metastore_default",
        poke_interval: float | timedelta = 180,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        if not isinstance(partition_names, list | tuple) or not 0 < len(partition_names) <= MAX_PARTITIONS:
            raise UsageError(
                f"partition_names must be a list of 1 to {MAX_PARTITIONS:,} names; got {partition_names!r:.200}"
            )
        self.names, self.conn_id = list(map(str, partition_names)), metastore_conn_id
        self.wanted = [read_partition_name(name) for name in partition_names]

    def describe(self) -> str:
        return self.names[0] + (f" and {len(self.names) - 1:,} more" if len(self.names) > 1 else "")

    async def check(self) -> TriggerEvent | NotYet:
        tables = _by_table([self])
        return self._answer({table: await _find(self.conn_id, table, tables[table]) for table in tables})

    def batch_key(self) -> Hashable:
        return self.conn_id, frozenset(table for table, _ in self.wanted)

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        tables = _by_table(triggers)
        try:
            found = {table: await _find(triggers[0].conn_id, table, tables[table]) for table in tables}
        except (PassingFault, UsageError):
            raise
        except Exception:  # A limit on the partitions in one call, for one, need not concern each wait alone.
            return [each.check() for each in triggers]
        return [each._answer_or_error(found) for each in triggers]

    def _answer_or_error(self, found: dict[Table, _Found]) -> Any:
        try:
            return self._answer(found)
        except UsageError as error:
            return error

    def _answer(self, found: dict[Table, _Found]) -> TriggerEvent | NotYet:
        names, missing = list[str](), list[str]()
        for given, (table, values) in zip(self.names, self.wanted, strict=True):
            keys, paths = found[table]
            if keys is None:
                missing.append(f"the table {table}")
            elif (path := _path_of(keys, values)) is None:
                raise UsageError(f"{given!r} must give one value for each partition column: {', '.join(keys)}")
            else:
                (names if path in paths else missing).append(f"{table}/{path}")
        if missing:
            return NotYet(f"{len(names):,} of {len(self.names):,} partitions found; missing {missing[0]}")
        return TriggerEvent(names)


def _by_table(triggers: Sequence[NamedHivePartitionTrigger]) -> dict[Table, list[dict[str, str]]]:
    tables = defaultdict(list)
    for trigger in triggers:
        for table, values in trigger.wanted:
            tables[table].append(values)
    return tables


def _path_of(keys: list[str], values: dict[str, str]) -> str | None:
    return partition_path(keys, [values[key] for key in keys]) if values.keys() == set(keys) else None


async def _find(conn_id: str, table: Table, wanted: list[dict[str, str]]) -> _Found:
    if (keys := await metastore.partition_keys(conn_id, *table)) is None:
        return _Found(None, set())
    paths, found = sorted({path for values in wanted if (path := _path_of(keys, values))}), set[str]()
    for start in range(0, len(paths), _NAMES_PER_CALL):
        batch = paths[start : start + _NAMES_PER_CALL]
        rows = await metastore.partitions(conn_id, "get_partitions_by_names", *table, batch)
        found.update(partition_path(keys, values) for values in rows)
    return _Found(keys, found)
