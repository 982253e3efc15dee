"""Runs a sensor's query on an SQLite file, which it opens anew for each check and never makes or changes."""

import contextlib
import os
import sqlite3
import threading
from datetime import date, time
from decimal import Decimal
from typing import Any
from urllib.parse import quote
from uuid import UUID

from triggerer import Connection, PassingFault, UsageError
from triggerer.authoring.errors import Explained
from triggers.clients.disk import off_loop
from triggers.sql.text import Query, Row

_LOCK_SECONDS = 1.0
_STEPS_BETWEEN_LOOKS = 100_000
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PROTOCOL)


async def first_row(connection: Connection, query: Query) -> Row | None:
    if not (path := "/".join(filter(None, (connection.host, connection.schema)))):
        raise UsageError(f"the connection {connection.conn_id!r} names no file; write sqlite:////path/to/file.db")
    path, cut = os.path.abspath(os.path.expanduser(path)), threading.Event()
    try:
        return await off_loop(path, _read, path, query, cut, purpose="sqlite")
    finally:
        cut.set()


def _read(path: str, query: Query, cut: threading.Event) -> Row | None:
    values: list[Any] = []

    def place(value: Any) -> str:
        values.append(str(value) if isinstance(value, date | time | UUID) else value)
        if isinstance(value, Decimal):
            values[-1] = float(value)
        return "?"

    try:
        with contextlib.closing(
            sqlite3.connect(f"file:{quote(path)}?mode=ro", timeout=_LOCK_SECONDS, uri=True)
        ) as database:
            database.set_progress_handler(cut.is_set, _STEPS_BETWEEN_LOOKS)
            with contextlib.closing(database.execute(query.written(place), values)) as cursor:
                row: Row | None = cursor.fetchone()
                return row
    except (sqlite3.Error, OverflowError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_CANTOPEN and not os.path.exists(path):
            raise PassingFault(f"there is no SQLite file {path}") from None
        raise (PassingFault if code in _PASSING else Explained)(f"SQLite ({path}) says: {error}") from None
