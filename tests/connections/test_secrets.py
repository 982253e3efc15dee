"""Trigger arguments are encrypted, keys can be changed, secrets are masked, and sizes are limited."""

import asyncio
import subprocess

import pytest
from cryptography.exceptions import InvalidTag

from tests.rig import until
from tests.rig.waits import WAITS, finish_waits, start_waits
from triggerer import UsageError
from triggerer.store.keys import Keyring


def dump(service, postgres):
    return subprocess.run([postgres.programs / "pg_dump", service.url], capture_output=True, check=True).stdout.decode()


async def test_arguments_and_connection_secrets_are_nowhere_in_the_database_or_the_logs(service, postgres):
    service.write("""
        import logging
        class Holds(BaseTrigger):
            def __init__(self, argument): ...
            async def run(self):
                print("connecting with", Connection.get("db").password)
                mark("run")
                await asyncio.sleep(600)
                yield
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Holds("a-private-" + "argument"))
            def execute_complete(self, context, event): ...
        with DAG("d"):
            Defers(task_id="defers")
            @task
            def leaks():
                connection = Connection.get("db")
                logging.warning("the key is %s", connection.extra["api_key"])
                raise ConnectionError(f"refused {connection.login} with {connection.password}")
            leaks()
    """)
    node = await service.serve(TRIGGERER_CONN_DB="postgres://reader:hunter%2F2-pw@db/x?api_key=k3y-value")
    run = await service.client.start("d")
    await service.reach("failed")
    await until(lambda: "connecting with ***" in dump(service, postgres))
    assert "refused reader with ***" in (await service.client.result(run)).task("leaks").error
    everything = dump(service, postgres) + node.log
    assert "the key is ***" in everything
    for secret in ("a-private-argument", "hunter/2-pw", "k3y-value"):
        assert secret not in everything and secret.encode().hex() not in everything


async def test_a_key_is_made_when_none_is_set_and_a_node_with_another_refuses_to_start(service):
    await service.serve("--roles", "triggerer", TRIGGERER_SECRET_KEY="")
    kept = service.folder / "home" / "secret_key"
    assert kept.stat().st_mode & 0o777 == 0o600
    refused = await service.command("serve", "--dags", service.dags, TRIGGERER_SECRET_KEY="another")
    assert refused.returncode == 2 and "Set TRIGGERER_SECRET_KEY to the same value" in refused.stderr
    await service.serve("--roles", "triggerer", TRIGGERER_SECRET_KEY=kept.read_text())


async def test_a_key_is_rotated_while_waits_go_on(service):
    service.write(WAITS)
    old = await service.serve(TRIGGERER_SECRET_KEY="old")
    runs = await start_waits(service, 10)
    both = {"TRIGGERER_SECRET_KEY": "new,old"}
    early, middle = await asyncio.gather(service.command("db", "rotate-key", **both), service.serve(**both))
    assert early.returncode == 2 and old.id in early.stderr
    await old.stop()
    assert (await service.command("db", "rotate-key", "--json", **both)).stdout == '{"rows": 10}\n'
    runs += await start_waits(service, 2)
    assert all(Keyring("new").unseal(about) for (about,) in await service.sql("select about from trigger"))
    await middle.stop()
    await service.serve(TRIGGERER_SECRET_KEY="new")
    await finish_waits(service, runs)


def test_equal_texts_are_sealed_unalike_and_a_changed_one_is_refused():
    keyring, text = Keyring("key"), b"s3://lake/day=1/" * 3
    first, second = keyring.seal_text(text), keyring.seal_text(text)
    assert keyring.unseal(second) == keyring.unseal(first) == text
    blocks = [sealed[start : start + 16] for sealed in (first, second) for start in range(0, len(sealed), 16)]
    assert len(set(blocks)) == len(blocks)
    with pytest.raises(InvalidTag):
        keyring.unseal(first[:32] + second[32:])


async def test_values_past_the_limits_fail_only_their_own_task(service):
    service.write("""
        class Gives(BaseTrigger):
            def __init__(self, size, padding=""):
                self.size = size
            async def run(self):
                yield TriggerEvent("x" * self.size)
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(TRIGGERS[self.task_id]())
            def execute_complete(self, context, event):
                return event
        TRIGGERS = dict(argument=lambda: Gives(1, "x" * 5_000_000), event=lambda: Gives(5_000_000),
                        fits=lambda: Gives(4_000_000, "x" * 4_000_000))
        def deep():
            nested = []
            nested.append(nested)
            return nested
        with DAG("d"):
            for name in TRIGGERS:
                Defers(task_id=name)
            PythonOperator(task_id="result", python_callable=lambda: "x" * 5_000_000)
            PythonOperator(task_id="deep", python_callable=deep)
    """)
    await service.serve()
    result = await service.run("d")
    assert len(result.task("fits").result) == 4_000_000
    for name in ("argument", "event", "result"):
        assert name in result.task(name).error and "limit of 4,194,304" in result.task(name).error
    assert "more than 64 levels" in result.task("deep").error
    with pytest.raises(UsageError, match=r"conf takes .* limit of 1,048,576"):
        await service.client.start("d", {"big": "x" * 2_000_000})


async def test_a_web_node_shows_no_secret_that_only_a_worker_knows(service, postgres):
    service.write("""
        with DAG("d"):
            env = BashOperator(task_id="env", bash_command="env | grep TRIGGERER_DATABASE_URL=")
            secret = task(lambda: {"is": Connection.get("db").password}, task_id="secret")()
            task(lambda: [Connection.get("db").password] * 50_000, task_id="long")()
            task(lambda got: got == {"is": "hunter" + "-two"}, task_id="whole")(secret)
    """)
    url = f"{service.url}{'&' if '?' in service.url else '?'}password=of-the-database"
    await service.serve(TRIGGERER_CONN_DB="postgres://reader:hunter-two@db/x", TRIGGERER_DATABASE_URL=url)
    web = await service.serve("--roles", "web", TRIGGERER_TOKEN="a-long-token-for-this-test")
    result = await service.run("d")
    assert result.task("whole").result is True
    assert "of-the-database" not in dump(service, postgres)
    for name in ("env", "secret", "long"):
        page = str((await service.client.why("d", result.run_id, task_id=name)).result)
        assert "***" in page and "hunter-two" not in page
    headers = {"Authorization": "Bearer a-long-token-for-this-test"}
    _, answer = await web.get(f"/api/dags/d/runs/{result.run_id}/result", headers=headers)
    assert "***" in answer and "hunter-two" not in answer
