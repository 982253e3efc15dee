"""Many globs over many files: the work grows with their sum, and not with their product."""

import asyncio
import fnmatch
import gc
import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rig import until
from triggerer import TriggerEvent
from triggerer.connections.clients import close_clients
from triggers import FileTrigger
from triggers.file import listings
from triggers.file.patterns import Names, Patterns, name_matches

NAMES = st.sets(st.text("ab[]!.\n", min_size=1, max_size=4), max_size=12)
PATTERNS = st.sets(st.text("ab[]!.*?", min_size=1, max_size=6), min_size=2, max_size=8)


@given(NAMES, PATTERNS)
def test_both_indexes_find_what_a_trial_of_each_pair_finds(names, patterns):
    index = Patterns()
    for pattern in sorted(patterns):
        index.add(pattern, pattern)
    index.remove(removed := min(patterns))
    names |= patterns
    for pattern in patterns:
        assert Names(names).matching(pattern) == {name for name in names if name_matches(name, pattern)}
    for name in names:
        assert set(index.matching(name)) == {pattern for pattern in patterns - {removed} if name_matches(name, pattern)}


@pytest.fixture
async def landing(tmp_path):
    for n in range(1200):
        (tmp_path / f"old_{n}.csv").touch()
    yield tmp_path
    await close_clients()


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


async def fired(triggers):
    answers = await FileTrigger.check_many(triggers)
    return {n: answer.payload for n, answer in enumerate(answers) if isinstance(answer, TriggerEvent)}


@pytest.mark.parametrize("pattern", ["*_new_{}_*.csv", "**/*_new_{}_*.csv"])
async def test_a_later_check_matches_only_the_names_that_have_come(landing, monkeypatch, pattern):
    triggers = [FileTrigger(landing / pattern.format(n), recursive=True, quiet_period=0) for n in range(50)]
    assert await fired(triggers) == {}
    searched = spy(monkeypatch, Names, "matching")
    (landing / "eu_new_7_1.csv").touch()
    assert await fired(triggers) == {7: [f"{landing}/eu_new_7_1.csv"]}
    (landing / "eu_new_7_1.csv").rename(landing / "eu_new_8_1.csv")
    assert await fired(triggers) == {8: [f"{landing}/eu_new_8_1.csv"]}
    assert sum("old_" in names._text for names, _ in searched) < 5  # In a tree, the folder with a match is searched.


async def test_a_folders_names_are_forgotten_with_its_last_wait(landing):
    triggers = [FileTrigger(landing / f"new_{n}_*") for n in range(50)]
    await fired(triggers)
    assert (str(landing), False) in listings._indexes
    triggers.clear()
    await until(lambda: gc.collect() is None or (str(landing), False) not in listings._indexes, timeout=10)


async def test_a_crowd_walks_a_tree_once(tmp_path, monkeypatch):
    for n in range(300):
        (tmp_path / str(n)).mkdir()
    (tmp_path / "17" / "part_3.csv").touch()
    walked = spy(monkeypatch, os, "scandir")
    triggers = [FileTrigger(tmp_path / f"**/part_{n}.*", recursive=True, quiet_period=0) for n in range(50)]
    assert await fired(triggers) == {3: [f"{tmp_path}/17/part_3.csv"]}
    assert len(walked) == 301
    await close_clients()


async def test_checks_that_come_during_a_look_share_the_next_and_see_what_came_before_them(landing, monkeypatch):
    listed, go_on, listdir = [], threading.Event(), os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: [listdir(path), listed.append(path), go_on.wait(30)][0])
    checks = [asyncio.create_task(fired([FileTrigger(landing / "none_*")]))]
    await until(lambda: listed)
    (landing / "new_3_a").touch()
    checks += [asyncio.create_task(fired([FileTrigger(landing / f"new_{n}_*", quiet_period=0)] * 2)) for n in range(20)]
    await asyncio.sleep(0)
    checks.pop().cancel()
    go_on.set()
    assert [n for n, found in enumerate(await asyncio.gather(*checks)) if found] == [4]
    assert len(listed) == 2


async def test_an_arrival_is_compared_with_few_of_the_patterns_that_wait(tmp_path, monkeypatch):
    triggers, woken = [FileTrigger(tmp_path / f"orders_*_{n}_*.csv") for n in range(500)], []
    os.utime(tmp_path, (0, 0))  # A folder that has just changed wakes every pattern once.
    undo = [trigger.watch(lambda n=n: woken.append(n)) for n, trigger in enumerate(triggers)]
    await fired(triggers)
    compared = spy(monkeypatch, fnmatch, "fnmatchcase")
    await until(lambda: (tmp_path / "orders_eu_7_a.csv").touch() or compared, step=0.3)
    await until(lambda: 7 in woken)
    assert len(compared) < 100
    for each in undo:
        each()
    await close_clients()
