import itertools
import re
import unicodedata
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triggerer.client.tasks import timeline_of
from triggerer.web.drawing import BOX_HEIGHT, BOX_WIDTH, lay_out, timeline
from triggerer.wording import duration, printable


@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9))))
def test_boxes_never_overlap_and_links_go_right_and_around_them(pairs):
    tasks = [SimpleNamespace(task_id=str(n), upstream=[str(a) for a, b in pairs if b == n < a]) for n in range(10)]
    graph = lay_out(tasks)
    at = {task.task_id: (x, y) for task, x, y in graph.boxes}
    for (x, y), (other_x, other_y) in itertools.combinations(at.values(), 2):
        assert abs(x - other_x) > BOX_WIDTH or abs(y - other_y) > BOX_HEIGHT
    assert all(0 <= x <= graph.width - BOX_WIDTH and 0 <= y <= graph.height - BOX_HEIGHT for x, y in at.values())
    assert all(at[source][0] < at[task.task_id][0] for task in tasks for source in task.upstream)
    assert len(graph.edges) == sum(len(task.upstream) for task in tasks)
    for path in graph.edges:
        for x, y in re.findall(r"(\d+) (\d+)H", path)[1:]:
            assert not any(left == int(x) and top <= int(y) <= top + BOX_HEIGHT for left, top in at.values())


def test_a_timeline_tells_running_from_deferred_time():
    steps = [("pending", 0), ("running", 50), ("deferred", 60), ("running", 140)]
    spans = timeline_of([state for state, _ in steps], [datetime.fromtimestamp(at, UTC) for _, at in steps])
    task = SimpleNamespace(task_id="t", timeline=spans)
    drawn = timeline([task], datetime.fromtimestamp(150, UTC))
    bars = [(bar.state, bar.left, bar.width) for bar in drawn.bars["t"]]
    assert (drawn.seconds, bars) == (100, [("running", 0, 10), ("deferred", 10, 80), ("running", 90, 10)])


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters(categories=["Cs"])))
def test_printable_text_has_no_control_character_and_can_be_encoded(text):
    shown = printable(text)
    assert all(unicodedata.category(letter) not in ("Cc", "Cs") or letter in "\n\t" for letter in shown)
    assert printable(shown) == shown


@pytest.mark.parametrize(
    ("seconds", "text"), [(-1, "0ms"), (0.25, "250ms"), (59.9, "59s"), (3600, "1h"), (3601, "1h"), (90_061, "1d 1h")]
)
def test_a_duration_has_its_two_largest_units(seconds, text):
    assert duration(seconds) == text
