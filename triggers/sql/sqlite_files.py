"""Reads an SQLite file without leaving a file of ours beside it.

A reader of a database in WAL mode makes the `-wal` and `-shm` files if they are missing, and cannot remove them. If it
is another user, the owner then cannot write. All of this goes through SQLite, since to close any other descriptor of
the file would drop the locks of the process's connections.
"""

import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar
from urllib.parse import quote
from weakref import WeakValueDictionary

_LOCK_SECONDS = 1.0
_turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_choosing = threading.Lock()

T = TypeVar("T")


def read(path: str, ask: Callable[[sqlite3.Connection], T]) -> T:
    """What `ask` gets from a read-only connection. It may be called twice."""
    if not _is_anothers(path := os.path.realpath(path)):
        return _ask(path, "", ask)
    with _choosing:
        turn = _turns.setdefault(path, threading.Lock())
    with turn, closing(_connect(path, "")) as holder:
        if not _hold_and_find_wal(holder):
            return ask(holder)
        if not os.path.exists(log := f"{path}-wal"):
            # Nobody has it open, so the file has everything. A writer that comes now leaves its log to show it.
            try:
                answer = _ask(path, "&immutable=1", ask)
            except sqlite3.Error:
                if not os.path.exists(log):
                    raise
            else:
                if not os.path.exists(log):
                    return answer
        return _ask(path, "&readonly_shm=1", ask)


def _is_anothers(path: str) -> bool:
    with suppress(OSError):
        return os.stat(path).st_uid != os.geteuid()
    return False


def _hold_and_find_wal(holder: sqlite3.Connection) -> bool:
    """Take a shared lock until `holder` closes, so that no writer removes its log meanwhile. True in WAL mode.

    In this locking mode SQLite keeps its shared lock, and asks for a write lock before it opens a log, which a
    read-only descriptor cannot get. With another such reader in the process, the error would be "busy" instead.
    """
    holder.execute("pragma locking_mode = exclusive")
    try:
        holder.execute("pragma schema_version").close()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_IOERR_LOCK:
            raise
        return True
    return False


def _connect(path: str, options: str) -> sqlite3.Connection:
    return sqlite3.connect(f"file:{quote(path)}?mode=ro{options}", timeout=_LOCK_SECONDS, uri=True)


def _ask(path: str, options: str, ask: Callable[[sqlite3.Connection], T]) -> T:
    with closing(_connect(path, options)) as database:
        return ask(database)
