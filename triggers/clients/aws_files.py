"""What botocore would read and set up for each client, done once. In reschedule mode each check has a new client."""

import copy
import functools
import gzip
import json
import os
from contextvars import ContextVar
from typing import Any

from aiobotocore.hooks import AioHierarchicalEmitter
from aiobotocore.httpsession import AIOHTTPSession
from aiobotocore.session import AioSession
from botocore.loaders import JSONFileLoader, Loader

from .tls import as_curl_verifies

#: While this holds a list, each request is added to it, with the session that sent it.
sent: ContextVar[list[tuple[Any, Any]] | None] = ContextVar("sent", default=None)


class _LeanFiles(JSONFileLoader):  # type: ignore[misc]
    """Plain dicts with no documentation take a third less memory than botocore's ordered ones."""

    def load_file(self, file_path: str) -> Any:
        for path, opener in ((f"{file_path}.json", open), (f"{file_path}.json.gz", gzip.open)):
            if os.path.isfile(path):
                with opener(path, "rb") as file:
                    return json.load(file, object_hook=_undocumented)
        return None


def _undocumented(entry: dict[str, Any]) -> dict[str, Any]:
    if isinstance(entry.get("documentation"), str):  # Else it is a member of that name.
        entry["documentation"] = ""
    return entry


_loader = Loader(file_loader=_LeanFiles())


def loader_with(service: str) -> Any:
    """A loader that has read a service's megabytes of JSON. Call it off the event loop."""
    for name in ("endpoints", "partitions"):
        _loader.load_data(name)
    for kind in ("service-2", "endpoint-rule-set-1"):
        _loader.load_service_model(service, kind)
    return _loader


@functools.cache
def _builtin_handlers() -> Any:
    hooks = AioHierarchicalEmitter()
    AioSession(event_hooks=hooks)
    return hooks


def new_session(profile: str | None) -> Any:
    return AioSession(event_hooks=copy.copy(_builtin_handlers()), include_builtin_handlers=False, profile=profile)


class HttpSession(AIOHTTPSession):  # type: ignore[misc]
    async def send(self, request: Any) -> Any:
        if (record := sent.get()) is not None:
            record.append((self, request))
        return await super().send(request)

    def _build_ssl_contexts(self, proxy_url: str | None) -> Any:
        """To read the authorities is half the work of a new client, and aiobotocore has no option for a context."""
        if self._cert_file or proxy_url:
            return _like_ours(super()._build_ssl_contexts(proxy_url))
        return _contexts(self._verify, os.stat(self._verify).st_mtime_ns if isinstance(self._verify, str) else 0)


@functools.lru_cache(maxsize=16)
def _contexts(verify: bool | str, changed: int) -> Any:
    return _like_ours(AIOHTTPSession(verify=verify)._build_ssl_contexts(None))


def _like_ours(contexts: Any) -> Any:
    return tuple(context and as_curl_verifies(context) for context in contexts)
