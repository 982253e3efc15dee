"""FileSensor: what matches, and what wakes it."""

import asyncio
import errno
import glob
import os
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sensors import FileSensor
from tests.rig import MODES, until
from triggerer.connections.clients import close_clients
from triggerer.testing import run_task
from triggers import FileChangesTrigger, FileTrigger
from triggers.file import search as file_search
from triggers.file.listings import Listings


def make(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).mkdir(exist_ok=True) if path.endswith("/") else (folder / path).touch()


def look(path, **settings):
    return run_task(FileSensor(task_id="t", filepath=path, **{"timeout": 0, **settings}))


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_an_empty_folder_does_not_count_until_a_file_is_in_it(tmp_path, mode):
    make(tmp_path, "run_1/deeper/")
    assert f"the folder {tmp_path}/run_1 holds no file" in look(tmp_path / "run_*", **mode).error
    make(tmp_path, "run_1/deeper/data", "run_2/")
    assert look(tmp_path / "run_*", **mode).result == [f"{tmp_path}/run_1"]


FOLDERS = st.lists(st.sampled_from(["a", "b", ".h"]), max_size=3)
FILES = st.builds(lambda folders, name: "/".join([*folders, name]), FOLDERS, st.sampled_from(["x.csv", "y.txt", ".z"]))
PARTS = st.sampled_from(["a", "*", "**", "?", "[ab]", ".*", "*.csv", "x.csv", "[!x]*"])


@given(st.lists(FILES, min_size=1, max_size=8), st.lists(PARTS, min_size=1, max_size=4), st.booleans())
@example(["x.csv"], ["*", "**"], True)
def test_a_pattern_matches_what_glob_matches(files, parts, recursive):
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), *files)
        matches = glob.glob("/".join([folder, *parts]), recursive=recursive)
        expected = sorted({path.rstrip("/") for path in matches if os.path.exists(path)})
        for searches in (1, 1000):
            assert file_search.Search(folder, "/".join(parts), recursive, Listings(searches)).found == expected


def test_brackets_in_a_name_or_in_the_base_are_also_plain_text(tmp_path, monkeypatch):
    make(tmp_path, "in[1]/report[2].csv")
    monkeypatch.chdir(tmp_path / "in[1]")
    assert look("report[2].csv").result == [f"{tmp_path}/in[1]/report[2].csv"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    make(tmp_path, "in/", "elsewhere/x.csv")
    for name, target in {"loop": "in", "out": "elsewhere", "broken.csv": "gone", "self.csv": "in/self.csv"}.items():
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    assert look(tmp_path / "in/**/*.csv", recursive=True).result == [f"{tmp_path}/in/out/x.csv"]


def test_a_relative_path_is_fixed_where_the_wait_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, stored = FileTrigger("in/x").serialize()
    monkeypatch.chdir("/")
    assert FileTrigger(**stored).describe() == f"{tmp_path}/in/x"


def test_a_named_connection_must_exist_but_the_default_need_not(tmp_path):
    assert "there is no connection 'landing'" in look("x", fs_conn_id="landing").error
    assert look(__file__, fs_conn_id="fs_default").result == [__file__]


def test_too_many_matches_fail_instead_of_giving_a_part(tmp_path, monkeypatch):
    monkeypatch.setattr(file_search, "MAX_MATCHES", 2)
    make(tmp_path, "a", "b", "c")
    assert "more than 2 paths match" in look(tmp_path / "*").error


@pytest.mark.parametrize(("number", "checks"), [(errno.EACCES, 1), (errno.ESTALE, 3)])
def test_a_folder_that_cannot_be_read_does_not_look_like_absent_data(tmp_path, monkeypatch, number, checks):
    def refuse(path):
        raise OSError(number, os.strerror(number), path)

    with monkeypatch.context() as patch:  # Root, as which tests may run, can read every real folder.
        patch.setattr(os, "listdir", refuse)
        result = look(tmp_path / "*", soft_fail=True, timeout=120)
    assert (result.state, result.checks) == ("failed", checks) and f"cannot read {tmp_path}" in result.error


async def test_waits_in_one_folder_share_one_listing_off_the_loop(tmp_path, monkeypatch):
    make(tmp_path, "7.csv")
    threads, listdir = [], os.listdir
    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", lambda path: threads.append(threading.current_thread()) or listdir(path))
        answers = await FileTrigger.check_many([FileTrigger(tmp_path / f"{n}.*", quiet_period=0) for n in range(100)])
    await close_clients()
    assert [n for n, answer in enumerate(answers) if answer] == [7]
    assert len(threads) == 1 and threads != [threading.current_thread()]


@pytest.mark.parametrize("watches", [False, True])
async def test_a_search_that_is_cut_gives_its_thread_back(tmp_path, monkeypatch, watches):
    make(tmp_path, *(f"{n}/" for n in range(20)))
    listed, go_on, scandir = [], threading.Event(), os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: listed.append(path) or (go_on.wait() and scandir(path)))
        trigger = (FileChangesTrigger if watches else FileTrigger)(tmp_path / "**/x", recursive=True)
        check = asyncio.ensure_future(anext(trigger.run()) if watches else trigger.check())
        await until(lambda: listed)
        check.cancel()
        await asyncio.wait([check])
        go_on.set()
        await close_clients()
        await until(lambda: not any(thread.name.startswith("disk") for thread in threading.enumerate()))
    assert len(listed) == 1


