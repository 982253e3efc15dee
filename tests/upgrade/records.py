"""Every kind of record that needs no outside server: memory, signals, cursors, callbacks, pools, schedules, history."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import msgspec

from tests.rig import MODES, until
from tests.upgrade.record_dags import SOURCE
from tests.upgrade.runs import PATIENCE, PRELUDE, RUN, each_task, results, start, together, waits

ENDED = ("finished", "failed")
KEPT = ("state", "try_number", "result", "error", "earlier_errors", "timeline")
AFTER_WAIT = (timedelta(days=1), b"\0", 7, {1, 2})


async def history(call):
    """What a client shows of the runs that have ended."""
    shown = {}
    for dag_id in ENDED:
        for task in (await call("result", dag_id, RUN))["tasks"]:
            which = {"task_id": task["task_id"]}
            detail = await call("why", dag_id, RUN, **which)
            logs = [await call("log", dag_id, RUN, **which, try_number=n + 1) for n in range(task["try_number"])]
            shown[f"{dag_id}.{task['task_id']}"] = {name: detail[name] for name in KEPT} | {
                "logs": [log["text"] for log in logs]
            }
    return shown


async def consumed(service, asset, count):
    """The payloads that an asset's DAG has been given, once there are at least `count`."""

    def enough():
        payloads = [each for mark in service.marks("events", asset=asset) for each in mark["payloads"]]
        return len(payloads) >= count and payloads

    return await until(enough, PATIENCE)


