"""Generated values of AIRFLOW_CONN_*."""

import json
from urllib.parse import quote, urlencode

from hypothesis import strategies as st

WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
HOSTS = st.sampled_from(["db", "db.example.test", "10.0.0.7", "/var/Run/pg", "a,b"])
FIELDS = st.fixed_dictionaries(
    {
        "conn_type": st.sampled_from(["postgres", "http", "aws", "google_cloud_platform", "mysql+asyncmy"]),
        "host": st.none() | HOSTS | st.just("https://api.example.test"),
        "port": st.none() | st.integers(1, 65535),
        "schema": st.none() | WORDS,
        "login": st.none() | WORDS,
        "password": st.none() | WORDS,
        "extra": st.dictionaries(
            WORDS, st.just("") | WORDS | st.integers() | st.dictionaries(WORDS, WORDS), max_size=3
        ),
    }
)


def as_uri(fields):
    protocol, mark, host = (fields["host"] or "").rpartition("://")
    login, password, schema = (quote(fields[name] or "", safe="") for name in ("login", "password", "schema"))
    extra = fields["extra"]
    flat = all(isinstance(value, str) for value in extra.values())
    port = f":{fields['port']}" if fields["port"] else ""
    return (
        f"{fields['conn_type'].replace('_', '-')}://{protocol}{mark}{login}:{password}@{quote(host, safe='')}{port}"
        f"/{schema}?{urlencode(extra if flat else {'__extra__': json.dumps(extra)})}"
    )


# Pieces joined at random: what people type, right and wrong.
_PIECES = [
    "a",
    "Bc",
    "7",
    "80",
    ":",
    "@",
    "/",
    "?",
    "=",
    "&",
    "#",
    "%2F",
    "%40",
    "%",
    "+",
    " ",
    "[::1]",
    "https://",
    "é",
]
_TYPES = ["http", "https", "postgresql", "Postgres", "HTTP", "my-type", "my_type", "a.b", "s3"]
TYPED_URIS = st.builds(
    lambda kind, pieces: f"{kind}://{''.join(pieces)}",
    st.sampled_from(_TYPES),
    st.lists(st.sampled_from([*_PIECES, "http://", "?__extra__=", "%7B%7D", "{}"]), max_size=9),
)
TYPED_JSON = st.fixed_dictionaries(
    {},
    optional={
        "conn_type": st.sampled_from([*_TYPES, "", None]),
        **dict.fromkeys(("host", "login", "password", "schema"), st.sampled_from([*_PIECES, "", None])),
        "port": st.sampled_from([None, "", 0, 80, "80", " 80 ", "x"]),
        "extra": st.sampled_from([None, "", {}, {"a": {"b": 1}}, '{"a": 1}']),
        "description": WORDS,
    },
).map(json.dumps)
