import pytest

from tests.rig.kafka import kafka
from tests.rig.moto import moto
from tests.sensors.events.queues import Front

__all__ = ["kafka", "moto"]


@pytest.fixture
def front(moto, monkeypatch):
    """moto behind a relay, as the default connection of this process."""
    with Front(moto) as relay:
        monkeypatch.setenv("TRIGGERER_CONN_AWS_DEFAULT", relay.connection())
        yield relay
