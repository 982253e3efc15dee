"""The parts of botocore that all clients have in common: its data files, and how a request is sent."""

from contextvars import ContextVar
from typing import Any

from aiobotocore.httpsession import AIOHTTPSession
from botocore.loaders import Loader

from .tls import as_curl_verifies

#: While this holds a list, each request is added to it, with the session that sent it.
sent: ContextVar[list[tuple[Any, Any]] | None] = ContextVar("sent", default=None)

_loader = Loader()  # One for all, or each connection's client would hold its own 15 MiB.


def loader_with(service: str) -> Any:
    """A loader that has read a service's megabytes of JSON. Call it off the event loop."""
    for name in ("endpoints", "partitions"):
        _loader.load_data(name)
    for kind in ("service-2", "endpoint-rule-set-1"):
        _loader.load_service_model(service, kind)
    return _loader


class HttpSession(AIOHTTPSession):  # type: ignore[misc]
    async def send(self, request: Any) -> Any:
        if (record := sent.get()) is not None:
            record.append((self, request))
        return await super().send(request)

    def _build_ssl_contexts(self, proxy_url: str | None) -> Any:
        """aiobotocore has no option for a context."""
        return tuple(context and as_curl_verifies(context) for context in super()._build_ssl_contexts(proxy_url))
