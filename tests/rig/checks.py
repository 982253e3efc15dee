"""Runs triggers' checks directly, alone or as the poller would for a batch."""

import asyncio
import inspect
import json

import pytest

from triggerer import TriggerEvent
from triggerer.connections.clients import close_clients


def plain(answer):
    """An event's payload, a "not yet" as its reason, and an error as it is."""
    return answer.payload if isinstance(answer, TriggerEvent) else getattr(answer, "reason", answer)


async def _finish(answer):
    try:
        return plain(await answer if inspect.iscoroutine(answer) else answer)
    except Exception as error:
        return error


async def alone(trigger):
    return await _finish(trigger.check())


async def together(triggers):
    assert len({trigger.batch_key() for trigger in triggers}) == 1
    return await asyncio.gather(*map(_finish, await type(triggers[0]).check_many(triggers)))


@pytest.fixture
async def connect(monkeypatch):
    """Sets the connection `remote`, from a dict or a URI. Its clients close when the test ends."""

    def set_connection(connection):
        text = connection if isinstance(connection, str) else json.dumps(connection)
        monkeypatch.setenv("TRIGGERER_CONN_REMOTE", text)

    yield set_connection
    await close_clients()
