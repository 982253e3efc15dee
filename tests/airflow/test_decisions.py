from hypothesis import given
from hypothesis import strategies as st

from triggerer.airflow.node.decisions import exit_due, is_past, surplus
from triggerer.airflow.records import Retries

loads = st.integers(0, 100_000)


def test_a_stalled_scheduler_holds_a_wake_past_the_delay():
    assert not is_past(107, scheduler=1, heartbeats={1: 106.9}, now=125)
    assert is_past(107, scheduler=1, heartbeats={1: 107}, now=107)


def test_an_unknown_scheduler_holds_a_wake_for_the_delay_alone():
    assert not is_past(107, scheduler=1, heartbeats={2: 200}, now=106)
    assert is_past(107, scheduler=1, heartbeats={}, now=107)


def test_only_a_lock_that_may_be_a_repeated_request_lengthens_the_hold():
    def due(locked, heard=100):
        return exit_due(created=100, heard=heard, locked=locked, hold=7, retries=Retries(first=6, seconds=120))

    assert due(100.1) == due(105.9) == due(100.9, heard=95) == 107
    # With Airflow's defaults the repeats come 6 to 7 s, then up to 9 s and 13 s apart.
    assert due(106) > 113 and due(112) > 121 and due(118) > 131
    assert due(100, heard=80) > 120
    assert due(200) == 227


@given(loads, st.lists(st.tuples(loads, loads), max_size=5))
def test_a_node_gives_up_no_more_than_its_peers_can_take_and_then_rests(own, peers):
    given_up = surplus(own, peers)
    assert 0 <= given_up <= sum(max(capacity - load, 0) for load, capacity in peers)
    assert (own - given_up) * (len(peers) + 1) >= own + sum(load for load, _ in peers) or not given_up


def test_two_nodes_end_up_even():
    assert surplus(200, [(0, 1000)]) == 100
    assert surplus(104, [(96, 1000)]) == 0
