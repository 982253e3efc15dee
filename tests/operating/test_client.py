import asyncio

import pytest

from tests.rig import until
from triggerer import Client, UsageError
from triggerer.store.database import QUERIES


async def test_a_client_that_is_closed_frees_those_who_wait_and_can_be_used_again(live):
    client = Client(settings=live.client.settings)
    async with client:
        run = await client.start("gated")
        waiting = asyncio.create_task(client.wait(run))
        await until(lambda: client._follower)
    with pytest.raises(UsageError, match="the client was closed"):
        await waiting
    async with client:
        await client.cancel(run)
        assert (await client.wait(run, timeout=60)).state == "cancelled"


async def test_a_fault_in_following_runs_reaches_those_who_wait(client, monkeypatch):
    run = await client.start("gated")
    with monkeypatch.context() as patch:
        patch.setitem(QUERIES, "ended_runs", "select * from missing where $1::text[] = $2::text[]")
        with pytest.raises(UsageError, match="the database refused"):
            await client.wait(run, timeout=60)
    await client.cancel(run)
    assert (await client.wait(run, timeout=60)).state == "cancelled"
