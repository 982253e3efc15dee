"""What the server tells a person in a browser: where a wait is, what is wrong, and who did what."""

import re

import pytest
from playwright.async_api import expect

from tests.operating.conftest import PASSWORD, TOKEN, checked
from tests.operating.test_pages import page  # noqa: F401
from tests.rig import until
from triggerer.client.trouble import source_of
from triggerer.errors import UsageError
from triggerer.web.access import SESSION_HEADER
from triggerer.web.rendering import url
from triggerer.wording import exact_duration
from triggers import HttpTrigger, RedisKeyTrigger, S3KeyTrigger, SFTPTrigger, SqlTrigger

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
async def visit(page):  # noqa: F811
    """Opens an address in a signed-in tab."""
    await page.goto(f"/#token={TOKEN}")
    await expect(page.locator("h1")).to_have_text("Overview")

    async def visit(path, **query):
        await page.goto(url(path, **query))
        return page

    return visit


async def test_a_wait_is_found_by_what_it_waits_for_and_stays_listed_between_checks(live, client, http, visit):
    run = await client.start("modes", {"flag": "Needle-7.csv"})
    for mode in ("deferred", "poke", "reschedule"):
        await checked(client, run, mode)
    tab = await visit("/waits", search="needle-7.c")
    await expect(tab.locator("tbody tr")).to_have_count(3)
    for _ in range(10):
        await client.poke(run)
        assert len((await client.waits(search="needle-7")).items) == 3
    await expect(tab.locator("#trigger option")).to_contain_text(["All triggers", "Flag"])
    await visit("/waits", search="modes / resch", run_id=run.run_id)
    await expect(tab.locator("tbody tr")).to_have_count(1)
    for mode in ("poke", "reschedule"):
        await visit("/task", dag_id="modes", run_id=run.run_id, task_id=mode)
        await expect(tab.locator("#why")).to_contain_text(re.compile("the flag Needle-7.csv.*no flag yet"))
    assert await (await http.get("/api/waits/matching?search=needle-7", headers=BEARER)).json() == {"waits": 3}
    assert (await live.command("waits", "--search", "needle-7")).stdout.count("modes") == 3

    await client.cancel(run, tasks="poke")
    await checked(client, await client.start("gated", {"flag": "needle-70"}))
    assert [wait.task_id for wait in (await client.waits(search="needle-7")).items][2:] == ["gate"]
    await client.cancel(run)


async def test_a_search_cannot_guess_at_a_secret(client, http):
    await checked(client, await client.start("gated", {"flag": f"hidden {PASSWORD} end"}))

    async def found(search):
        return len((await (await http.get(url("/api/waits", search=search), headers=BEARER)).json())["items"])

    assert [await found(text) for text in ("hidden *** end", f"hidden {PASSWORD[0]}")] == [1, 0]


async def test_a_search_reads_the_new_wait_of_a_cleared_task_and_no_ended_one(live, client):
    await checked(client, run := await client.start("gated", {"flag": "before-clear"}))
    [key] = await client.matching_waits(search="before-clear")
    await live.sql("update run set conf = replace(conf, 'before', 'after') where run_id = $1", run.run_id)
    await client.clear(run)
    await checked(client, run)
    assert [await client.matching_waits(search=f"{when}-clear") for when in ("before", "after")] == [[], [key]]
    await client.cancel(run)
    assert await client.matching_waits(search="after-clear") == []


async def test_the_overview_says_what_late_and_faulted_waits_have_in_common(live, client, visit):
    live.raise_flag("grouped-down")
    faulted = await client.start("gated", {"flag": "grouped"})
    runs = await client.start_many("overdue", [{"name": name} for name in "abc"])

    async def all_late():
        return len((await client.waits("overdue", late=True)).items) == 6

    await until(all_late)
    tab = await visit("/")
    await expect(tab.locator("#faulted")).to_contain_text(re.compile("Flag.*gated.*the flag server is down", re.S))
    await expect(tab.locator("#late").get_by_role("row", name="DAG pausable 3 overdue")).to_be_visible()
    await tab.locator("#late").get_by_role("row", name="Folder /nowhere/ 3").get_by_role("link").first.click()
    await expect(tab.locator("h1")).to_have_text("Waits")
    await expect(tab.locator("tbody tr")).to_have_count(3)
    for run in (faulted, *runs):
        await client.cancel(run)


