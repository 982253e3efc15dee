"""A file that is still being written does not pass, on a disk or on a server."""

import asyncio
import os
import time
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensors import FileSensor, FTPSensor, SFTPSensor, WebHdfsSensor
from tests.rig import MODES, until
from tests.rig.checks import alone, together
from tests.rig.file_servers import LONG_AGO
from triggerer import PokeReturnValue
from triggerer.connections.clients import close_clients
from triggerer.testing import run_task
from triggers import FileChangesTrigger, FileTrigger, SFTPTrigger
from triggers.file import trigger as on_disk
from triggers.file import writes
from triggers.listings.stillness import seconds_needed

# The fixture that serves the folder, the sensor, and its arguments.
KINDS = {
    "path": (None, FileSensor, {"filepath": "in/a.csv"}),
    "glob": (None, FileSensor, {"filepath": "in/*.csv"}),
    "folder": (None, FileSensor, {"filepath": "in"}),
    "ftp": ("ftp", FTPSensor, {"path": "/in/a.csv", "ftp_conn_id": "remote"}),
    "sftp": ("sftp", SFTPSensor, {"path": "/in/a.csv", "sftp_conn_id": "remote"}),
    "sftp pattern": ("sftp", SFTPSensor, {"path": "/in", "file_pattern": "*.csv", "sftp_conn_id": "remote"}),
    "hdfs": ("hdfs", WebHdfsSensor, {"filepath": "/in/a.csv", "hdfs_conn_id": "remote"}),
    "hdfs glob": ("hdfs", WebHdfsSensor, {"filepath": "/in/*.csv", "hdfs_conn_id": "remote"}),
}
LOOKS = ("MDTM", "stat", "list", "GETFILESTATUS", "LISTSTATUS_BATCH")


@pytest.fixture(params=KINDS)
def upload(request, tmp_path, monkeypatch):
    """A file whose writer adds one of its `rows` before each look. `lag` sets its times back."""
    fixture, sensor, arguments = KINDS[request.param]
    file = tmp_path / "in" / "a.csv"
    file.parent.mkdir()
    file.touch()
    (tmp_path / "in" / "old.csv").touch()
    os.utime(tmp_path / "in" / "old.csv", (LONG_AGO, LONG_AGO))
    upload = SimpleNamespace(file=file, rows=0, lag=0, is_remote=bool(fixture), sensor=sensor)

    def write():
        if upload.rows:
            upload.rows -= 1
            with file.open("a") as opened:
                opened.write("x")
            if upload.lag:
                os.utime(file, (time.time() - upload.lag,) * 2)

    class Requests(list):
        def append(self, asked):
            super().append(asked)
            if asked[0] in LOOKS:
                write()

    class Search(on_disk.Search):
        def __init__(self, *given):
            write()
            super().__init__(*given)

    if fixture:
        request.getfixturevalue(fixture).requests = Requests()
    else:
        monkeypatch.setattr(on_disk, "Search", Search)
        monkeypatch.chdir(tmp_path)
    upload.wait = lambda cls=sensor, **options: run_task(cls(task_id="t", **arguments, **options))
    return upload


@pytest.fixture
def _short_pause(monkeypatch):
    """For a check that sits a quiet period out with a session open, when the test's clock does not jump."""
    monkeypatch.setattr("triggers.listings.stillness.QUIET_SECONDS", 0.05)


@pytest.mark.parametrize("mode", MODES)
def test_a_file_passes_only_once_its_writer_is_done(upload, mode):
    upload.rows = 5
    result = upload.wait(timeout=3600, quiet_period=30, **MODES[mode])
    assert (result.state, upload.rows) == ("success", 0) and 149 <= result.waited < 200
    assert "a.csv may still be being written" in result.reasons[0]


def test_that_is_the_default_and_quiet_period_0_takes_any_file(upload):
    upload.rows = 3
    assert upload.wait(timeout=0).state == "failed"
    assert upload.wait(timeout=0, quiet_period=0).state == "success"


def test_a_file_that_came_just_before_the_deadline_is_not_late(upload):
    result = upload.wait(timeout=0, quiet_period=0.2)
    assert (result.state, result.checks) == ("success", 1)


def test_a_file_with_an_old_time_passes_at_once(upload):
    os.utime(upload.file, (LONG_AGO, LONG_AGO))
    assert upload.wait(timeout=0, quiet_period=3600).state == "success"


def test_a_poke_that_builds_on_the_sensors_waits_too(upload):
    class Own(upload.sensor):
        def poke(self, context):
            return super().poke(context) and PokeReturnValue(True, dict(context["state"]))

    upload.rows = 3
    assert (upload.wait(Own, timeout=3600, quiet_period=30).result, upload.rows) == ({}, 0)


@pytest.mark.parametrize(
    ("server", "sensor", "arguments"),
    [
        ("hdfs", WebHdfsSensor, {"filepath": "/in/day", "hdfs_conn_id": "remote"}),
        ("hdfs", WebHdfsSensor, {"filepath": "/in/d*", "hdfs_conn_id": "remote"}),
        ("sftp", SFTPSensor, {"path": "/in", "file_pattern": "d*", "sftp_conn_id": "remote"}),
    ],
)
def test_a_folder_on_a_server_is_judged_by_the_files_in_it(request, tmp_path, server, sensor, arguments):
    request.getfixturevalue(server)
    file = tmp_path / "in" / "day" / "hour" / "a.csv"
    file.parent.mkdir(parents=True)
    file.touch()
    for folder in file.parents[:2]:  # Writing to a file changes no folder's time.
        os.utime(folder, (LONG_AGO, LONG_AGO))
    wait = sensor(task_id="t", timeout=0, quiet_period=3600, **arguments)
    assert "/in/day/hour/a.csv may still be being written" in (run_task(wait).error or "it passed")
    os.utime(file, (LONG_AGO, LONG_AGO))
    assert run_task(wait).result == ["/in/day"]


