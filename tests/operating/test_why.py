import re

from tests.operating.conftest import DAGS, PASSWORD, checked, task_when
from tests.rig import until
from triggerer import Client, settings
from triggerer.client.records import LIVE_STATES


async def test_a_wait_shows_its_subject_node_checks_and_times_in_every_mode(live, client):
    run = await client.start("modes", {"flag": "shown", "says": "3 of 5 parts"})
    for mode in ("deferred", "poke", "reschedule"):
        task = await checked(client, run, mode)
        wait = task.wait
        assert (task.cause, wait.reason, wait.checks) == ("waiting", "3 of 5 parts", 1)
        assert wait.node == live.node.id
        assert wait.since <= wait.last_check < wait.next_check < wait.deadline
    assert (await client.why(run, task_id="deferred")).why == "it waits for the flag shown; last check: 3 of 5 parts"
    assert [wait.mode for wait in (await client.waits("modes", run.run_id)).items] == ["deferred", "poke", "reschedule"]
    await client.cancel(run)


async def test_checks_cost_no_write_and_a_fault_is_counted_and_kept(live, client):
    client.report_patience = 60  # So that no report that was asked for is still on its way.
    run = await client.start("eager", {"flag": "outage"})
    await until(lambda: live.marks("outage check"))  # A node that is still loading a wait has nothing to report.
    key = (await checked(client, run)).wait.id

    async def written_at():
        return (await live.sql("select written_at from check_log where task = $1", key))[0][0]

    async def checks():
        text = (await live.node.get("/metrics"))[1]
        return float(text.partition('triggerer_checks_total{trigger="Flag"} ')[2].partition("\n")[0] or 0)

    async def more_checks(than):
        return await checks() > than + 10

    before, count = await written_at(), await checks()
    await until(lambda: more_checks(count))
    assert await written_at() == before

    live.raise_flag("outage-down")
    task = await task_when(client, run, "gate", lambda task: task.cause == "fault" and task.history[-1].count > 2)
    assert "the flag server is down" in task.why
    assert [wait.id for wait in (await client.waits(condition="faulted")).items] == [key]
    assert (await client.wait_counts()).faulted == 1
    (live.flags / "outage-down").unlink()
    task = await task_when(client, run, "gate", lambda task: task.cause == "waiting")
    assert [each.fault for each in task.history] == [False, True, False]
    assert not (await client.waits(condition="faulted")).items
    await client.cancel(run)


async def test_a_secret_in_a_reason_is_masked_and_the_history_stays_readable(client):
    run = await client.start("gated", {"says": f"pin {PASSWORD} at https://me:hunter22@host/"})
    assert (await checked(client, run)).wait.reason == "pin *** at https://me:***@host/"


async def test_without_the_key_a_wait_shows_its_class_and_no_key_is_made(live, tmp_path):
    await checked(live.client, run := await live.client.start("gated"))
    for key in (None, "another key"):
        async with Client(settings=settings.load(database_url=live.url, home=tmp_path, secret_key=key)) as client:
            [wait] = (await client.waits("gated", run.run_id)).items
        assert (wait.waits_for, wait.reason) == ("Flag", "no flag yet")
    assert not list(tmp_path.iterdir()) and len(await live.sql("select from secret_key")) == 1


async def test_why_names_the_upstream_the_pool_the_queue_and_the_retry_delay(client):
    await checked(client, gated := await client.start("gated"))
    after = await client.why(gated, task_id="after")
    assert (after.cause, after.why) == ("upstream", "it waits for upstream tasks: gate (deferred)")

    await client.set_pool("narrow", 1, include_deferred=True)
    await checked(client, first := await client.start("held_back"), "holder")
    second = await client.start("held_back")
    holder = await client.why(second, task_id="holder")
    assert holder.cause == "pool_full" and "1 of 1 slots are taken, deferred tasks included" in holder.why
    elsewhere = await client.why(second, task_id="elsewhere")
    assert elsewhere.cause == "no_worker" and "--queues gpu" in elsewhere.why
    flaky = await task_when(client, first, "flaky", lambda task: task.cause == "retry_delay")
    assert re.search(r"due in 5\dm", flaky.why) and "ValueError: once" in flaky.why
    assert await client.poke(first, tasks=["flaky"]) == 1
    flaky = await task_when(client, first, "flaky", lambda task: task.state == "success")
    assert [span.state for span in flaky.timeline] == [
        "queued",
        "running",
        "up_for_retry",
        "queued",
        "running",
        "success",
    ]

    await client.set_pool("narrow", 1, include_deferred=False)  # Deferred tasks give their slots back.
    await checked(client, second, "holder")
    [narrow] = [pool for pool in await client.pools() if pool["name"] == "narrow"]
    assert (narrow["deferred"], narrow["open"]) == (2, 1)
    await client.cancel(first), await client.cancel(second)


async def test_why_says_which_role_is_missing_or_full(service):
    client = service.client
    service.write(DAGS.partition('with DAG("gated"')[0] + 'with DAG("two"):\n    gate("a", pool_slots=3), gate("b")')
    worker = await service.serve("--roles", "scheduler,worker")
    run = await client.start("two")
    await service.reach("deferred", 2)

    async def causes():
        return sorted(task.cause for task in (await client.tasks(run)).items)

    assert await causes() == ["no_triggerer"] * 2
    assert len((await client.waits(condition="unowned")).items) == (await client.wait_counts()).unowned == 2
    metrics = (await worker.get("/metrics"))[1]
    for line in (
        "triggerer_unowned_waits 2.0",
        'triggerer_nodes{role="triggerer"} 0.0',
        'triggerer_nodes{role="worker"} 1.0',
        'triggerer_pool_slots{pool="default_pool",state="deferred"} 4.0',
    ):
        assert line in metrics
    assert float(metrics.partition("\ntriggerer_oldest_unowned_wait_seconds ")[2].partition("\n")[0]) > 0
    assert (await worker.get("/api/status"))[0] == 404  # Only the web role has the API.

    triggerer = await service.serve("--roles", "triggerer", "--capacity", 1)

    async def full():
        return await causes() == ["no_capacity", "waiting"]

    await until(full)
    await worker.stop()
    triggerer.kill()  # No node is left to take its wait from it.

    async def abandoned():
        return await causes() == ["no_triggerer"] * 2

    await until(abandoned)
    assert await client.poke(run) == 0
    await client.clear(run)
    assert await causes() == ["no_worker"] * 2
    cheap, whole = await client.status(ended=False), await client.status()
    assert cheap["tasks"] == {state: whole["tasks"][state] for state in LIVE_STATES} and cheap["tasks"]["queued"] == 2
    assert any("no worker is running" in problem for problem in whole["problems"])


async def test_a_log_is_followed_through_its_retries_and_says_what_was_not_kept(live, client):
    run = await client.start("talker", {"flag": "go-on", "text": "héllo", "failures": 1})
    text = ""
    async for log in client.follow_log(run, task_id="talk"):
        text += log.text
        live.raise_flag("go-on")
    assert text == "try 1: héllo\nthe end\ntry 2: héllo\nthe end\n"

    await client.wait(run := await client.start("talker", {"flag": "go-on", "filler": 600_000}))

    async def whole():
        log = await client.log(run, task_id="talk")
        return log.text.endswith("the end\n") and log

    log = await until(whole)
    assert log.offset == 600_016 and log.text.startswith("try 1: \nxx")
    assert f"… {600_016 - 512 * 1024:,} characters were not kept …" in log.text
    assert (await client.log(run, task_id="talk", offset=log.offset - 10)).text == "xxthe end\n"
