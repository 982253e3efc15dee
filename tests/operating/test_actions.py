import pytest

from tests.operating.conftest import checked, states, task_when
from tests.rig import until
from triggerer.errors import UsageError


def runs_of(live, run):
    return [len(live.marks(name, run=run.run_id)) for name in ("first", "second", "third")]


async def test_clearing_a_failed_task_also_frees_those_that_it_held_back(live, client):
    run = await client.start("chain", {"flag": "mended"})
    assert (await client.wait(run)).state == "failed"
    live.raise_flag("mended")
    assert await client.clear(run, tasks="second") == 2
    result = await client.wait(run)
    assert (result.state, result.task("second").try_number, runs_of(live, run)) == ("success", 2, [1, 2, 1])
    [earlier] = (await client.why(run, task_id="second")).earlier_errors
    assert earlier.try_number == 1 and "the input is bad" in earlier.error


async def test_clear_reaches_tasks_that_succeeded_below_only_with_downstream(live, client):
    live.raise_flag("fine")
    await client.wait(run := await client.start("chain", {"flag": "fine"}))
    for options, count, runs in [
        ({"tasks": ["first"]}, 1, [2, 1, 1]),
        ({"tasks": ["second"], "downstream": True}, 2, [2, 2, 2]),
        ({"only_failed": True}, 0, [2, 2, 2]),
        ({"tasks": []}, 0, [2, 2, 2]),
        ({}, 3, [3, 3, 3]),
    ]:
        assert await client.clear(run, **options) == count
        assert ((await client.wait(run)).state, runs_of(live, run)) == ("success", runs)


async def test_a_cleared_wait_is_killed_and_starts_again_with_a_new_deadline(live, client):
    before = await checked(client, run := await client.start("gated", {"flag": "cleared"}))
    assert await client.clear(run, tasks=["gate"]) == 1
    after = await task_when(client, run, "gate", lambda task: task.try_number == 2 and task.wait and task.wait.checks)
    assert after.wait.deadline > before.wait.deadline and after.wait.checks == 1
    await until(lambda: live.marks("kill", name="cleared", reason="cleared"))


async def test_clearing_a_running_task_stops_its_process_and_runs_it_again(live, client):
    run = await client.start("talker", {"flag": "second-go"})

    async def wrote(number):
        return f"try {number}" in (await client.log(run, task_id="talk")).text

    await until(lambda: wrote(1))
    await client.clear(run)
    await until(lambda: wrote(2))
    live.raise_flag("second-go")
    assert (await client.wait(run)).task("talk").try_number == 2


@pytest.mark.parametrize(
    ("state", "after", "verdict"),
    [("success", "success", "success"), ("Skipped", "skipped", "success"), ("failed", "upstream_failed", "failed")],
)
async def test_the_tasks_below_a_marked_wait_follow_from_its_state(live, client, state, after, verdict):
    await checked(client, run := await client.start("gated", {"flag": f"marked-{state}"}))
    assert await client.mark(run, tasks=["gate"], state=state) == 1
    assert (await client.wait(run)).state == verdict
    assert await states(client, run) == {"gate": state.lower(), "after": after}
    assert await client.mark(run, tasks=["gate"], state=state) == 0
    await until(lambda: live.marks("kill", name=f"marked-{state}", reason="marked"))


async def test_marking_a_failed_task_successful_lets_its_ended_run_go_on(live, client):
    await client.wait(run := await client.start("chain"))
    await client.mark(run, tasks=["second"], state="success")
    assert ((await client.wait(run)).state, runs_of(live, run)) == ("success", [1, 1, 1])
    await client.mark(run, tasks=["third"], state="failed")
    assert (await client.wait(run)).state == "failed"


async def test_a_cancelled_run_stops_waits_in_every_mode_and_can_be_cleared(live, client):
    run = await client.start("modes", {"flag": "revived"})
    for mode in ("deferred", "poke", "reschedule"):
        await checked(client, run, mode)
    assert await client.cancel(run, tasks=["poke"]) == 1
    assert (await client.result(run)).state == "running"
    assert await client.cancel(run) == 2
    assert (await client.wait(run)).state == "cancelled"
    assert await client.cancel(run) == 0 and not (await client.waits(run.dag_id, run.run_id)).items
    live.raise_flag("revived")
    assert await client.clear(run, only_failed=True) == 3
    assert (await client.wait(run)).state == "success"


async def test_poke_checks_now_in_every_mode(live, client):
    run = await client.start("modes", {"flag": "poked"})
    for mode in ("deferred", "poke", "reschedule"):
        await checked(client, run, mode)
    live.raise_flag("poked")
    assert await client.poke(run) == 3
    assert (await client.wait(run, timeout=60)).state == "success"
    assert await client.poke(run) == 0


async def test_nothing_of_a_paused_dag_runs_until_it_is_unpaused(live, client):
    await client.wait(old := await client.start("pausable"))
    await client.pause("pausable")
    new = await client.start("pausable")
    await client.clear(old)
    await client.mark(new, tasks=["first"], state="success")
    assert await states(client, new) == {"first": "success", "second": "pending", "third": "pending"}
    for run in (old, new):
        assert (await client.why(run, task_id="second")).cause == "paused"
    await client.unpause("pausable")
    await client.wait(old), await client.wait(new)
    assert (runs_of(live, old), runs_of(live, new)) == ([2, 2, 0], [0, 1, 0])


async def test_no_action_gets_a_run_past_max_active_runs(live, client):
    live.raise_flag("at-once")
    await client.wait(ended := await client.start("one_at_a_time", {"flag": "at-once"}))
    await checked(client, holder := await client.start("one_at_a_time"))
    waiting = await client.start("one_at_a_time")
    await client.clear(ended)
    await client.cancel(waiting, tasks=["gate"])
    for run in (ended, waiting):
        task = await client.why(run, task_id="always")
        assert (task.state, task.cause) == ("pending", "max_active_runs")
    await client.cancel(holder)
    assert [(await client.wait(run)).task("always").state for run in (ended, waiting)] == ["success"] * 2


async def test_a_bulk_action_leaves_alone_what_has_stopped_waiting(live, client):
    runs = await client.start_many("gated", [{"flag": f"bulk-{n}"} for n in range(3)], [f"bulk-{n}" for n in range(3)])
    ids = [(await checked(client, run)).wait.id for run in runs]
    live.raise_flag("bulk-0")
    assert await client.act_on_waits("poke", ids[:1]) == 1
    await client.wait(runs[0])
    assert await client.act_on_waits("failed", ids[:2]) == 1
    assert await client.act_on_matching_waits("cancel", search="BULK-") == 1
    assert [(await states(client, run))["gate"] for run in runs] == ["success", "failed", "cancelled"]


async def test_a_wrong_name_changes_nothing_and_gets_the_nearest(client):
    await checked(client, run := await client.start("gated"))
    for call, message in [
        (lambda: client.cancel(run, tasks=["gate", "aftr"]), "no task 'aftr'; did you mean 'after'"),
        (lambda: client.mark(run, state="sucess"), "did you mean 'success'"),
        (lambda: client.pause("gatd"), "did you mean 'gated'"),
        (lambda: client.clear("gated", "nope"), "gated has no run 'nope'"),
        (lambda: client.act_on_matching_waits("cancel", dag="x"), "no filter 'dag'"),
    ]:
        with pytest.raises(UsageError, match=message):
            await call()
    assert await states(client, run) == {"gate": "deferred", "after": "pending"}
