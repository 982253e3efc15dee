"""JSON from a flag, a request or a form is read whole, or refused."""

import pytest

from triggerer import UsageError
from triggerer.client.json_input import read_json


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": NaN}', "holds NaN"),
        ("[-Infinity]", "holds -Infinity"),
        ("1e999", "holds 1e999"),
        ('{"a": {"day": 1, "b": 2, "day": 3}}', "the key 'day' twice"),
    ],
)
def test_what_would_not_arrive_as_it_was_written_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        read_json(text, "the conf")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_any_unicode_encoding_is_read(encoding):
    assert read_json('{"é": [0.5, {"é": 1}]}\r\n'.encode(encoding), "it") == {"é": [0.5, {"é": 1}]}
