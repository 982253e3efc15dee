"""Waits for a file on a disk that the node can see."""

import errno
import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, Self

from triggerer import Connection, NotYet, PassingFault, PollingTrigger, TriggerEvent, UsageError
from triggerer.authoring.errors import Explained
from triggers.clients.disk import off_loop
from triggers.file.events import Interest
from triggers.file.search import Listings, Search, is_pattern

DEFAULT_CONNECTION = "fs_default"
# What a network file system answers while its server is away, and a process that is short of descriptors.
_PASSING = {errno.ESTALE, errno.EIO, errno.ENOTCONN, errno.ETIMEDOUT, errno.EHOSTDOWN, errno.EHOSTUNREACH}
_PASSING |= {errno.ENETDOWN, errno.ENETUNREACH, errno.ECONNRESET, errno.ECONNABORTED}
_PASSING |= {errno.EAGAIN, errno.EMFILE, errno.ENFILE}


class FileTrigger(PollingTrigger):
    """Fires when a path or glob matches a file, or a folder that holds one. Gives the sorted list of matches.

    A relative `filepath` starts at the connection's `path` extra, or else at `base`, the working folder of its maker.
    """

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        recursive: bool = False,
        fs_conn_id: str | None = None,
        poke_interval: float | timedelta = 60.0,
        base: str | None = None,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        if not isinstance(filepath, str | os.PathLike) or not os.fspath(filepath) or "\0" in os.fspath(filepath):
            raise UsageError(f"filepath must be a path or a glob; got {filepath!r}")
        self.pattern, self.recursive = os.path.expanduser(filepath), bool(recursive)
        self.base = "/" if os.path.isabs(self.pattern) else base or _base_of(fs_conn_id)
        self._interest: Interest | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        classpath, given = super().serialize()
        if type(self).__init__ is FileTrigger.__init__:
            given |= {"filepath": self.pattern, "base": self.base}
        return classpath, given

    def describe(self) -> str:
        return os.path.join(self.base, self.pattern)

    def watch(self, wake: Callable[[], None]) -> Callable[[], None]:
        self._interest = Interest(wake)
        return self._unwatch

    def _unwatch(self) -> None:
        if interest := self._interest:
            self._interest = None
            interest.close()

    def batch_key(self) -> tuple[str, bool]:
        """The folder in which the search starts. A walk of its whole tree does not hold up a look at its top."""
        wildcard = is_pattern(self.pattern)
        fixed = os.path.dirname(self.pattern[: wildcard.start() if wildcard else None])
        return os.path.join(self.base, fixed), self.recursive

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[TriggerEvent | NotYet | Exception]:
        began, cut = time.time(), threading.Event()
        try:
            searches = await off_loop(triggers[0].batch_key()[0], _search_all, triggers, cut)
        finally:
            cut.set()
        return [
            trigger._answer(search, began) if isinstance(search, Search) else search
            for trigger, search in zip(triggers, searches, strict=True)
        ]

    def _answer(self, search: Search, began: float) -> TriggerEvent | NotYet:
        if search.found:
            return TriggerEvent(search.found)
        if self._interest:
            self._interest.move_to(search.places, began)
        if search.empty_folder:
            return NotYet(f"the folder {search.empty_folder} holds no file")
        reason = f"nothing matches {self.describe()}" if is_pattern(self.pattern) else f"there is no {self.describe()}"
        return NotYet(f"{reason}; cannot read {search.unreadable.filename}" if search.unreadable else reason)


def _base_of(conn_id: str | None) -> str:
    connection = (
        Connection.find(DEFAULT_CONNECTION) if conn_id in (None, DEFAULT_CONNECTION) else Connection.get(conn_id or "")
    )
    return os.path.abspath(os.path.expanduser(connection.extra.get("path") or "") if connection else "")


def _search_all(triggers: Sequence[FileTrigger], cut: threading.Event) -> list[Search | Exception]:
    listings: Listings = {}

    @functools.cache
    def search(base: str, pattern: str, recursive: bool) -> Search | Exception:
        try:
            return Search(base, pattern, recursive, listings, cut)
        except OSError as error:
            kind = PassingFault if error.errno in _PASSING else Explained
            return kind(f"cannot read {error.filename}: {error.strerror}")
        except Exception as error:
            return error

    return [search(trigger.base, trigger.pattern, trigger.recursive) for trigger in triggers]
