"""The aiohttp session that all the waits on one connection share, and what its errors mean."""

from __future__ import annotations

import functools
import os
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

from triggerer import PassingFault, UsageError, shared_client
from triggerer.sdk import SECRET_NAME

from .extras import read_switch
from .proxies import proxy_refusal
from .tls import TLS_EXTRAS, tls_context, untrusted

if TYPE_CHECKING:
    import aiohttp

#: For the `drivers` of a trigger that uses this module.
HTTP_DRIVERS: dict[str, str | None] = {"aiohttp": None}
MAX_SOCKETS = 64
MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_RETRY_AFTER = 24 * 3600.0

#: TCP keep-alive: idle seconds before the first probe, the number of probes, and seconds between them. None is off.
KeepAlive = tuple[int, int, int] | None
KEEP_ALIVE = (120, 20, 30)

_IDLE_SOCKET_SECONDS = 75.0  # Longer than the default `poke_interval`, so that a round needs no new handshakes.
_CONNECT_SECONDS = 20.0
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

_usual_tls: dict[str | None, ssl.SSLContext] = {}


def http_session(
    conn_id: str, extra: Mapping[str, Any], keep_alive: KeepAlive = KEEP_ALIVE
) -> AbstractAsyncContextManager[aiohttp.ClientSession]:
    """The shared session for a connection, with the TLS settings in `extra`. It keeps no cookies and no credentials."""
    key = ("http", conn_id, keep_alive, *[str(extra.get(name)) for name in (*TLS_EXTRAS, "trust_env")])
    return shared_client(key, lambda: _open(extra, keep_alive))


async def _tls(extra: Mapping[str, Any]) -> ssl.SSLContext:
    """Each poking sensor opens a session of its own, and to read the system's authorities takes 30 ms."""
    trusts = read_switch(extra.get("trust_env")) is not False
    variable = next((name for name in _CA_VARIABLES if trusts and os.environ.get(name)), "")
    if any(extra.get(name) is not None for name in TLS_EXTRAS):
        return await tls_context(extra, variable)
    if (path := os.environ.get(variable)) not in _usual_tls:
        _usual_tls[path] = await tls_context({}, variable)
    return _usual_tls[path]


def _new_socket(keep_alive: KeepAlive, address: Any) -> socket.socket:
    made = socket.socket(*address[:3])
    if keep_alive:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in zip(("TCP_KEEPIDLE", "TCP_KEEPCNT", "TCP_KEEPINTVL"), keep_alive, strict=True):
            if hasattr(socket, name):
                made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


@asynccontextmanager
async def _open(extra: Mapping[str, Any], keep_alive: KeepAlive) -> AsyncIterator[aiohttp.ClientSession]:
    import aiohttp

    connector = aiohttp.TCPConnector(
        limit=MAX_SOCKETS,
        keepalive_timeout=_IDLE_SOCKET_SECONDS,
        ssl=await _tls(extra),
        socket_factory=functools.partial(_new_socket, keep_alive),
    )
    # The check's own time limit bounds a request. One wait's cookies would change another's answer.
    timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()) as made:
        yield made


@contextmanager
def http_errors(where: str) -> Iterator[None]:
    """Turn a request's failure into a `PassingFault`, or into an error if waiting cannot mend it."""
    import aiohttp

    try:
        yield
    except aiohttp.ClientConnectorCertificateError as error:
        raise untrusted(where, error.certificate_error) from None
    except aiohttp.ClientSSLError as error:
        raise untrusted(where, error.os_error) from None
    except aiohttp.ClientHttpProxyError as error:
        raise proxy_refusal(where, error.status) from None
    except aiohttp.ClientProxyConnectionError as error:
        raise PassingFault(f"no answer from the proxy on the way to {where}: {error}") from None
    except aiohttp.InvalidURL as error:
        advice = error.description or "check its host and port"
        raise UsageError(f"{where}, or its proxy, is no valid URL: {advice}") from None
    except aiohttp.ClientResponseError as error:  # Its own text has the whole URL, where a query may hold a token.
        raise PassingFault(f"no valid answer from {where}: {error.message:.200}") from None
    except TimeoutError:
        raise PassingFault(f"no answer in time from {where}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise PassingFault(f"no answer from {where}: {str(error) or type(error).__name__}") from None


async def read_body(response: aiohttp.ClientResponse, where: str) -> bytes:
    """The whole body, uncompressed, or an error as soon as it passes the limit."""
    if response.status == 407:  # Only a proxy says this, so it tells nothing of what is waited for.
        raise proxy_refusal(where, response.status)
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise UsageError(
                f"the answer of {where} is over the limit of {MAX_BODY_BYTES >> 20} MiB; ask for less, or use HEAD"
            )
    return bytes(body)


def has_secret_header(headers: Mapping[str, Any]) -> bool:
    """Wider than masking, which must leave an extra such as `auth_type` readable."""
    return any(SECRET_NAME.search(name) or re.search("auth|key", name, re.I) for name in map(str, headers))


def retry_after(header: str | None, date: str | None = None) -> float | None:
    """The seconds that a `Retry-After` header asks for. A moment is read against the answer's own `Date`."""
    if (text := (header or "").strip()).isascii() and text.replace(".", "", 1).isdigit():
        return min(float(text), MAX_RETRY_AFTER)
    if (then := _http_date(text)) is None:
        return None
    return min(max(then - (_http_date(date or "") or time.time()), 0), MAX_RETRY_AFTER)


def _http_date(text: str) -> float | None:
    import email.utils

    try:
        parts = email.utils.parsedate_tz(text)
        return email.utils.mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
