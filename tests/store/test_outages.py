"""The database goes away, loses a reply, or stands behind a pooler."""

import asyncio

import pytest

from tests.rig import until
from tests.rig.pooler import Pooler
from tests.rig.postgres import Postgres
from tests.rig.proxy import Proxy
from tests.rig.service import Service
from tests.rig.waits import WAITS, finish_waits, held, start_waits


@pytest.fixture
def own_postgres():
    with Postgres() as server:
        yield server


async def test_an_outage_of_20_seconds_costs_nothing(own_postgres, tmp_path):
    async with Service(tmp_path, await own_postgres.new_database()) as service:
        service.write(
            WAITS
            + """
with DAG("works"):
    @task
    def work():
        mark("working")
        while not flag("go"):
            time.sleep(0.05)
    work()
"""
        )
        nodes = await asyncio.gather(service.serve(), service.serve())
        runs = await start_waits(service, 40, timeout=18)
        await service.client.start("works")
        await until(lambda: service.marks("working") and len(service.marks("run")) >= 40)
        own_postgres.stop()
        service.raise_flag("go")
        await asyncio.sleep(20)
        for node in nodes:
            assert [(await node.get(path))[0] for path in ("/healthz", "/readyz", "/metrics")] == [200, 503, 200]
        started = len(service.marks("run"))
        own_postgres.start()
        await service.reach("success", 41)
        assert sorted(mark["name"] for mark in service.marks("resume")) == sorted(run.run_id for run in runs)
        assert (len(service.marks("run")), len(service.marks("working"))) == (started, 1)
        for node in nodes:
            await node.ready()
            assert not node.events("silent past its lease")


async def test_a_takeover_survives_a_restart_of_the_database(own_postgres, tmp_path):
    async with Service(tmp_path, await own_postgres.new_database()) as service:
        service.write(WAITS)
        first = await service.serve("--lease", 2)
        runs = await start_waits(service, 100)
        await until(lambda: held(service))
        second = await service.serve()
        first.kill()
        await asyncio.sleep(1.9)
        own_postgres.stop("immediate")
        own_postgres.start()
        await finish_waits(service, runs)
        assert second.popen.poll() is None


async def test_a_commit_whose_reply_is_lost_is_applied_once(service):
    service.write("""
        class Acked(BaseTrigger):
            async def run(self):
                async def ack():
                    mark("ack")
                while not flag("go"):
                    await asyncio.sleep(0.02)
                yield TriggerEvent("the-event", ack=ack)
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Acked())
            def execute_complete(self, context, event):
                mark("resume")
                while not flag("end"):
                    time.sleep(0.02)
                return "the-result"
        with DAG("d"):
            Defers(task_id="first") >> PythonOperator(task_id="second", python_callable=lambda: mark("second"))
    """)
    async with Proxy(service.url) as proxy:
        await service.serve(TRIGGERER_DATABASE_URL=proxy.url)
        run = await service.client.start("d")
        await service.reach("deferred")
        proxy.lose_reply_to = b"the-event"
        service.raise_flag("go")
        await until(lambda: service.marks("resume") and service.marks("ack"))
        assert proxy.lose_reply_to is None
        proxy.lose_reply_to = b"the-result"
        service.raise_flag("end")
        result = await service.client.wait(run)
        assert proxy.lose_reply_to is None
    assert [(task.state, task.try_number) for task in result.tasks] == [("success", 1), ("success", 1)]
    assert [len(service.marks(kind)) for kind in ("ack", "resume", "second")] == [1, 1, 1]


async def test_everything_works_through_pgbouncer_in_transaction_mode(service, postgres, program):
    service.write(WAITS)
    with Pooler(postgres, program) as pooler:
        pooled = {"TRIGGERER_DATABASE_URL": pooler.url(service.url)}
        await asyncio.gather(
            *(service.serve("--roles", roles, **pooled) for roles in ("scheduler,worker", "triggerer"))
        )
        runs = await start_waits(service, 100)
        doomed = await start_waits(service, 1, on="never")
        await until(lambda: service.marks("run", name=doomed[0].run_id))
        await service.client.cancel(doomed[0])
        await until(lambda: service.marks("kill") and service.marks("cleanup"))
        pooler.kill()
        service.raise_flag("go")
        await until(lambda: len(service.marks("cleanup")) == 101)
        pooler.start()
        await finish_waits(service, runs)
        assert (await service.command("start", "waits", "--wait", **pooled)).returncode == 0


async def test_a_node_that_is_a_little_late_back_from_a_restart_keeps_its_waits(own_postgres, tmp_path):
    async with Service(tmp_path, await own_postgres.new_database()) as service, Proxy(service.url) as proxy:
        service.write(WAITS)
        late = await service.serve("--lease", 12, TRIGGERER_DATABASE_URL=proxy.url)
        runs = await start_waits(service, 5)
        await until(lambda: len(service.marks("run")) == 5)
        early = await service.serve("--roles", "worker", "--lease", 12)
        proxy.refusing = True
        own_postgres.stop()
        own_postgres.start()
        steady = "select from node where id = $1 and heartbeat_at > pg_postmaster_start_time() + interval '4.5 s'"
        await until(lambda: service.sql(steady, early.id))
        assert await held(service) == {late.id: 5}
        proxy.refusing = False
        await finish_waits(service, runs)
