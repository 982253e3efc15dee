"""Tiny steps pass through one process in trains. One that is odd after all must touch none of the others."""

import socket
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from tests.rig import until
from triggerer.runtime.messages import Done
from triggerer.runtime.step_batches import MOST_STEPS, BatchChannel, go_on

MIXED = """
def step(n):
    os.write(RAN, b"%d\\n" % n)
    odd = n > 500 and n % 97 == 0 and n // 97 % 5
    if odd == 1:
        print(f"said by {n}")
    elif odd == 2:
        os._exit(3)
    elif odd == 3:
        while not flag("go"):
            time.sleep(0.05)
    elif odd == 4:
        return "x" * 500_000
    return n

RAN = os.open(os.environ["MARKS"] + ".ran", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

class Tiny(BaseOperator):
    def execute(self, context):
        return step(int(self.task_id))

with DAG("mixed"):
    for n in range(3000):
        Tiny(task_id=str(n))
"""


async def test_steps_that_print_crash_hang_or_return_much_touch_no_tiny_one_beside_them(service):
    prints, crashes, hangs, large = ([n for n in range(582, 3000, 97) if n // 97 % 5 == odd] for odd in (1, 2, 3, 4))
    service.write(MIXED)
    await service.serve()
    run = await service.client.start("mixed")
    await service.reach("success", 3000 - len(crashes) - len(hangs))
    await service.reach("failed", len(crashes))
    running = await service.sql("select name::int from task where state = 'running' order by id")
    assert [name for (name,) in running] == hangs
    service.raise_flag("go")
    results = {int(task.task_id): task.result for task in (await service.client.wait(run)).tasks}
    assert results == {n: None if n in crashes else "x" * 500_000 if n in large else n for n in range(3000)}
    assert Counter((service.folder / "marks.ran").read_text().split()) == Counter(map(str, range(3000)))
    logs = await until(lambda: service.sql("select name::int, head from attempt join task t on t.id = task"))
    assert dict(map(tuple, logs)) == {n: f"said by {n}\n" for n in prints}


@given(st.lists(st.tuples(st.integers(1, MOST_STEPS - 1), st.integers(0, MOST_STEPS)), max_size=4))
def test_a_train_that_is_stopped_anywhere_gives_the_answers_before_the_step_under_way(trains):
    track, (output, printer) = BatchChannel(), socket.socketpair()
    with output, printer:
        for allowed, done in trains:
            track.allow(allowed)
            passed = [Done(seconds=n) for n in range(min(done, allowed))]
            assert all(go_on(track.theirs, output.fileno(), answer) for answer in passed)
            assert track.stop(allowed) == passed
            assert not go_on(track.theirs, output.fileno(), Done())
        track.allow(1)
        printer.send(b"a line")
        assert not go_on(track.theirs, output.fileno(), Done())
        assert track.stop(1) == []
    track.close()
