"""A claim's look at a short queue gives what putting it in order would."""

import random

from tests.store.test_large_changes import MISCOUNTED, store  # noqa: F401
from triggerer import DAG, EmptyOperator
from triggerer.runtime.dag_files.outline import outline

CLAIM = """select claim(jsonb_populate_record(null::node, '{"id": "n", "queues": ["ours"]}'), 2, busy => $1)"""
ARRANGE = """
update task set state = $2, queue = $3, pool = $4, pool_slots = $5, holds = $6, rejudge = $7, generation = $8,
    missing_since = case when $9 then now() end, since = now(), node = 'n', token = 1
where position_of(id) = $1
"""
COUNT = (
    "update pool p set slots = $1, held = (select coalesce(sum(pool_slots), 0) from task where holds and pool = p.name)"
)


async def test_a_busy_node_and_an_idle_one_claim_the_same(service, store):  # noqa: F811
    with DAG("d") as dag:
        for number in range(3):
            EmptyOperator(task_id=f"t{number}")
    shape = outline(dag, "dag.py")
    graph = shape.digest, [], shape.size, shape.tasks
    await (await service.client.database()).fetch("make_private_run", "d", "r", "{}", None, None, *graph, "dag.py")
    sizes = set()
    for seed in range(150):
        chance, results = random.Random(seed), []
        await store.execute("begin")
        for place in range(3):
            state = chance.choice(["queued", "queued", "running", "pending", "pending"])
            holds, rejudge, missing = (chance.random() < 0.2 for _ in range(3))
            queue, pool = chance.choice(["ours"] * 4 + ["theirs"]), chance.choice(["default_pool"] * 4 + ["gone"])
            columns = state, queue, pool, chance.randint(1, 2), holds or state == "running", rejudge
            await store.execute(ARRANGE, place, *columns, chance.randint(0, 1), missing)
        await store.execute(COUNT, chance.randint(1, 3))
        for busy in (True, False):
            await store.execute("savepoint arranged")
            ids = sorted(await store.fetchval(CLAIM, busy) or ())
            results.append((ids, await store.fetch("select id, state, holds from task order by id")))
            assert not await store.fetch(MISCOUNTED), seed
            await store.execute("rollback to arranged")
        await store.execute("rollback")
        assert results[0] == results[1], seed
        sizes.add(len(ids))
    assert sizes == {0, 1, 2}
