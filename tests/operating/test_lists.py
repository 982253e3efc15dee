"""Filters and paging, held against a plain reading of rows that are written straight into the store."""

import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest

from triggerer.connections.masking import mask
from triggerer.errors import UsageError
from triggerer.store.keys import Keyring

FILL = """
with graphs as (
    insert into graph (digest, size, callbacks) values ('small', 3, '{}'), ('large', 40, '{}') returning id, size
), nodes as (
    insert into node (id, session, host, pid, version, roles, queues, slots, capacity, key_ids, lease)
    select id, 1, 'h', 1, '1', '{}', '{}', 0, 0, '{}', case id when 'dead' then '0' else interval '1 hour' end
    from unnest(array['a', 'b', 'dead']) id
), shapes as (
    insert into graph_task
    select id, n, 'task_' || n, 'Sensor', 0, '{}', 'all_success', 'default_pool', 1, 0, 'default', 0, 0, 1, 0, 60, null,
        true, true, '{}', '{}'
    from graphs, generate_series(0, size - 1) n
)
insert into dag (dag_id, file, graph, tags, timezone)
select unnest(case size when 3 then array['alpha', 'beta'] else array['Wide'] end), 'f.py', id, '{}', 'UTC' from graphs
"""
CHANGE = """
with plan as (select * from unnest($1::bigint[], $2::task_state[], $3::text[], $4::text[], $5::bool[])
              p(id, state, kind, node, faulted)),
tasks as (
    update task t set state = p.state, node = p.node, holds = p.state = 'running', token = t.id, try_started = now(),
        due_at = case when p.state = 'up_for_reschedule' then now() end,
        method = case when p.state = 'deferred' then 'execute_complete' end
    from plan p where t.id = p.id
), logs as (
    insert into check_log (task, report)
    select id, '{"entries":[{"reason":"down","fault":true,"first_at":1,"last_at":1}]}' from plan where faulted
)
insert into trigger (id, start_at, queue, pool, classpath, node, token, about, spec, driver, label)
select id, now(), 'default', 'default_pool', kind, node, id, '', '',
    case state when 'deferred' then 'triggerer' when 'running' then 'step' else 'worker' end::driver,
    (select lower(concat_ws(E'\\n', dag_id || '/' || name, run_id, kind)) from task t, run r
     where t.id = plan.id and r.id = run_of(t.id))
from plan where state not in ('queued', 'success')
"""


async def every(list_of, limit, **filters):
    items, after = [], None
    while True:
        page = await list_of(limit=limit, after=after, **filters)
        items += page.items
        if (after := page.next) is None:
            return items
        assert len(page.items) == limit


@pytest.fixture
async def filled(service):
    chance, client = random.Random(7), service.client
    client.report_patience = 0
    await client.database()
    await service.sql(FILL)
    for number in range(40):
        date = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=chance.randrange(6))
        await client.start(chance.choice(["alpha"] * 6 + ["beta"] * 3 + ["Wide"]), None, f"run-{number}", date)
    return chance


async def test_each_combination_of_filters_pages_through_exactly_its_waits(service, filled):
    chance, client, plan, waits = filled, service.client, [], []
    for key, dag_id, run_id, name in await service.sql(
        "select t.id, dag_id, run_id, name from task t join run r on r.id = run_of(t.id) order by 1"
    ):
        state = chance.choice(["deferred"] * 4 + ["up_for_reschedule", "running", "queued", "success"])
        kind = chance.choice(["Common"] * 5 + ["Rare"]) if state == "deferred" else "Sensor"
        node = chance.choice(["a", "b"] if state == "running" else ["a", "b", "dead", None])
        node = None if state in ("queued", "success") else node
        plan.append((key, state, kind, node, faulted := chance.random() < 0.2))
        node = None if node == "dead" else node
        condition = "unowned" if not node else "faulted" if faulted else "waiting"
        if state not in ("queued", "success"):
            fields = {"dag_id": dag_id, "run_id": run_id, "task_id": name, "trigger": kind, "node": node}
            waits.append({"id": key, "condition": condition, **fields})
    await service.sql(CHANGE, *zip(*plan, strict=True))
    runs = set(map(tuple, await service.sql("select dag_id, run_id from run")))
    choices = {
        "dag_id": ["beta", "Wide"],
        "run_id": ["run-3", min(run_id for dag_id, run_id in runs if dag_id == "Wide")],
        "task_id": ["task_1"],
        "search": ["wIDE", "run-1", "k_2", "%", "beta / task_1", "rare"],
        "trigger": ["Rare", "Sensor"],
        "node": ["b"],
        "condition": ["faulted", "unowned", "waiting"],
    }

    def fits(wait, name, value):
        if name != "search":
            return wait[name] == value
        texts = f"{wait['dag_id']} / {wait['task_id']}", wait["run_id"], wait["trigger"]
        return any(value.lower() in text.lower() for text in texts)

    for names in itertools.chain(*(itertools.combinations(choices, size) for size in range(3))):
        for values in itertools.product(*map(choices.get, names)):
            filters = dict(zip(names, values, strict=True))
            if {"dag_id", "run_id"} <= filters.keys() and (filters["dag_id"], filters["run_id"]) not in runs:
                with pytest.raises(UsageError, match="has no run"):
                    await client.waits(**filters)
                continue
            expected = [wait["id"] for wait in waits if all(fits(wait, *each) for each in filters.items())]
            assert [wait.id for wait in await every(client.waits, chance.choice([4, 19]), **filters)] == expected, (
                filters
            )
            assert await client.matching_waits(**filters) == expected, filters
    counts = await client.wait_counts()
    conditions = [wait["condition"] for wait in waits]
    assert (counts.total, counts.faulted, counts.unowned) == (
        len(waits),
        *map(conditions.count, ("faulted", "unowned")),
    )