async def test_only_a_name_that_could_match_wakes_a_wait_and_the_watcher_ends_with_it(tmp_path):
    triggers = {name: FileTrigger(tmp_path / name) for name in ("*.csv", "other", "*.txt")}
    woken = []
    undo = [trigger.watch(lambda name=name: woken.append(name)) for name, trigger in triggers.items()]
    await FileTrigger.check_many(list(triggers.values()))
    for _ in range(3):  # A change that may have come before the watch began wakes every pattern once.
        (tmp_path / "other").write_text("new")
        await until(lambda: "other" in woken)
        woken.clear()
    (tmp_path / "x.csv").touch()
    await until(lambda: "*.csv" in woken)
    assert "*.txt" not in woken
    for each in undo:
        each()
    await close_clients()
    await until(lambda: "file events" not in {thread.name for thread in threading.enumerate()})


def inotify_instances(node):
    links = []
    for process in node.tree():
        for path in glob.glob(f"/proc/{process.pid}/fd/*"):
            links.append(os.path.realpath(path))
    return sum("inotify" in link for link in links)


async def test_events_wake_waits_long_before_their_next_check_through_one_watcher(service):
    landing = service.folder / "landing"
    make(landing, *(f"{n}/" for n in range(200)), "tree/a/", "swapped/")
    service.write(f"""
        from sensors import FileSensor
        with DAG("d", default_args=dict(poke_interval=3600, deferrable=True)):
            for n in range(200):
                FileSensor(task_id=str(n), filepath=f"{landing}/{{n}}/_SUCCESS")
            FileSensor(task_id="deep", filepath="{landing}/tree/**/*.csv", recursive=True)
            FileSensor(task_id="no folder yet", filepath="{landing}/x/y/z.csv")
            FileSensor(task_id="swapped", filepath="{landing}/swapped/*")
            FileSensor(task_id="halfway", filepath="{landing}/x/marker")
            FileSensor(task_id="poke", filepath="{landing}/poke", deferrable=False)
    """)
    node = await service.serve()
    run = await service.client.start("d")
    await service.reach("deferred", 204)
    await until(lambda: inotify_instances(node) == 2)  # The loop's, and that of the task in poke mode.
    (landing / "swapped").rmdir()
    make(landing, "swapped/", "tree/a/b/", "x/marker")
    await service.reach("success", 1)
    make(landing, *(f"{n}/_SUCCESS" for n in range(200)), "tree/a/b/c/1.csv", "x/y/z.csv", "swapped/1", "poke")
    result = await service.client.wait(run, timeout=60)
    assert result.state == "success" and result.task("deep").result == [f"{landing}/tree/a/b/c/1.csv"]
    await until(lambda: inotify_instances(node) == 0)
