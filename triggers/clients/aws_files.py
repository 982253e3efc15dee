"""The parts of botocore that all clients have in common: its data files, and how a request is sent.

A client ends with its event loop, so in poke mode each sensor makes one. What is dear in that is done once a process.
"""

import contextlib
import copy
import ctypes
import functools
import gzip
import json
import os
from contextvars import ContextVar
from typing import Any, Self

from aiobotocore.config import AioConfig
from aiobotocore.hooks import AioHierarchicalEmitter
from aiobotocore.httpsession import AIOHTTPSession
from aiobotocore.session import AioSession
from botocore.loaders import JSONFileLoader, Loader
from yarl import URL

from .proxies import proxy_for
from .tls import as_curl_verifies

#: While this holds a list, each request is added to it, with the session that sent it.
sent: ContextVar[list[tuple[Any, Any]] | None] = ContextVar("sent", default=None)


class _LeanFiles(JSONFileLoader):  # type: ignore[misc]
    """Plain dicts with no documentation and no string twice take half the memory of botocore's ordered ones."""

    def load_file(self, file_path: str) -> Any:
        strings: dict[str, str] = {}

        def lean(entry: dict[str, Any]) -> dict[str, Any]:
            for name, value in entry.items():
                if isinstance(value, str):
                    entry[name] = "" if name == "documentation" else strings.setdefault(value, value)
            return entry

        for path, opener in ((f"{file_path}.json", open), (f"{file_path}.json.gz", gzip.open)):
            if os.path.isfile(path):
                with opener(path, "rb") as file:
                    return json.load(file, object_hook=lean)
        return None


_loader = Loader(file_loader=_LeanFiles())  # One for all, or each connection's client would hold its own data.
_contexts: dict[str, Any] = {}


@functools.cache
def loader_with(service: str) -> Any:
    """A loader that has read a service's megabytes of JSON. Call it off the event loop."""
    for name in ("endpoints", "partitions"):
        _loader.load_data(name)
    for kind in ("service-2", "endpoint-rule-set-1"):
        _loader.load_service_model(service, kind)
    with contextlib.suppress(AttributeError):  # glibc would keep the 2 MiB that held the text.
        ctypes.CDLL(None).malloc_trim(0)
    return _loader


@functools.cache
def _builtin_handlers() -> Any:
    AioSession(event_hooks=(hooks := AioHierarchicalEmitter()))
    return hooks


def new_session(profile: str | None) -> Any:
    session = AioSession(event_hooks=copy.copy(_builtin_handlers()), include_builtin_handlers=False, profile=profile)
    session.set_default_client_config(
        AioConfig(http_session_cls=ByEnvironment)
    )  # Also for botocore's own calls to STS.
    return session


class HttpSession(AIOHTTPSession):  # type: ignore[misc]
    async def send(self, request: Any) -> Any:
        if (record := sent.get()) is not None:
            record.append((self, request))
        return await super().send(request)

    def _build_ssl_contexts(self, proxy_url: str | None) -> Any:
        """aiobotocore has no option for a context, and to read the authorities is half the work of a new client."""
        files = [each for each in (self._verify, self._cert_file, self._key_file) if isinstance(each, str)]
        key = repr((self._verify, proxy_url, self._proxy_config.settings, [(f, os.stat(f).st_mtime_ns) for f in files]))
        if key not in _contexts:
            _contexts[key] = [each and as_curl_verifies(each) for each in super()._build_ssl_contexts(proxy_url)]
        return _contexts[key]


class ByEnvironment:
    """An `HttpSession` that chooses each request's proxy as for HTTP. botocore knows no ALL_PROXY or address ranges."""

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._sessions: dict[str | None, HttpSession] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for session in list(self._sessions.values()):
            await session.close()

    async def send(self, request: Any) -> Any:
        if (proxy := await proxy_for(URL(request.url, encoded=True))) not in self._sessions:
            proxies = {"http": proxy, "https": proxy} if proxy else {}
            self._sessions[proxy] = await HttpSession(**self._options | {"proxies": proxies}).__aenter__()
        return await self._sessions[proxy].send(request)
