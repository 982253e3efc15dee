"""A loop's sleep ends when it is set or its own time is up, whatever earlier sleeps asked for."""

import asyncio

from triggerer.roles.wakeup import Wakeup


async def woken_early(wakeup, seconds):
    asyncio.get_running_loop().call_soon(wakeup.set)
    await wakeup.wait(seconds)


async def test_an_earlier_sleep_neither_shortens_nor_lengthens_the_next():
    wakeup, clock = Wakeup(), asyncio.get_running_loop().time
    for earlier in (0.01, 3600):
        await woken_early(wakeup, earlier)
        began = clock()
        await asyncio.wait_for(wakeup.wait(0.1), 30)
        assert clock() - began >= 0.099


async def test_a_time_that_ends_between_two_sleeps_wakes_neither_but_a_set_does():
    await woken_early(wakeup := Wakeup(), 0.01)
    await asyncio.sleep(0.03)
    sleep = asyncio.create_task(wakeup.wait(3600))
    assert not (await asyncio.wait([sleep], timeout=0.03))[0]
    wakeup.set()
    await sleep
    wakeup.set()
    await asyncio.wait_for(wakeup.wait(3600), 30)