@pytest.mark.usefixtures("_short_pause")
def test_a_server_whose_clock_is_hours_behind_does_not_make_a_growing_file_look_old(upload, monkeypatch):
    monkeypatch.setattr(writes, "is_remote", lambda path: True)
    upload.rows, upload.lag = 4, 8 * 3600
    assert (upload.wait(timeout=3600).state, upload.rows) == ("success", 0)


def test_a_file_from_the_future_passes_once_it_is_still(upload):
    upload.rows, upload.lag = 2, -3600
    assert (upload.wait(timeout=600, quiet_period=30).state, upload.rows) == ("success", 0)


@given(st.floats(0, 1e6), st.floats(-1e9, 1e9), st.booleans())
def test_a_file_never_needs_longer_than_the_quiet_period_nor_less_than_its_age_leaves(quiet, age, by_our_clock):
    assert min(max(quiet - age, 0), quiet) <= seconds_needed(quiet, age, by_our_clock) <= quiet


async def test_on_a_node_the_next_task_gets_all_the_rows_in_every_mode(service):
    (inbox := service.folder / "in").mkdir()
    service.write(f"""
        from sensors import FileSensor
        with DAG("d"):
            for name, mode in {MODES!r}.items():
                landed = FileSensor(task_id=name, filepath="{inbox}/*.csv", poke_interval=0.5, **mode)
                task(task_id=f"load {{name}}")(lambda paths: open(paths[0]).read())(landed.output)
    """)
    await service.serve()
    run = await service.client.start("d")
    await service.reach("deferred")
    with (inbox / "a.csv").open("wb", buffering=0) as file:
        for _ in range(10):
            file.write(b"x")
            time.sleep(0.3)
    result = await service.client.wait(run, timeout=60)
    assert [result.task(f"load {name}").result for name in MODES] == ["x" * 10] * 3


async def test_waits_in_a_folder_share_their_second_look(sftp):
    for number in range(20):
        sftp.put(f"in/{number}", modified=None)
    answers = await together([SFTPTrigger("/in", f"{n}", "remote", quiet_period=0.1) for n in range(20)])
    assert answers == [[f"/in/{n}"] for n in range(20)] and sftp.count("list") <= 3


async def test_a_file_or_folder_that_was_renamed_before_the_wait_passes_at_once_and_a_chmod_is_no_rename(tmp_path):
    async def after_a_tick(path, change):
        def has_ticked():
            (tmp_path / "clock").touch()
            return (tmp_path / "clock").stat().st_mtime_ns > path.stat().st_ctime_ns + 20_000_000

        await until(has_ticked, step=0.01)
        change()

    inbox = tmp_path / "in"
    (inbox / "draft").mkdir(parents=True)
    for name in ("draft/a", "b.tmp", "c"):
        (inbox / name).write_text("1")
    await after_a_tick(inbox / "c", lambda: (inbox / "c").chmod(0o600))
    assert "may still be being written" in await alone(FileTrigger(inbox / "c", quiet_period=3600))
    for old, new, wanted in (("b.tmp", "b", "b"), ("draft", "day", "day/a")):
        (inbox / old).rename(inbox / new)
        assert await alone(FileTrigger(inbox / wanted, quiet_period=3600)) == [f"{inbox}/{wanted}"]
    await after_a_tick(inbox / "day", lambda: (inbox / "day" / "a").write_text("12"))
    assert "may still be being written" in await alone(FileTrigger(inbox / "day", quiet_period=3600))
    await close_clients()


@pytest.mark.parametrize("content", ["", "1"])
async def test_a_rename_that_a_wait_hears_passes_at_once_and_a_write_does_not(tmp_path, monkeypatch, content):
    monkeypatch.setattr(writes, "_ONE_TICK_NS", -1)  # As when the write and the rename have one time.
    triggers = {name: FileTrigger(tmp_path / name, quiet_period=3600) for name in ("written", "renamed")}
    woken = []
    undo = [trigger.watch(lambda name=name: woken.append(name)) for name, trigger in triggers.items()]
    await together(list(triggers.values()))
    (tmp_path / "written").write_text(content)
    await until(lambda: "written" in woken)
    (tmp_path / "draft").write_text(content)
    (tmp_path / "draft").rename(tmp_path / "renamed")
    await until(lambda: "renamed" in woken)
    written, renamed = await together(list(triggers.values()))
    assert "may still be being written" in written and renamed == [f"{tmp_path}/renamed"]
    for each in undo:
        each()
    await close_clients()


async def test_a_watcher_reports_a_renamed_file_at_once_and_holds_back_a_written_one(tmp_path):
    (tmp_path / "written.csv").write_text("1")
    os.utime(tmp_path / "written.csv", (LONG_AGO, LONG_AGO))  # As by a copy that is not done.
    async with aclosing(FileChangesTrigger(tmp_path / "*.csv", quiet_period=3600, poke_interval=3600).run()) as events:
        event = asyncio.ensure_future(anext(events))
        for _ in range(60):
            if (await asyncio.wait([event], timeout=0.5))[0]:
                break
            (tmp_path / "draft").write_text("1")
            (tmp_path / "draft").rename(tmp_path / "renamed.csv")
        assert event.result().payload["path"] == f"{tmp_path}/renamed.csv"
    await close_clients()
