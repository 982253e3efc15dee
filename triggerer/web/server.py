"""A node's ports: health and metrics on every node, and with the web role the API and the pages."""

import functools
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from prometheus_client import generate_latest

from triggerer.roles.health import add_health, listen_on
from triggerer.roles.node import Node
from triggerer.web.access import Access
from triggerer.web.gauges import ServiceGauges


class Listening(NamedTuple):
    port: int
    sign_in_link: str | None = None


@asynccontextmanager
async def serving(node: Node, any_port: bool) -> AsyncIterator[Listening]:
    """Listen while the block runs. With `any_port`, a free one stands in for a port that is taken."""
    settings = node.settings
    async with AsyncExitStack() as stack:
        listen = functools.partial(listen_on, stack, settings.host)
        if "web" not in node.roles:
            yield Listening(await listen(_with_health(web.Application(), node), settings.port, "--port", any_port))
            return
        from triggerer.web.site import make_site  # Other nodes start sooner without it.

        site = make_site(node, access := Access(settings))
        own = web.Application() if settings.web_port else site
        port = await listen(_with_health(own, node), settings.port, "--port", any_port)
        web_port = await listen(site, settings.web_port, "--web-port") if settings.web_port else port
        yield Listening(port, access.sign_in_link(settings.host, web_port))


def _with_health(app: web.Application, node: Node) -> web.Application:
    gauges = ServiceGauges(node.lease.database, node.roles)

    async def more_metrics() -> bytes:
        await gauges.refresh()
        return generate_latest(gauges)

    return add_health(app, lambda: node.unready, more_metrics)
