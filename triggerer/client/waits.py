"""What is waiting, on what, and what its checks say."""

import asyncio
import contextlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from cryptography.exceptions import InvalidTag

from triggerer.authoring.parameters import one_of
from triggerer.client.names import Names
from triggerer.client.paging import DEFAULT_LIMIT, one_more, optional, page_of, read_cursor
from triggerer.client.records import Checks, Condition, Page, WaitInfo, WatcherInfo
from triggerer.client.search import Filters, Search
from triggerer.connections.masking import mask
from triggerer.errors import UsageError
from triggerer.waits.checklog import CheckLog, read_check_log

WAIT_FILTERS = ("dag_id", "run_id", "task_id", "search", "trigger", "node", "condition", "late")
_WATCHER_RECOVERY = timedelta(minutes=2)


def history_of(log: CheckLog) -> list[Checks]:
    return [
        Checks(mask(entry.reason), entry.fault, _moment(entry.first_at), _moment(entry.last_at), entry.count)
        for entry in log.entries
    ]


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Waits(Names):
    #: Seconds for which a wait's node may take to report its checks. After that, its last report is shown.
    report_patience = 2.0
    #: A report younger than this is not asked for again.
    report_lifetime = timedelta(0)

    async def waits(
        self,
        dag_id: str | None = None,
        run_id: str | None = None,
        task_id: str | None = None,
        *,
        search: str | None = None,
        trigger: str | None = None,
        node: str | None = None,
        condition: str | None = None,
        late: bool = False,
        limit: int = DEFAULT_LIMIT,
        after: str | None = None,
    ) -> Page[WaitInfo]:
        """The tasks that wait, in any mode, oldest run first.

        `search` looks in what they wait for, in "dag / task", and in run ids and classes of triggers.
        `condition` is waiting, faulted or unowned. With `late`, only those past their `late_at` are listed.
        """
        given = dict(zip(WAIT_FILTERS, (dag_id, run_id, task_id, search, trigger, node, condition, late), strict=True))
        [last], most = read_cursor(after, 0), one_more(limit)
        search, filters = await self._checked(given)
        if search:
            ids = await Search(self._fetch, self.keyring(), search, filters).first(most, max(last, 0))
        else:
            [(ids,)] = await self._fetch("find_waits", max(last, 0), most, *filters)
        return page_of(ids, limit, await self._show_waits(ids[:limit]), int)

    async def matching_waits(self, **filters: str | bool | None) -> list[int]:
        """The ids of all that `waits` lists with these filters."""
        search, checked = await self._checked(filters)
        if search:
            return await Search(self._fetch, self.keyring(), search, checked).all()
        return sorted((await self._fetch("all_waits", *checked))[0]["ids"])

    async def _checked(self, given: Mapping[str, Any]) -> tuple[str | None, Filters]:
        """The search and the other filters. A misspelt DAG or run must not pass for one with no waits."""
        for name in given.keys() - WAIT_FILTERS:
            raise UsageError(f"waits have no filter {name!r}; choose from {', '.join(WAIT_FILTERS)}")
        late = given.get("late") not in (None, False, "", "0", "false")
        filters = Filters._make([*(optional(given.get(name), name) for name in Filters._fields[:-1]), late])
        if filters.condition:
            one_of(filters.condition, "condition", get_args(Condition))
        if filters.dag_id and filters.run_id:
            filters = filters._replace(run_id=(await self._find_run(filters.dag_id, filters.run_id))[0].run_id)
        elif filters.dag_id:
            await self._check_dag(filters.dag_id)
        return optional(given.get("search"), "search"), filters

    async def _show_waits(self, ids: list[int]) -> list[WaitInfo]:
        if not ids:
            return []
        await self._collect_reports(ids)
        return [self._wait_info(row) for row in await self._fetch("show_waits", ids)]

    async def _collect_reports(self, ids: list[int]) -> None:
        """Checks are recorded in their node's memory, so ask each node to write them down."""
        [(asked_at, asked)] = await self._fetch("ask_for_reports", ids, self.report_lifetime)
        clock = asyncio.get_running_loop().time
        give_up, pause = clock() + self.report_patience, 0.004
        while asked and clock() < give_up:
            await asyncio.sleep(min(pause := pause * 1.5, give_up - clock()))
            if (await self._fetch("count_reports", asked, asked_at))[0][0] == len(asked):
                return

    def _wait_info(self, row: Any) -> WaitInfo:
        log = read_check_log(row["report"])
        history = history_of(log)
        next_check = _moment(log.next_at) if log.next_at else None
        if row["node"] is None:
            next_check = None if row["condition"] == "unowned" else row["due_at"]
        reason = history[-1].reason if history else ""
        if row["condition"] == "unowned":
            reason = mask(row["error"] or f"no {'triggerer' if row['mode'] == 'deferred' else 'worker'} runs it")
        return WaitInfo(
            **{name: row[name] for name in ("id", "dag_id", "run_id", "mode", "trigger", "condition", "node")},
            task_id=row["name"],
            waits_for=self._describe(row),
            **{name: row[name] for name in ("since", "deadline", "late_at", "late_since")},
            checks=log.checks,
            last_check=history[-1].last_at if history else None,
            reason=reason,
            next_check=next_check,
            history=history,
        )

    def _describe(self, row: Any) -> str:
        if row["about"] and (keyring := self.keyring()):
            with contextlib.suppress(KeyError, InvalidTag):
                return mask(keyring.unseal(row["about"]).decode())
        return str(row["trigger"])

    async def watchers(self, *, limit: int = DEFAULT_LIMIT, after: str | None = None) -> Page[WatcherInfo]:
        """The watchers of assets that some DAG uses."""
        rows = await self._fetch("watchers", *read_cursor(after, 0), one_more(limit))
        return page_of(rows, limit, [self._watcher_info(row) for row in rows], lambda row: row["id"])

    def _watcher_info(self, row: Any) -> WatcherInfo:
        restarted = bool(row["failed_at"]) and datetime.now(UTC) - row["failed_at"] < _WATCHER_RECOVERY
        # A fault that made it restart stays in its last report, also once it runs again.
        log = read_check_log(row["report"])
        faulted = log.faulted and not (row["failed_at"] and _moment(log.entries[-1].last_at) <= row["failed_at"])
        error = log.reason if faulted else row["error"]
        healthy = bool(row["node"]) and not faulted and not restarted
        return WatcherInfo(
            row["asset"], row["name"], row["trigger"], self._describe(row), row["node"], healthy,
            error and mask(error), row["last_event_at"],
        )  # fmt: skip