@pytest.mark.parametrize(
    ("waits_for", "source"),
    [
        ("s3://lake/day=1/_SUCCESS, s3://lake/other", ("address", "s3://lake")),
        ("GET https://example.com/jobs/7", ("address", "https://example.com")),
        ("/in/*.csv on partner, of at least 5 bytes", ("connection", "partner")),
        ("the run of team.orders of 2027-01-01", ("DAG", "team.orders")),
        ("/data/in/day=*/part.csv", ("folder", "/data/in/")),
        ("a message in the queue jobs", ("queue", "jobs")),
        ("the moon to rise", ("trigger", "Some")),
    ],
)
def test_where_a_wait_looks_is_read_from_its_description(waits_for, source):
    assert source_of(waits_for, "Some", ()) == source


@pytest.mark.parametrize(
    ("trigger", "source"),
    [
        (lambda: HttpTrigger("/jobs/7", "billing"), ("connection", "billing")),
        (lambda: RedisKeyTrigger("a b", "cache"), ("connection", "cache")),
        (lambda: SFTPTrigger("/in/a.csv", sftp_conn_id="partner"), ("connection", "partner")),
        (lambda: SqlTrigger("warehouse", "select 1 from a join b on c"), ("connection", "warehouse")),
        (lambda: S3KeyTrigger("s3://lake/day=1/_SUCCESS"), ("address", "s3://lake")),
    ],
)
def test_the_built_in_triggers_describe_themselves_so_that_they_are_grouped(trigger, source):
    assert source_of(trigger().describe(), "Some", ()) == source


def test_an_upstream_dag_is_told_from_its_task_when_both_have_dots():
    assert source_of("a.b.c.d of 2027-01-01", "ExternalTaskTrigger", {"a.b"}) == ("DAG", "a.b")


async def test_signing_out_ends_that_session_on_the_server_and_no_other(http, visit):
    tab = await visit("/dags")
    session = await tab.evaluate("localStorage.session")
    other = (await (await http.post("/sign-in", data={"token": TOKEN})).json())["session"]
    await tab.get_by_role("button", name="Sign out").click()
    await expect(tab.get_by_label("Token")).to_be_visible()
    for method, path in (("GET", "/dags"), ("GET", "/api/dags"), ("POST", "/dag?dag_id=eager")):
        assert (await http.request(method, path, headers={SESSION_HEADER: session})).status == 401
    assert (await http.get("/dags", headers={SESSION_HEADER: other})).status == 200
    tab.troubles[:] = [each for each in tab.troubles if "status of 401" not in str(each)]  # A refresh under way.


async def test_a_task_says_who_marked_it_and_a_cleared_run_keeps_its_first_start(live, client, http, visit):
    await checked(client, run := await client.start("gated", {"filler": "x" * 60_000}))
    path, ids = f"/api/dags/gated/runs/{run.run_id}", {"dag_id": "gated", "run_id": run.run_id}
    mark = {"tasks": ["gate"], "state": "success"}
    await http.post(f"{path}/mark", json=mark, headers=BEARER | {"Triggerer-User": "a tester"})
    await client.wait(run)
    first = await client.run(run)
    assert "marked as success by a tester" in (await live.command("why", "gated", run.run_id, "gate")).stdout
    assert not (await client.why(run, task_id="after")).interventions
    for _ in range(12):
        await client.clear(run)
        await checked(client, run)
    again = await client.run(run)
    assert (first.restarted_at, again.started_at) == (None, first.started_at) and again.restarted_at > first.ended_at
    tab = await visit("/task", **ids, task_id="gate")
    await expect(tab.locator("#history")).to_contain_text(re.compile("latest states.*cleared by.*by a tester", re.S))
    await visit("/run", **ids)
    await expect(tab.locator("main")).to_contain_text(re.compile("Started again.*The first 50,000 of 60,0", re.S))
    await client.cancel(run)


