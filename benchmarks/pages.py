"""How long each page and list call takes beside 100,000 waits and a million finished tasks."""

import asyncio
import time
from functools import partial
from statistics import median
from urllib.parse import quote

import aiohttp

from tests.rig import until
from triggerer import Client

TOKEN = "token-of-the-benchmark"
_DAGS = """
from triggerer.authoring.trigger import NotYet

class Never(PollingTrigger):
    def describe(self):
        return "s3://the-data-lake/raw/orders/region=eu-west-1/customer=000000/_SUCCESS"

    async def check(self):
        return NotYet("nothing yet")

class Wait(BaseOperator):
    def execute(self, context):
        self.defer(Never(poke_interval=600), timeout=86400)

    def execute_complete(self, context, event):
        pass

with DAG("waiting"):
    Wait(task_id="wait")

with DAG("done"):
    for number in range(10):
        EmptyOperator(task_id=f"step_{number}")
"""
# Copies of one real run, with its waits, which the node then really adopts and checks. Each wait has a run of its own,
# which is the most work for a page.
_COPY_RUN = """
with model as (select * from run where dag_id = $1 order by id limit 1), copies as (
    insert into run (logical_date, interval_start, started_at, ended_at, graph, unfinished, state, by_hand, dag_id,
                     run_id, conf)
    select logical_date + n * interval '1 ms', interval_start, started_at, ended_at, graph, unfinished, state, by_hand,
        dag_id, 'copy-' || n, conf
    from model, generate_series(1, $2) n returning id, run_id
), shape as materialized (select t.* from task t, model m where t.id between first_task(m.id) and last_task(m.id)),
tasks as (
    insert into task (id, token, first_started, try_started, graph, state, priority, pool_slots, try_number, name, pool,
                      queue, node, method, result, trail)
    select first_task(c.id) + position_of(t.id), token, first_started, try_started, graph, state, priority, pool_slots,
        try_number, name, pool, queue, node, method, result, trail
    from copies c, shape t
)
insert into trigger (id, start_at, deadline, sweep_at, queue, pool, classpath, overdue, limit_name, about, spec, label)
select first_task(c.id), start_at, deadline, sweep_at, queue, pool, classpath, overdue, limit_name, n.about, spec,
    replace(label, lower((select run_id from model)), c.run_id)
from copies c join unnest($3::bytea[]) with ordinality n(about, number) on c.run_id = 'copy-' || n.number, trigger w
where w.id in (select id from shape)
order by 1
"""
_PATH = "s3://the-data-lake/raw/orders/region=eu-west-1/customer={:06}/_SUCCESS"
# One wait in twenty is late, and as many others have faulted.
_TROUBLE = """
with late as (
    insert into lateness (task, late_at, since) select id, now(), now() from trigger where run_of(id) % 20 = 0)
insert into check_log (task, report)
select id, '{"entries":[{"reason":"down","fault":true,"first_at":1,"last_at":1}]}'
from trigger where run_of(id) % 20 = 1
on conflict do nothing
"""
# They match no wait, one, one in each thousand, and all.
_SEARCHES = ("nothing", "customer=007777", "777/_success", "region=eu")
_WAIT_FILTERS = (
    *(f"?search={quote(text)}" for text in _SEARCHES),
    "",
    "?condition=faulted",
    "?condition=unowned",
    "?dag_id=waiting",
    "?dag_id=done",
    "?task_id=wait",
    "?search=copy-77",
    "?search=waiting+/+wait&late=1",
    "?search=region%3Deu&dag_id=done",
    "?late=1",
    "?trigger=Other",
    "?node=gone",
    "?dag_id=waiting&trigger=Other",
)
_RUN_FILTERS = ("", "?state=running", "?state=failed", "?state=success", "?dag_id=done")
PAGES = (
    "/",
    "/dags",
    "/dag?dag_id=done",
    "/dag?dag_id=waiting",
    "/dag?dag_id=waiting&state=success",
    "/run?dag_id=done&run_id=copy-500",
    "/task?dag_id=waiting&run_id=copy-500&task_id=wait",
    *(f"/waits{query}" for query in _WAIT_FILTERS),
    *(f"/runs{query}" for query in _RUN_FILTERS),
)
LISTS = (
    "/api/status?ended=false",
    "/api/pools",
    "/api/dags",
    "/api/dags/done/runs",
    "/api/dags/done/runs/copy-500/tasks",
    "/api/waits/counts",
    "/api/waits/groups",
    *(f"/api/waits{query}" for query in _WAIT_FILTERS),
    *(f"/api/runs{query}" for query in _RUN_FILTERS),
)
_STATUS, _COUNT = "/api/status", "/api/waits/matching?search=region"
_CALLS = {
    **{f"waits(search={text!r})": partial(Client.waits, search=text) for text in _SEARCHES},
    "status()": Client.status,
}


