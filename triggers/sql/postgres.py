"""Runs a sensor's query on PostgreSQL."""

from __future__ import annotations

import contextlib
import json
import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Self
from uuid import UUID

from triggerer import Connection, UsageError
from triggerer.authoring.errors import Explained
from triggers.clients.postgres import connect, translate
from triggers.sql.sessions import Row
from triggers.sql.text import Query

if TYPE_CHECKING:
    import asyncpg

_PLAIN = (type(None), bool, int, float, str, bytes, Decimal, date, datetime, time, timedelta)


class PostgresSession:
    driver: ClassVar[tuple[str, str | None]] = ("asyncpg", None)

    def __init__(self, connection: Connection, link: asyncpg.Connection[Any]) -> None:
        self._connection, self._link = connection, link
        self._reads_only: bool | None = None

    @classmethod
    async def open(cls, connection: Connection) -> Self:
        try:
            return cls(connection, await connect(connection, default_transaction_read_only="on"))
        except Explained as error:
            if "default_transaction_read_only" not in str(error):
                raise
        return cls(connection, await connect(connection))  # A pooler that refuses the setting.

    @property
    def closed(self) -> bool:
        return self._link.is_closed()

    async def first_row(self, query: Query) -> Row | None:
        link, text = self._link, query.written(literal)
        try:
            if self._reads_only is None:
                setting = await link.fetchval("select current_setting('default_transaction_read_only')")
                self._reads_only = setting == "on"
            # Behind a pooler, a SET would stay on a server connection that others then get.
            async with contextlib.nullcontext() if self._reads_only else link.transaction(readonly=True):
                statement = await link.prepare(text, name="")
                kinds = [column.type.name for column in statement.get_attributes()]
                record = await statement.fetchrow()
        except Exception as error:
            raise translate(error, self._connection) from None
        return None if record is None else tuple(map(_plain, record, kinds))

    async def close(self) -> None:
        await self._link.close()  # It first lets the driver's request to cancel the query reach the server.


def literal(value: Any) -> str:
    """A value as a constant, as psycopg2 sends it: text then suits a column of any type, such as a date.

    A bound text would not, and every template gives text. The E form reads the same under all server settings.
    """
    match value:
        case None:
            return "null"
        case str():
            if "\0" in value:
                raise UsageError("a parameter holds the character NUL, which PostgreSQL's text cannot")
            return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
        case bool():
            return str(value)
        case int() | float() | Decimal() if isinstance(value, int) or math.isfinite(value):
            return f"({value})" if str(value).startswith("-") else str(value)
        case list() | set():
            return f"array[{', '.join(map(literal, value))}]" if value else "'{}'"
        case bytes():
            return literal(f"\\x{value.hex()}") + "::bytea"
        case timedelta():
            return f"'{value.days} days {value.seconds}.{value.microseconds:06} seconds'::interval"
        case datetime() | time():
            kind = "timestamp" if isinstance(value, datetime) else "time"
            return f"'{value.isoformat()}'::{kind}{'tz' if value.tzinfo else ''}"
        case date() | UUID() | float() | Decimal():
            kind = {date: "date", UUID: "uuid", float: "float8", Decimal: "numeric"}[type(value)]
            return f"'{value}'::{kind}"
    raise UsageError(f"a parameter is a list of {type(value).__name__}, which cannot be sent to PostgreSQL")


def _plain(value: Any, kind: str = "") -> Any:
    """A cell as a value that can be stored. A type with no such form, such as a range, becomes text."""
    if isinstance(value, str) and kind.removesuffix("[]") in ("json", "jsonb"):
        return json.loads(value)
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list):
        return [_plain(item, kind) for item in value]
    if isinstance(value, tuple) or type(value).__name__ == "Record":
        return tuple(map(_plain, value))
    if isinstance(value, UUID):
        return UUID(int=value.int)
    return value.as_string().replace(" ", "") if kind in ("bit", "varbit") else str(value)
