"""The manual's backup, restore and change of key, with waits in flight."""

import pytest

from tests.manual.reader import Reader
from tests.rig import until
from tests.rig.service import Service

DAG = """
class Flagged(BaseSensorOperator):
    async def poke(self, context):
        return flag("restored")

with DAG("wait"):
    Flagged(task_id="flagged", deferrable=True, poke_interval=0.5)
"""


@pytest.fixture
async def reader(service, postgres):
    async with Reader(service.folder, service.environment, programs=postgres.programs) as reader:
        yield reader


@pytest.mark.slow
async def test_waits_go_on_in_a_restored_database_under_a_new_key(service, postgres, reader, tmp_path):
    service.write(DAG)
    node = await service.serve()
    await service.client.start_many("wait", [None] * 5)
    await service.reach("deferred", 5)
    await reader.type(f"URL={service.url}")
    await reader.follow("docs/how-to/deploy.md#back-up-and-restore")
    node.kill()

    async with Service(tmp_path / "restored", await postgres.new_database()) as restored:
        await restored.client.status()  # A new install has made the schema already.
        await restored.client.close()
        await reader.type(f"URL={restored.url}")
        await reader.follow("docs/how-to/deploy.md#restore")
        restored.write(DAG)
        both = f"new-key,{restored.environment['TRIGGERER_SECRET_KEY']}"
        node = await restored.serve(TRIGGERER_SECRET_KEY=both)
        await until(lambda: restored.sql("select from node having count(*) = 1"))  # The dump's own node has lapsed.
        rotated = await restored.command("db", "rotate-key", TRIGGERER_SECRET_KEY=both)
        assert rotated.returncode == 0, rotated.stderr
        await node.stop()
        await restored.serve(TRIGGERER_SECRET_KEY="new-key")
        restored.raise_flag("restored")
        await restored.reach("success", 5)