async def test_runs_are_filtered_by_dag_counted_and_paged_both_ways(client, visit):
    await client.pause("on_ticks")
    before = await client.count_runs("on_ticks")
    await client.start_many("on_ticks", [{}] * (105 - before))
    tab = await visit("/runs", dag_id="on_ticks")
    await expect(tab.locator("#count")).to_have_text("105 runs")
    seen = []
    for turn in ("Next", "Next", "Previous", "Previous", None):
        await expect(tab.locator("tbody tr")).to_have_count(5 if len(seen) == 2 else 50)
        seen.append(await tab.locator("tbody a.name").all_inner_texts())
        if turn:
            async with tab.expect_navigation():
                await tab.get_by_role("link", name=f"{turn} page").click()
    assert seen == seen[::-1] and len({*seen[0], *seen[1], *seen[2]}) == 105
    await tab.locator("tbody a.name").first.click()
    await expect(tab.locator("#why")).to_contain_text("The DAG is paused")
    await visit("/dag", dag_id="on_ticks")
    await tab.get_by_role("button", name="Start a run").click()
    await expect(tab.get_by_role("dialog")).to_contain_text("stays queued")
    await client.unpause("on_ticks")

    await visit("/run", dag_id="gated", run_id="none")
    await expect(tab.locator("main p")).to_contain_text(re.compile("^gated has no run"))
    tab.troubles[:] = [each for each in tab.troubles if "status of 404" not in str(each)]


async def test_a_dag_says_that_it_is_behind_or_broken_and_once_gone_cannot_be_cleared(service, page):  # noqa: F811
    source = """
with DAG("slow", schedule=timedelta(days=1, minutes=30), start_date="2020-01-01", catchup=True, max_active_runs=1):
    DateTimeSensor(task_id="wait", target_time="2999-01-01", deferrable=True)
"""
    service.write(f"from datetime import timedelta\nfrom sensors import DateTimeSensor\n{source}")
    node, client = await service.serve(TRIGGERER_TOKEN=TOKEN), service.client
    await service.reach("deferred")
    await page.goto(f"http://127.0.0.1:{node.port}/dag?dag_id=slow#token={TOKEN}")
    await expect(page.locator("#behind")).to_contain_text("allows the DAG 1 run at once")
    await expect(page.locator("main")).to_contain_text("every 1d 30m")
    service.write("raise RuntimeError('a typo')")
    await expect(page.locator(".notice.failed")).to_contain_text(re.compile("cannot be used.*a typo"))
    service.write("")
    await expect(page.locator(".heading .badge")).to_have_text("removed")
    waits = await client.matching_waits()
    for clearing in (
        client.clear("slow", "latest"),
        client.clear_range("slow", "2020-01-01", "2021-01-01"),
        client.act_on_waits("clear", waits),
    ):
        with pytest.raises(UsageError, match="no file defines the DAG 'slow' any more"):
            await clearing
    assert await client.matching_waits() == waits != []


async def test_the_overview_says_when_checks_have_fallen_behind(live, visit):
    await live.sql("""
        insert into node (id, session, host, pid, version, roles, queues, slots, capacity, key_ids, lease, check_delay,
            check_advice)
        values ('slow-node', 1, 'h', 1, '1', '{}', '{}', 0, 0, '{}', '1 hour', 90, 'add a node')
    """)
    try:
        tab = await visit("/")
        await expect(tab.locator(".notice", has_text="slow-node")).to_contain_text("begin up to 90 s late; add a node")
        await expect(tab.get_by_role("row", name="slow-node")).to_contain_text("checks 1m 30s behind")
    finally:
        await live.sql("delete from node where id = 'slow-node'")
    await expect(tab.locator("main")).not_to_contain_text("slow-node")


@pytest.mark.parametrize("text", ["1.5", "-1", "two", "9" * 20])
async def test_a_page_and_a_form_say_that_a_number_is_not_one(http, text):
    shown = await http.get(url("/task", dag_id="gated", run_id="r", task_id="gate", try_number=text), headers=BEARER)
    assert shown.status == 400 and f"try_number must be a whole number; got &#39;{text}&#39;" in await shown.text()
    posted = await http.post("/waits", data={"action": "poke", "id": f"7 {text}"}, headers=BEARER)
    assert (posted.status, await posted.json()) == (400, {"error": f"id must be a whole number; got {text!r}"})


def test_a_schedule_is_given_to_its_last_unit():
    assert list(map(exact_duration, (88200, 86401, 1.5, 0.25))) == ["1d 30m", "1d 1s", "1s 500ms", "250ms"]
