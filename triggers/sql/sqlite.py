"""Runs a sensor's query on an SQLite file, which it opens anew for each check and never makes or changes."""

import contextlib
import os
import sqlite3
import threading
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from triggerer import Connection, PassingFault, UsageError
from triggerer.sdk import Explained

from ..clients.disk import off_loop
from . import sqlite_files
from .text import Query, Row

_STEPS_BETWEEN_LOOKS = 100_000
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PROTOCOL)
# A writer has yet to set up or mend the log's index, which a reader may not do.
_WRITER_NOT_READY = (sqlite3.SQLITE_READONLY_RECOVERY, sqlite3.SQLITE_READONLY_CANTINIT)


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

    text = query.written(place)

    def ask(database: sqlite3.Connection) -> Row | None:
        database.set_progress_handler(cut.is_set, _STEPS_BETWEEN_LOOKS)
        with contextlib.closing(database.execute(text, values)) as cursor:
            row: Row | None = cursor.fetchone()
            return row

    try:
        return sqlite_files.read(path, ask)
    except (sqlite3.Error, OverflowError) as error:
        code = (exact := getattr(error, "sqlite_errorcode", 0)) & 0xFF
        if code == sqlite3.SQLITE_CANTOPEN and not os.path.exists(path):
            raise PassingFault(f"there is no SQLite file {path}") from None
        if code == sqlite3.SQLITE_CANTOPEN and os.access(f"{os.path.realpath(path)}-wal", os.R_OK):
            raise PassingFault(f"SQLite ({path}) has a -wal file, and no -shm file that can be read") from None
        passes = code in _PASSING or exact in _WRITER_NOT_READY
        raise (PassingFault if passes else Explained)(f"SQLite ({path}) says: {error}") from None