async def test_runs_dags_and_tasks_are_paged_in_order_with_no_gap_or_repeat(service, filled):
    client = service.client
    await service.sql("""
        update run set state = (enum_range(null::run_state))[1 + id % 5], unfinished = 0,
            ended_at = case when id % 5 > 1 then now() end
    """)
    made = await service.sql("select * from run order by id desc")
    for dag_id, state in itertools.product(
        [None, "alpha"], [None, "queued", "running", "success", "failed", "cancelled"]
    ):
        rows = [row for row in made if dag_id in (None, row["dag_id"]) and state in (None, row["state"])]
        rows.sort(key=lambda row: row["logical_date"] if dag_id else 0, reverse=True)
        found = await every(client.runs, 3, dag_id=dag_id, state=state)
        assert [run.run_id for run in found] == [row["run_id"] for row in rows] != []
        assert await client.count_runs(dag_id, state=state) == len(rows)
    assert [dag.dag_id for dag in await every(client.dags, 1)] == ["Wide", "alpha", "beta"]
    assert [dag.dag_id for dag in await every(client.dags, 1, search="WI")] == ["Wide"]
    tasks = await every(client.tasks, 7, run="Wide", run_id="latest")
    assert [task.task_id for task in tasks] == [f"task_{number}" for number in range(40)]
    for bad in ({"limit": 0}, {"limit": 1001}, {"after": "x"}, {"after": "999999999999999999_1"}, {"state": "done"}):
        with pytest.raises(UsageError, match=next(iter(bad))):
            await client.runs("alpha", **bad)


async def defer_all(service):
    keys = await service.sql("select id from task")
    await service.sql(CHANGE, *zip(*((key, "deferred", "Common", "a", False) for (key,) in keys), strict=True))


async def test_a_search_misses_no_text_however_it_is_sealed(service, filled, monkeypatch):
    monkeypatch.setattr("triggerer.client.search._BATCH", 3)
    monkeypatch.setattr("triggerer.client.search._LARGEST_STEP", 9)
    client = service.client
    await defer_all(service)
    ours, foreign = client.keyring(), Keyring("another key")
    seals = [ours.seal_text] * 30 + [ours.seal, foreign.seal_text]  # The second is how 0.1.0 did it.
    words = ["Größe", "s3://b/", "day=1", "\0", "x" * 16, "a://me:hush@db ", "~"]
    plan = {
        key: (filled.choice(seals), "".join(filled.choices(words, k=filled.randrange(4))))
        for key in await client.matching_waits()
    }
    sealed = [seal(text.encode()) for seal, text in plan.values()]
    update = (
        "update trigger w set about = n.about from unnest($1::bigint[], $2::bytea[]) n(id, about) where w.id = n.id"
    )
    await service.sql(update, list(plan), sealed)
    shown = {key: mask(text).casefold() for key, (seal, text) in plan.items() if seal != foreign.seal_text}
    for search in ("GRÖßE", "GRÖSSE", "b/day", "~", "x" * 17, "me:", "me:***@db", "me:h"):
        expected = [key for key, text in shown.items() if search.casefold() in text]
        assert bool(expected) == (search != "me:h")
        assert await client.matching_waits(search=search) == expected
        assert [wait.id for wait in await every(client.waits, 23, search=search)] == expected


async def test_status_counts_the_tasks_in_each_state_as_they_end_and_are_cleared(service, filled):
    client = service.client
    for act in (
        lambda: client.mark("Wide", "latest", tasks=["task_1", "task_2"], state="success"),
        lambda: client.mark("alpha", "latest", tasks="task_0", state="failed"),
        lambda: client.mark("alpha", "latest", tasks="task_1", state="skipped"),
        lambda: client.cancel("beta", "latest"),
        lambda: client.clear("Wide", "latest", tasks="task_1"),
    ):
        await act()
        counted = {state: count for state, count in (await client.status())["tasks"].items() if count}
        assert counted == dict(await service.sql("select state::text, count(*) from task group by state"))


async def test_a_search_that_finds_thousands_still_obeys_the_other_filters(service, filled):
    client = service.client
    await client.start_many("Wide", [{}] * 60)
    keys = [key for (key,) in await service.sql("select id from task order by id")]
    plan = [(key, "deferred", "Common" if key % 7 else "Rare", "a", key % 5 == 0) for key in keys]
    await service.sql(CHANGE, *zip(*plan, strict=True))
    wide = set(await client.matching_waits(dag_id="Wide"))
    assert len(wide) > 2000
    for filters in ({}, {"task_id": "task_1"}, {"trigger": "Rare"}, {"condition": "faulted"}, {"dag_id": "beta"}):
        expected = [key for key in await client.matching_waits(**filters) if key in wide]
        assert await client.matching_waits(search="wide", **filters) == expected