class Records:
    def __init__(self, service, history=None):
        self.service, self.client, self.history = service, service.client, history

    def write(self):
        self.service.write(PRELUDE + SOURCE, "records.py")

    async def leave(self, old):
        assert await old.spawn("pools", "set", "narrow", 2, "--include-deferred").exited() == 0
        for name in ("early", "consumed", "twice", "part", "watched"):
            await old.call("signal", name, "first", "key")
        for dag_id in ("combined", "state", "by_hand", "retry", "signalled_twice", "consumed", "callbacks", "pooled"):
            await start(old, dag_id)
        for dag_id in ENDED:
            await start(old, dag_id, conf={"breaks": dag_id == "failed"})

        for dag_id in ("combined", "state"):
            await each_task(old, dag_id, lambda row: waits(row) and "early" in (row["memory"] or ""))
        await each_task(old, "combined", lambda row: "flat" in row["name"] or "first" in row["memory"])
        await each_task(old, "by_hand", lambda row: row["state"] == "deferred")
        await each_task(old, "by_hand", lambda row: row["name"] == "own" or "event" in row["memory"])
        await each_task(old, "retry", lambda row: row["state"] == "up_for_retry")
        await each_task(old, "signalled_twice", lambda row: (row["state"], row["waits"]) == ("deferred", 2))
        await each_task(old, "callbacks", lambda row: row["state"] == "deferred")
        for dag_id in ("consumed", *ENDED):
            await old.call("wait", dag_id, RUN, timeout=PATIENCE)
        for condition in (
            "count(*) = 2 from task where pool = 'narrow' and state = 'deferred'",
            "count(*) = 3 from asset_event where asset in ('counts', 'signals')",
            "memory like '%2%' from watcher where asset = 'counts'",
            "count(*) = 2 from dag where next_fire is not null",
            "count(*) = 4 from attempt where head like 'try %'",
        ):
            await until(lambda: self.service.sql(f"select from (select {condition}) c(holds) where holds"), PATIENCE)  # noqa: B023
        self.history = await history(old.call)

    async def leave_undone(self, old):
        """Callbacks and a firing, for when the one node that schedules, and that serves `aside`, has stopped."""
        await old.call("mark", "callbacks", RUN, state="failed")
        assert {kind for (kind,) in await self.service.sql("select kind from callback")} >= {"failure", "kill"}
        await self.service.sql("update dag set next_fire = '2020-01-01Z' where dag_id = 'missed'")

    async def finish(self):
        await self._pool_holds(deferred=2, queued=1, open=0)
        self.service.raise_flag("go")
        scenes = self._waits, self._retry, self._signals, self._watchers, self._callbacks, self._schedules, self._ended
        await together(*(scene() for scene in scenes))

    async def _pool_holds(self, **slots):
        [pool] = [pool for pool in (await self.client.status())["pools"] if pool["name"] == "narrow"]
        assert pool.items() >= (slots | {"include_deferred": True}).items(), pool

    async def _waits(self):
        both = {"passed": "early", "open": "late"}
        assert await results(self.service, "combined") == {
            f"{shape}_{mode}": value
            for shape, value in {"flat": both, "nested": {"either": {"inner": both}, "signal": "first"}}.items()
            for mode in MODES
        }
        state = ("early\nü", Decimal("1.50"), date(2020, 2, 29))
        assert await results(self.service, "state") == dict.fromkeys(MODES, state)

        by_hand = await results(self.service, "by_hand")
        assert by_hand["own"] == (Decimal(3), *AFTER_WAIT)
        assert (by_hand["both"][0].keys(), by_hand["both"][1:]) == ({"now", "flag"}, AFTER_WAIT)
        logs = [log.text async for log in self.client.follow_log("by_hand", RUN, task_id="own")]
        assert "".join(logs) == "before the wait\nafter the wait\n"

        assert list((await results(self.service, "pooled")).values()) == [(None, *AFTER_WAIT)] * 3
        await self._pool_holds(deferred=0, queued=0, open=2)

    async def _retry(self):
        assert await self.client.poke("retry", RUN) == 6
        assert await results(self.service, "retry", tries=2) == {
            f"{shape}_{mode}": value
            for shape, value in {"own": "only copy", "parts": {"message": "only copy"}}.items()
            for mode in MODES
        }

    async def _signals(self):
        for dag_id in ("early", "consumed"):
            await self.client.start(dag_id, run_id="new")
        for name in ("consumed", "twice"):
            assert not await self.client.signal(name, "repeat", "key")
            await self.client.signal(name, "second")
        assert await results(self.service, "early", "new") == {"t": "first"}
        assert await results(self.service, "consumed", "new") == {"t": "second"}
        assert await results(self.service, "signalled_twice") == {"t": ["first", "second"]}

    async def _watchers(self):
        await self.client.signal("watched", "second")
        for asset, payloads in {"counts": [1, 2, 3, 4], "signals": ["first", "second"]}.items():
            await self.client.unpause(asset)
            assert sorted(await consumed(self.service, asset, len(payloads))) == payloads

    async def _callbacks(self):
        await until(lambda: len(self.service.marks("callback")) >= 2 and self.service.marks("kill"), PATIENCE)
        called = sorted((mark["of"], mark["task"], mark["state"]) for mark in self.service.marks("callback"))
        assert called == [("dag", "t", "failed"), ("task", "t", "failed")]
        assert [mark["value"] for mark in self.service.marks("kill")] == ["job 1"]

    async def _schedules(self):
        def dates(dag_id):
            return self.service.sql("select logical_date from run where dag_id = $1", dag_id)

        [(fired,)] = await until(lambda: dates("missed"), PATIENCE)
        assert fired == datetime(datetime.now(UTC).year, 1, 1, tzinfo=UTC)
        [(first,)] = await dates("ahead")
        next_runs = {dag.dag_id: dag.next_run for dag in (await self.client.dags(limit=200)).items}
        assert next_runs["missed"] == fired.replace(year=fired.year + 1)
        assert next_runs["ahead"] == first + timedelta(days=36500)

    async def _ended(self):
        async def call(name, *arguments, **keywords):
            answer = await getattr(self.client, name)(*arguments, **keywords)
            return msgspec.json.decode(msgspec.json.encode(answer))

        assert await history(call) == self.history
        assert [(await self.client.result(dag_id, RUN)).state for dag_id in ENDED] == ["success", "failed"]

        await self.client.clear("failed", RUN, only_failed=True)
        await self.client.clear("finished", RUN, tasks="extract", downstream=True)
        for dag_id, extract, load, end in (("failed", (2, 1), (2, 2), 1), ("finished", (3, 0.5), (2, 1.5), 2)):
            run = await self.client.wait(dag_id, RUN, timeout=PATIENCE)
            assert run.state == "success", run
            assert {task.task_id: (task.state, task.try_number, task.result) for task in run.tasks} == {
                "extract": ("success", *extract),
                "load": ("success", *load),
                "skips": ("skipped", 1, None),
                "end": ("success", end, None),
            }
