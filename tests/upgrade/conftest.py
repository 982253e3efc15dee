import pytest

from tests.rig.service import Service
from tests.upgrade.release import Release


@pytest.fixture
async def service(postgres, tmp_path):
    """An empty DAG folder, and a database with no schema."""
    async with Service(tmp_path, await postgres.new_database(), migrate=False) as made:
        yield made
        for process in made.processes:
            print(f"--- {process.log_path.name}\n{process.log[-5000:]}")


@pytest.fixture
async def old(service):
    async with Release(service) as made:
        yield made
