"""Reads the database's URL, and says what to do when it leads nowhere."""

import os
import re
import ssl
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import asyncpg

from triggerer.connections import libpq
from triggerer.connections.connection import is_local
from triggerer.errors import UsageError

_CONNECT_SECONDS = 10


class Address:
    """Unlike in libpq, a server on another machine is verified unless the URL says not. Raises ValueError."""

    def __init__(self, url: str, authority: str = "") -> None:
        parts = urlsplit(re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url, flags=re.IGNORECASE))
        options = dict(parse_qsl(parts.query, keep_blank_values=True, strict_parsing=bool(parts.query)))
        login, at, listed = parts.netloc.rpartition("@")
        if "@" in login:
            raise ValueError("an @ in the password")
        given, ports = options.pop("host", None), options.pop("port", "").split(",")
        hosts = (unquote(listed) or given or os.environ.get("PGHOST", "")).split(",")
        remote = not all(is_local(re.sub(r":\d*$", "", host)) for host in hosts)
        options |= _tls_options(options, remote, authority)
        if len(hosts) > 1 and not os.environ.get("PGTARGETSESSIONATTRS"):
            options.setdefault("target_session_attrs", "read-write")  # A standby is of no use.
        self._seconds = libpq.connect_seconds(options, _CONNECT_SECONDS)
        kept = {name: value for name, value in options.items() if name not in libpq.CLIENT_OPTIONS}
        self.urls = []
        for host, port in zip(hosts, ports * len(hosts) if len(ports) == 1 else ports, strict=True):
            query = {"host": host, "port": "" if re.search(r":\d+$", host) else port} | kept
            query = {name: value for name, value in query.items() if value}
            self.urls.append(f"{parts.scheme}://{login}{at}{parts.path}?{urlencode(query, quote_via=quote)}")

    async def connect(self, **arguments: Any) -> asyncpg.Connection:
        hosts = [{"dsn": url} for url in self.urls]
        connection, place = await libpq.connect_to_first(hosts, timeout=self._seconds, **arguments)
        self.urls.sort(key=hosts[place]["dsn"].__ne__)  # So that a silent host costs its time once.
        return connection


def _tls_options(options: dict[str, str], remote: bool, authority: str) -> dict[str, str]:
    added = {}
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE", "")
    unproved = remote and libpq.needs_proof_of_server(options) and not mode.startswith("verify")
    if unproved or (not mode and (authority or remote)):
        mode = added["sslmode"] = "verify-full"
    named = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if authority or named == "system" or not (named or os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))):
        if authority and not os.path.isfile(authority):
            raise UsageError(f"TRIGGERER_DATABASE_CA must be a file in PEM form; there is none at {authority}")
        if authority or mode.startswith("verify"):
            added["sslrootcert"] = authority or ssl.get_default_verify_paths().cafile or ""
    return added


def tls_advice(error: BaseException) -> str | None:
    """The fix for a failure of TLS, which waiting does not mend."""
    if isinstance(error, ssl.SSLCertVerificationError) or "root certificate" in str(error):
        return "set TRIGGERER_DATABASE_CA to the file of the authority that signed the server's certificate"
    if "rejected SSL upgrade" in str(error):
        return "turn TLS on there, or add ?sslmode=disable to the URL to send the password and the data in the clear"
    return None
