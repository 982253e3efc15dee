"""Connections to outside systems. They come from the environment, and are never stored."""

from __future__ import annotations

import functools
import ipaddress
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from triggerer.errors import UsageError, nearest

PREFIXES = ("TRIGGERER_CONN_", "AIRFLOW_CONN_")
LOCAL_NAMES = ("", "localhost")
_JSON_KEYS = ("conn_type", "host", "login", "password", "port", "schema", "extra", "description")
_URI = re.compile(r"(?P<kind>[a-z][\w+.-]*):(?://(?P<protocol>[a-z][a-z\d+.-]*://)?(?P<rest>.*))?", re.I | re.S | re.A)


@dataclass(frozen=True)
class Connection:
    """Where an outside system is, and how to sign in to it. Get one with `Connection.get(conn_id)`."""

    conn_id: str
    conn_type: str | None = None
    host: str | None = None
    port: int | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)
    description: str | None = None

    @property
    def extra_dejson(self) -> dict[str, Any]:
        """Airflow's name for `extra` as a dict."""
        return self.extra

    @property
    def requests_per_second(self) -> float:
        """The extra of that name, which limits each process's requests; infinite if it is not set."""
        if (rate := self.extra.get("requests_per_second")) in (None, ""):
            return math.inf
        with suppress(ValueError):
            if (number := float(str(rate))) > 0:
                return number
        raise UsageError(
            f"requests_per_second of the connection {self.conn_id!r} must be a number above 0; got {rate!r}"
        )

    @classmethod
    def get(cls, conn_id: str) -> Connection:
        """The connection in `TRIGGERER_CONN_<ID>`, else `AIRFLOW_CONN_<ID>`, given as a URI or as JSON."""
        if connection := cls.find(conn_id):
            return connection
        raise UsageError(
            f"there is no connection {conn_id!r}; set {_variables(conn_id)[0]} to a URI or to JSON, "
            "on every worker and triggerer" + nearest(conn_id.lower(), connection_ids())
        )

    @classmethod
    def find(cls, conn_id: str) -> Connection | None:
        """Like `get`, but None when the connection is not set."""
        for variable in _variables(conn_id):
            if connection := _read(conn_id, variable):
                return connection
        return None


@functools.lru_cache(maxsize=1024)
def _variables(conn_id: str) -> list[str]:
    # A shell cannot set a name with "-" or "." in it.
    names = dict.fromkeys([re.sub(r"\W", "_", conn_id.upper()), conn_id.upper()])
    return [prefix + name for prefix in PREFIXES for name in names]


def is_local(host: str | None) -> bool:
    """Whether a host is loopback or a unix socket. No other name is looked up, since its answer may change."""
    host = (host or "").strip()
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() in LOCAL_NAMES or (host.startswith("/") and "," not in host)


def connection_ids() -> list[str]:
    """The ids of the connections in this process's environment."""
    ids = {name.removeprefix(prefix).lower() for name in os.environ for prefix in PREFIXES if name.startswith(prefix)}
    return sorted(ids)


def _read(conn_id: str, variable: str) -> Connection | None:
    text = os.environ.get(variable, "").strip().removeprefix("\ufeff").lstrip()
    return _parse(conn_id, variable, text) if text else None


def all_connections() -> Iterator[Connection]:
    """Every connection that can be read from the environment, also one that another of its id hides."""
    for variable in list(os.environ):
        with suppress(UsageError):
            if variable.startswith(PREFIXES) and (found := _read(variable.partition("_CONN_")[2].lower(), variable)):
                yield found


@functools.lru_cache(maxsize=1024)
def _parse(conn_id: str, variable: str, text: str) -> Connection:
    # The messages never quote the text or a library's complaint about it: either may hold the password.
    is_json = text.startswith("{")
    try:
        fields = _from_json(variable, text) if is_json else _from_uri(text)
        extra = fields.pop("extra", None) or {}
        fields["extra"] = {**(json.loads(extra) if isinstance(extra, str) else extra)}
        fields["port"] = int(str(fields["port"])) if fields.get("port") else None
        if not 0 <= (fields["port"] or 0) <= 65_535:
            raise ValueError
        if kind := fields.get("conn_type"):
            fields["conn_type"] = "postgres" if kind == "postgresql" else kind.replace("-", "_")
    except (ValueError, TypeError, RecursionError):
        expected = (
            "a JSON object whose port is from 0 to 65535, whose extra is an object, and whose other values are text"
            if is_json
            else "a URI such as type://login:password@host:port/schema?key=value, with any of /?#@ in the password, "
            "any @ in the path, and any :// in a value, percent-encoded"
        )
        raise UsageError(f"{variable} cannot be read; it must be {expected}") from None
    return Connection(conn_id, **fields)


def _from_json(variable: str, text: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(text)
    fields.pop("conn_id", None)
    for key, value in fields.items():
        if key not in _JSON_KEYS:
            raise UsageError(f"{variable} has an unknown key {key!r}{nearest(key, _JSON_KEYS)}")
        if key not in ("port", "extra") and value is not None:
            if type(value) not in (str, int):  # A password of digits, or Redis's database, often comes unquoted.
                raise ValueError
            fields[key] = str(value)
    return fields


def _from_uri(text: str) -> dict[str, Any]:
    match = _URI.fullmatch(text)
    # Credentials before a protocol would be read as the host, and shown.
    if not match or text.count("://") > 2 or "://" in (rest := match["rest"] or "").partition("?")[0]:
        raise ValueError
    parts = urlsplit(f"//{rest}")
    names = "".join(pair.partition("=")[0] for pair in parts.query.split("&"))
    if ":" in re.sub(r"\[.*\]", "", parts.netloc) and "@" in parts.path + names + parts.fragment:
        raise ValueError  # A password such as 12/ab would make the login a host, and be sent to it.
    host = unquote(parts.hostname or "")
    if "/" in host:  # A path, whose letter case `hostname` would lose.
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return {
        "conn_type": match["kind"].lower(),
        "host": (match["protocol"] or "").lower() + host if host else None,
        "port": parts.port,
        "schema": unquote(parts.path[1:]) or None,
        "login": unquote(parts.username) if parts.username else None,
        "password": unquote(parts.password) if parts.password else None,
        "extra": query.get("__extra__", query),
    }
