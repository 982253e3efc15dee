"""Stored values come back equal and of the same type, and anything else is refused by name."""

import collections
import enum
import json
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from triggerer import UsageError, values

ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=-3, minutes=-30)), ZoneInfo("Europe/Berlin")])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters()),
    st.sampled_from(["$t", "v", "tuple", "\0", "\udc80"]),
    st.binary(),
    st.datetimes(timezones=ZONES),
    st.times(timezones=ZONES),
    st.dates(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
)
STORABLE = st.recursive(
    SCALARS,
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.sets(SCALARS | st.tuples(SCALARS)),
        st.dictionaries(SCALARS | st.tuples(SCALARS), inner),
    ),
    max_leaves=8,
)


def exactly(value):
    """A form that also tells apart what `==` does not: 1 and True, a zone and its offset, 0.0 and -0.0."""
    if isinstance(value, dict):
        return dict, [exactly(pair) for pair in value.items()]
    if isinstance(value, list | tuple | set):
        parts = [exactly(item) for item in value]
        return type(value), sorted(parts, key=repr) if isinstance(value, set) else parts
    return repr(value)


@settings(max_examples=200)
@given(STORABLE)
@example({"$t": "tuple", "v": [1]})
@example(datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")))
def test_values_round_trip(value):
    text = values.encode(value, "it")
    assert text.isascii() and "\0" not in text
    assert exactly(values.decode(text)) == exactly(value)
    json.dumps(values.as_json(value), allow_nan=False)


@given(STORABLE)
def test_its_text_is_what_json_would_write(value):
    """A watcher is known by a digest of that text."""
    assert (text := values.encode(value, "it")) == json.dumps(json.loads(text), separators=(",", ":"))


def test_equal_sets_give_equal_text():
    assert list({0, 8}) != list({8, 0})
    assert values.encode({0, 8}, "it") == values.encode({8, 0}, "it")


def holding_itself():
    loop = []
    loop += [loop, loop]
    return loop


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"rows": [1, object()]}, r"it\['rows'\]\[1\] is of type object, which cannot be stored"),
        (lambda: enum.IntEnum("Colour", "red").red, "is of type Colour"),
        (lambda: collections.Counter("a"), "is of type Counter"),
        (lambda: collections.namedtuple("Row", "a")(1), "is of type Row"),
        (holding_itself, "or contains itself"),
        (lambda: 10**5000, "too many digits"),
        (lambda: "x" * values.MAX_BYTES, "over the limit of 4,194,304; store it elsewhere"),
    ],
)
def test_what_cannot_be_stored_is_named(make, message):
    with pytest.raises(UsageError, match=message):
        values.encode(make(), "it")
