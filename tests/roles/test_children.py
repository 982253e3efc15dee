"""A pool of real processes, with no node and no database."""

import asyncio
import random
import select
import subprocess
import sys

import pytest
from structlog.testing import capture_logs

from tests.rig import until
from triggerer.roles.children.process import Crashed
from triggerer.roles.children.requests import ChildRequests
from triggerer.roles.children.zygote import open_zygote
from triggerer.runtime.hosts.forking import LOOP
from triggerer.runtime.messages import Call

FUNCTIONS = """
import os, pathlib, random, signal, time
here = pathlib.Path(__file__).parent
os.register_at_fork(after_in_child=lambda: time.sleep(random.choice([0, 0, 0.02])))

def pid(): return os.getpid()
def nap(): time.sleep(0.01)
def die(): os._exit(3)
def touch(): (here / "touched").touch()

def hold():
    try:
        print("holding")
        time.sleep(600)
    finally:
        time.sleep(0.1)
        touch()

def hold_on():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    hold()
"""
# Each line of the fork gets a signal that does nothing by default.
SIGNALLED_FORK = """
import os, signal, socket, sys
from triggerer.runtime.hosts.forking import serve_forks

def trace(frame, event, argument):
    if os.getpid() != parent:
        signal.raise_signal(signal.SIGCHLD)
    return trace

(ours, theirs), parent = socket.socketpair(), os.getpid()
socket.send_fds(ours, [b"p"], [1])
sys.settrace(trace)
if serve_forks(theirs, lambda pid, code: ours.close(), {}):
    print("forked")
"""


@pytest.fixture
async def zygote(tmp_path):
    (tmp_path / "d.py").write_text(FUNCTIONS)
    async with open_zygote(tmp_path, eager=False) as made:
        yield made


@pytest.fixture
async def requests(zygote):
    unhandled = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: unhandled.append(context))
    yield ChildRequests(None, None, zygote, 1)
    assert unhandled == []


def run(pool, function, output=print):
    return pool.run(Call(f"dagfile:d.{function}", None, "", "[]", False, None), output)


async def holding(pool, function):
    printed = []
    order = run(pool, function, printed.append)
    await until(lambda: printed)
    return order


async def test_an_order_that_is_cancelled_before_its_turn_never_runs(requests, tmp_path):
    pool = requests.new_pool(1)
    assert run(pool, "touch").cancel()  # Its file is still being imported.
    before, queued, after = await run(pool, "pid"), run(pool, "touch"), run(pool, "pid")
    assert queued.cancel() and queued.cancelled()
    assert (await after).value == before.value and not (tmp_path / "touched").exists()
    assert not after.cancel()
    assert (await run(pool, "pid")).value == before.value


async def test_a_cancelled_order_ends_only_once_its_code_has_unwound(requests, tmp_path):
    order = await holding(pool := requests.new_pool(1), "hold")
    assert order.cancel() and not order.done()
    await asyncio.wait([order])
    assert order.cancelled() and (tmp_path / "touched").exists()
    assert int((await run(pool, "pid")).value) != order.process.child.pid


@pytest.mark.parametrize("cancels", [1, 2])
async def test_code_that_will_not_unwind_is_killed_in_time_or_by_a_second_cancel(requests, cancels):
    order = await holding(requests.new_pool(1), "hold_on")
    assert all(order.cancel() for _ in range(cancels)) and order.done() == (cancels == 2)
    await asyncio.wait([order])
    assert order.cancelled() and await order.process.child.exited == -9


async def test_an_answer_that_is_read_after_the_news_of_a_death_is_dropped(requests, zygote):
    await run(pool := requests.new_pool(1), "pid")
    order = run(pool, "pid")
    await asyncio.sleep(0)
    select.select([order.process.child.outbox.get_extra_info("socket")], [], [], 60)
    order.process.child.outbox.pause_reading()
    zygote.close()
    with pytest.raises(Crashed):
        await order
    order.process.child.outbox.resume_reading()
    await until(order.process.child.outbox.is_closing)


@pytest.mark.parametrize("seed", range(3))
async def test_every_order_ends_whatever_befalls_the_processes(requests, zygote, seed):
    chance, pool, orders = random.Random(seed), requests.new_pool(2), []
    await run(pool, "pid")
    for _ in range(40):
        orders += [run(pool, name) for name in chance.choices(["pid", "nap", "die"], [6, 3, 1], k=chance.randrange(4))]
        await asyncio.sleep(chance.choice([0, 0, 0.001, 0.01, 0.05]))
        match chance.randrange(8):
            case 0 | 1 if waiting := [order for order in orders if not order.done()]:
                chance.choice(waiting).cancel()
            case 2 if zygote.children:
                chance.choice(list(zygote.children.values())).kill()
            case 3:
                requests.code_changed({"d.py"})
            case 4 if chance.random() < 0.2 and zygote._process:
                zygote._process.kill()
    await until(lambda: all(order.done() for order in orders))
    for order in orders:
        assert order.cancelled() == (not order.wanted)
        assert order.cancelled() or isinstance(order.exception(), Crashed) or not order.result().trouble
    await until(lambda: not any(process.is_busy for process in pool.processes))
    assert len(pool.processes) <= 2


@pytest.mark.parametrize("dies", ["zygote._settle", "zygote.modules.use_folder", "zygote.main"])
async def test_processes_that_die_as_they_start_are_started_ever_less_often(zygote, tmp_path, monkeypatch, dies):
    (broken := tmp_path / "broken").touch()
    (tmp_path / "dying.py").write_text(
        "import os, pathlib, socket, sys\nfrom triggerer.runtime.hosts import zygote\n"
        f"usual = {dies}\n{dies} = lambda *args: os._exit(1) if os.path.exists({str(broken)!r}) else usual(*args)\n"
        "zygote.main(socket.socket(fileno=int(sys.argv[1])), pathlib.Path(sys.argv[2]))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    zygote.program, heard = "dying", []

    async def keep_a_loop():
        while True:
            child = await zygote.start(LOOP)
            child.on_message = heard.append
            await asyncio.shield(child.exited)

    with capture_logs() as logs:
        keeping = asyncio.create_task(keep_a_loop())
        await until(lambda: len(logs) >= 2)
        broken.unlink()
        await until(lambda: heard)
        keeping.cancel()
    assert [record["seconds"] for record in logs[:2]] == [0.4, 0.8]
    assert zygote._backoffs[LOOP, True].pause == 0


def test_a_signal_at_any_moment_of_a_fork_is_harmless():
    done = subprocess.run([sys.executable, "-c", SIGNALLED_FORK], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("forked\n", "")
