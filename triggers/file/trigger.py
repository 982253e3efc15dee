"""Waits for a file on a disk that the node can see."""

import errno
import functools
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Self

from triggerer import Connection, NotYet, PassingFault, PollingTrigger, TriggerEvent, UsageError
from triggerer.sdk import Explained, host, seconds

from ..clients.disk import off_loop
from ..listings.stillness import QUIET_SECONDS, SecondLook, Sighting, digest, settled
from .events import Interest, renames
from .listings import Listings, Matches
from .patterns import is_pattern
from .search import Search
from .turns import in_turn
from .writes import Writes

DEFAULT_CONNECTION = "fs_default"
# What a network file system answers while its server is away, and a process that is short of descriptors.
_PASSING = {errno.ESTALE, errno.EIO, errno.ENOTCONN, errno.ETIMEDOUT, errno.EHOSTDOWN, errno.EHOSTUNREACH}
_PASSING |= {errno.ENETDOWN, errno.ENETUNREACH, errno.ECONNRESET, errno.ECONNABORTED}
_PASSING |= {errno.EAGAIN, errno.EMFILE, errno.ENFILE}


class _Look(NamedTuple):
    search: Search
    sighting: Sighting | None
    began: float  # By the machine's clock, as files' times are.


class FileTrigger(PollingTrigger):
    """Fires when a path or glob matches a file, or a folder that holds one. Gives the sorted list of matches.

    Every file must have been still for `quiet_period`, or have been renamed into place.
    A relative `filepath` starts at the connection's `path` extra, or else at `base`, the working folder of its maker.
    """

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        recursive: bool = False,
        fs_conn_id: str | None = None,
        poke_interval: float | timedelta = 60.0,
        base: str | None = None,
        quiet_period: float | timedelta = QUIET_SECONDS,
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        if not isinstance(filepath, str | os.PathLike) or not os.fspath(filepath) or "\0" in os.fspath(filepath):
            raise UsageError(f"filepath must be a path or a glob; got {filepath!r}")
        self.pattern, self.recursive = os.path.expanduser(filepath), bool(recursive)
        self.base = "/" if os.path.isabs(self.pattern) else base or _base_of(fs_conn_id)
        self.quiet_period = seconds(quiet_period, "quiet_period")
        self._interest: Interest | None = None
        self._is_first_check = True
        self._held: list[Matches] = []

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
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        unsettled: list[FileTrigger] = []
        second = SecondLook(lambda: _look_at(unsettled))
        answers: list[Any] = []
        for trigger, look in zip(triggers, await _look_at(triggers), strict=True):
            is_first, trigger._is_first_check = trigger._is_first_check, False
            if not isinstance(found := look if isinstance(look, Exception) else trigger._read(look), Sighting):
                answers.append(found)
            elif not found.needed and len(triggers) > 1:  # A crowd is spared a task for each wait.
                answers.append(TriggerEvent(found.paths))
            else:
                again = functools.partial(trigger._look_again, second, len(unsettled))
                unsettled.append(trigger)
                answers.append(settled(trigger.describe(), found, again, is_first))
        return answers

    async def _look_again(
        self, second: SecondLook[list[_Look | Exception]], place: int, moment: float
    ) -> Sighting | NotYet:
        if isinstance(look := (await second.at(moment))[place], Exception):
            raise look
        return self._read(look)

    def _read(self, look: _Look) -> Sighting | NotYet:
        search, sighting, began = look
        self._held = search.held or self._held
        if self._interest and search.places and (not sighting or sighting.needed):
            self._interest.move_to(search.places, began)
        if sighting:
            return sighting
        if search.empty_folder:
            return NotYet(f"the folder {search.empty_folder} holds no file")
        reason = f"nothing matches {self.describe()}" if is_pattern(self.pattern) else f"there is no {self.describe()}"
        return NotYet(f"{reason}; cannot read {search.unreadable.filename}" if search.unreadable else reason)


def _base_of(conn_id: str | None) -> str:
    connection = (
        Connection.find(DEFAULT_CONNECTION) if conn_id in (None, DEFAULT_CONNECTION) else Connection.get(conn_id or "")
    )
    return os.path.abspath(os.path.expanduser(connection.extra.get("path") or "") if connection else "")


async def _look_at(triggers: Sequence[FileTrigger]) -> list[_Look | Exception]:
    return await in_turn(triggers[0].batch_key(), triggers, _look_now)


async def _look_now(triggers: Sequence[FileTrigger]) -> list[_Look | Exception]:
    cut = threading.Event()
    try:
        return await off_loop(triggers[0].batch_key()[0], _search_all, triggers, renames(), cut)
    finally:
        cut.set()


def _search_all(
    triggers: Sequence[FileTrigger], renamed: Mapping[str, int], cut: threading.Event
) -> list[_Look | Exception]:
    listings = Listings(len(triggers), cut)
    began, now = time.time(), host().now()

    @functools.cache
    def look(base: str, pattern: str, recursive: bool, quiet_period: float) -> _Look | Exception:
        try:
            search = Search(base, pattern, recursive, listings)
            return _Look(search, _sight(search, quiet_period, renamed, now) if search.found else None, began)
        except OSError as error:
            kind = PassingFault if error.errno in _PASSING else Explained
            return kind(f"cannot read {error.filename}: {error.strerror}")
        except Exception as error:
            return error

    return [look(each.base, each.pattern, each.recursive, each.quiet_period) for each in triggers]


def _sight(search: Search, quiet_period: float, renamed: Mapping[str, int], began: float) -> Sighting | None:
    if not quiet_period:
        return Sighting(search.found, "", 0, "", began, began)
    writes, versions, slowest = Writes(quiet_period, renamed), [], (0.0, 0, "")
    for path, status in search.files():
        versions.append((path, status.st_size, status.st_mtime_ns))
        slowest = max(slowest, (writes.seconds_needed(path, status, status.st_mtime), status.st_mtime_ns, path))
    if not versions:  # They went away during the look.
        return None
    needed, _, path = slowest
    return Sighting(search.found, digest(sorted(versions)) if needed else "", needed, path, began, host().now())
