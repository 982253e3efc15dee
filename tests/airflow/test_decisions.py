from hypothesis import given
from hypothesis import strategies as st

from triggerer.airflow.node.decisions import may_wake, surplus

loads = st.integers(0, 100_000)


def test_a_stalled_scheduler_holds_a_wake_past_the_delay():
    assert not may_wake(created=100, scheduler=1, heartbeats={1: 106.9}, hold=7, now=125)
    assert may_wake(created=100, scheduler=1, heartbeats={1: 107}, hold=7, now=107)


def test_an_unknown_scheduler_holds_a_wake_for_the_delay_alone():
    assert not may_wake(created=100, scheduler=1, heartbeats={2: 200}, hold=7, now=106)
    assert may_wake(created=100, scheduler=1, heartbeats={}, hold=7, now=107)


def test_a_task_that_no_worker_ran_is_not_held():
    assert may_wake(created=100, scheduler=None, heartbeats={1: 0}, hold=7, now=100)


@given(loads, st.lists(st.tuples(loads, loads), max_size=5))
def test_a_node_gives_up_no_more_than_its_peers_can_take_and_then_rests(own, peers):
    given_up = surplus(own, peers)
    assert 0 <= given_up <= sum(max(capacity - load, 0) for load, capacity in peers)
    assert (own - given_up) * (len(peers) + 1) >= own + sum(load for load, _ in peers) or not given_up


def test_two_nodes_end_up_even():
    assert surplus(200, [(0, 1000)]) == 100
    assert surplus(104, [(96, 1000)]) == 0