async def fill(service, waits, finished):
    service.write(_DAGS)
    service.environment["TRIGGERER_TOKEN"] = TOKEN
    node = await service.serve("--capacity", 2 * waits)
    await service.run("done")
    await service.client.start("waiting")
    await service.reach("deferred")
    seal = service.client.keyring().seal_text
    await service.sql(_COPY_RUN, "done", finished // 10 - 1, [])
    await service.sql(_COPY_RUN, "waiting", waits - 1, [seal(_PATH.format(n).encode()) for n in range(1, waits)])

    async def adopted():
        return (await service.client.nodes())[0]["running_triggers"] == waits

    await until(adopted, timeout=600, step=0.5)
    await service.sql(_TROUBLE)
    await service.sql("vacuum analyze")
    return node


async def _milliseconds(http, path):
    began = time.perf_counter()
    async with http.get(path, allow_redirects=False) as reply:
        await reply.read()
        assert reply.status == 200, (path, reply.status)
    return 1000 * (time.perf_counter() - began)


async def _of_a_new_client(service, call):
    """As a command has it, once it has started: with one connection and its key."""
    async with Client(settings=service.client.settings) as client:
        client.keyring()
        began = time.perf_counter()
        await call(client)
        return 1000 * (time.perf_counter() - began)


async def measure(bench):
    waits, finished = (10_000, 100_000) if bench.quick else (100_000, 1_000_000)
    async with bench.service() as service:
        node = await fill(service, waits, finished)
        headers = {"Authorization": f"Bearer {TOKEN}"}
        async with aiohttp.ClientSession(f"http://127.0.0.1:{node.port}", headers=headers) as http:
            health, taken = [], {path: [] for path in (*PAGES, *LISTS, _STATUS, _COUNT)}

            async def probe():
                while True:
                    health.append(await _milliseconds(http, "/healthz"))
                    await asyncio.sleep(0.02)

            probing = asyncio.create_task(probe())
            await _milliseconds(http, "/dags")  # Where a person signs in.
            for _ in range(3):  # In rounds, so that no call gets the reports that its last turn asked for.
                for path, times in taken.items():
                    times.append(await _milliseconds(http, path))
            assert probing.cancel(), probing.exception()
        for name, call in _CALLS.items():
            taken[name] = [await _of_a_new_client(service, call) for _ in range(3)]
    print(*(f"{times[0]:4.0f} ms at first, {median(times):4.0f} ms  {name}" for name, times in taken.items()), sep="\n")
    beside = f"beside {waits:,} waits and {finished:,} finished tasks"
    searches = [name for name in (*PAGES, *LISTS) if "search=" in name]
    pages, lists = ([name for name in names if name not in searches] for names in (PAGES, LISTS))
    for kind, names in (("page", pages), ("list call", lists), ("search", searches), ("call of a new client", _CALLS)):
        bench.record(f"Slowest {kind} {beside}", max(median(taken[name]) for name in names), "ms")
        bench.record(f"Slowest {kind}, the first time, {beside}", max(taken[name][0] for name in names), "ms")
    bench.record(f"Status that counts every task {beside}", median(taken[_STATUS]), "ms")
    bench.record(f"Counting a search that matches every wait, {beside}", median(taken[_COUNT]), "ms")
    bench.record(f"Slowest /healthz meanwhile, {beside}", max(health), "ms")
