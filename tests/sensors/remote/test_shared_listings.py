"""Waits in one folder share a listing when that is cheaper, and it never changes an answer."""

import os
import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rig import until
from tests.rig.checks import alone, together
from tests.rig.file_servers import LONG_AGO
from triggerer.authoring.trigger import current_wait
from triggers import FTPTrigger, SFTPTrigger, WebHdfsTrigger
from triggers.listings import remote_folder
from triggers.listings.remote_folder import folded

SINGLE, LISTING = ("MDTM", "stat", "GETFILESTATUS"), ("NLST", "list", "LISTSTATUS_BATCH")
TRIGGERS = {
    "ftp": lambda path: FTPTrigger(path, "remote"),
    "sftp": lambda path: SFTPTrigger(path, sftp_conn_id="remote"),
    "hdfs": lambda path: WebHdfsTrigger(path, "remote"),
}


@pytest.fixture(params=TRIGGERS)
def server(request):
    started = request.getfixturevalue(request.param)
    started.waits = lambda names: [TRIGGERS[request.param](f"/in/{name}") for name in names]
    return started


async def test_a_thousand_waits_in_a_folder_cost_a_few_requests(server):
    server.put("in/5")
    answers = await together(server.waits(range(1000)))
    assert answers == [["/in/5"] if n == 5 else f"/in/{n} does not exist" for n in range(1000)]
    assert server.count(*LISTING) == 1 and server.count(*SINGLE) <= 2


async def test_equal_waits_share_one_request(server):
    server.put("in/a")
    assert await together(server.waits("a" * 50)) == [["/in/a"]] * 50
    assert (server.count(*LISTING), server.count(*SINGLE)) == (0, 1)


async def test_a_few_waits_in_a_large_folder_settle_on_single_checks(server):
    for number in range(400):
        server.put(f"in/other-{number}")
    server.put("in/z3")
    waits = server.waits(f"z{number}" for number in range(8))
    first = await together(waits)
    assert first[3] == ["/in/z3"] and server.count(*LISTING)
    server.requests.clear()
    assert await together(waits) == first
    assert (server.count(*LISTING), server.count(*SINGLE)) == (0, 8)


async def test_shared_answers_equal_single_ones(server, request):
    names = ["a", "A", "a.", ".a", " a", "a ", "a b", "é", "e\u0301", "-l", "1 a", "a+b", "a%20b", "sub", "link", "x"]
    chance = random.Random(5)
    (server.folder / "in" / "sub").mkdir(parents=True)
    (server.folder / "in" / "link").symlink_to("sub")
    os.utime(server.folder / "in" / "sub", (LONG_AGO, LONG_AGO))
    waits = server.waits(names)
    for name in chance.sample(names[:-3], 7):
        server.put(f"in/{name}")
        assert await together(waits) == [await alone(wait) for wait in waits]
    # In HDFS, each of the two looks also lists the two folders that it finds, to see that their files are still.
    assert server.count(*LISTING) == 7 * (5 if request.node.callspec.id == "hdfs" else 1)


async def test_patterns_in_a_folder_share_one_listing(sftp):
    for name in ("a.csv", "b.csv", "c.txt"):
        sftp.put(f"in/{name}")
    answers = await together([SFTPTrigger("/in", pattern, "remote") for pattern in ("*.csv", "c*", "*.zip", "*.csv")])
    csv = ["/in/a.csv", "/in/b.csv"]
    assert answers == [csv, ["/in/c.txt"], "nothing matches /in/*.zip", csv]
    assert (sftp.count("list"), sftp.count("stat")) == (1, 0)


async def test_a_folder_that_may_not_be_listed_fails_only_the_patterns(sftp):
    sftp.unlistable.add("/in")
    sftp.put("in/5")
    waits = [TRIGGERS["sftp"](f"/in/{number}") for number in range(20)]
    answers = await together(waits)
    assert answers[5] == ["/in/5"]
    assert await together(waits) == answers and sftp.count("list") == 1
    assert "does not let this login read /in" in str(await alone(SFTPTrigger("/in", "*", "remote")))


async def test_a_listing_that_hangs_is_given_up_with_its_session(sftp, monkeypatch):
    monkeypatch.setattr(remote_folder, "LISTING_SECONDS", 0.1)
    sftp.hangs = True
    sftp.put("in/5")
    assert (await together([TRIGGERS["sftp"](f"/in/{number}") for number in range(20)]))[5] == ["/in/5"]
    await until(lambda: sftp.sessions == sftp.logins - 1)


@pytest.mark.parametrize("shown", ["elsewhere", "in/in"])
async def test_a_listing_that_shows_nothing_or_only_the_folders_name_is_not_believed(ftp, shown):
    ftp.put(shown)
    ftp.put("in/5")
    ftp.hidden.add("5")
    assert (await together([TRIGGERS["ftp"](f"/in/{number}") for number in range(20)]))[5] == ["/in/5"]


async def test_a_file_that_listings_hide_is_found_by_the_last_check_or_sooner(ftp):
    ftp.put("in/shown")
    ftp.put("in/5")
    ftp.hidden.add("5")
    waits = [TRIGGERS["ftp"](f"/in/{number}") for number in range(8)]
    current_wait.set(SimpleNamespace(is_last_check=True))
    assert (await together(waits))[5] == ["/in/5"]
    current_wait.set(SimpleNamespace(is_last_check=False))

    async def is_found():
        return (await together(waits))[5] == ["/in/5"]

    await until(is_found, step=0)
    ftp.requests.clear()
    assert await is_found() and not ftp.count("NLST")


@given(st.text(st.characters(max_codepoint=0x24F)))
def test_names_that_a_server_may_take_for_one_fold_alike(name):
    assert folded(name) == folded(name.upper()) == folded(name.lower()) == folded(name + ". ")
