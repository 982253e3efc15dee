"""A worker that gets no answer to its deferral repeats the request, and exits long after the hold."""

import asyncio

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.rig import until
from tests.rig.airflow import PATIENCE

TASK = "select state, try_number from task_instance where (dag_id, run_id, task_id) = ('repeats', 'ours', 't0')"


@pytest.mark.parametrize("major", [3], ids=["airflow3"])
async def test_a_task_is_not_woken_while_its_worker_repeats_the_deferral(airflow):
    api, deferrals = airflow.variables["AIRFLOW__API__BASE_URL"], []

    async def relay(request):
        body = await request.read()
        if deferrals and request.path.endswith("/run"):  # The resumed task must not end before that exit is read.
            await asyncio.sleep(1)
        async with aiohttp.request(request.method, api + request.path_qs, headers=request.headers, data=body) as reply:
            response = web.Response(status=reply.status, headers=reply.headers, body=await reply.read())
        if b'"deferred"' in body:
            deferrals.append(reply.status)
            if len(deferrals) <= 2:  # The first repeat locks the task's row, as the scheduler does at an exit.
                await until(lambda: request.transport is None, PATIENCE)
        return response

    async def ended():
        return (task := await airflow.database.fetchrow(TASK))["state"] in ("success", "failed") and tuple(task)

    async with RawTestServer(relay, host="127.0.0.1") as server:
        airflow.configure(
            CORE__EXECUTION_API_SERVER_URL=server.make_url("/execution/"),
            CORE__PARALLELISM=1,  # So a task that is woken too soon is still queued when its last worker exits.
            SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.1,
            WORKERS__MIN_HEARTBEAT_INTERVAL=1,
            WORKERS__EXECUTION_API_TIMEOUT=2,
            WORKERS__EXECUTION_API_RETRIES=10,
            WORKERS__EXECUTION_API_RETRY_WAIT_MIN=0.1,
            WORKERS__EXECUTION_API_RETRY_WAIT_MAX=0.1,
        )
        await asyncio.gather(airflow.start_scheduler(), airflow.ours("--wake-hold", 0.5))
        await airflow.start_repeats(1, times=1, after=0)
        assert await until(ended, PATIENCE, 0.1) == ("success", 1)
    assert deferrals[:3] == [204, 200, 200]
    assert len(airflow.marks("resumed")) == 1
