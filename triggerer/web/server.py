"""A node's ports: health and metrics on every node, and with the web role the API and the pages."""

import errno
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from triggerer.errors import UsageError
from triggerer.roles import metrics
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

        async def listen(app: web.Application, port: int, flag: str, or_any: bool = False) -> int:
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            try:
                await web.TCPSite(runner, settings.host, port).start()
            except OSError as error:
                if not (or_any and error.errno == errno.EADDRINUSE):
                    cause = str(error.strerror).rpartition(": ")[2]  # asyncio puts the address before it.
                    raise UsageError(
                        f"cannot listen on {settings.host}:{port}: {cause}; choose another --host or {flag}"
                    ) from None
                await web.TCPSite(runner, settings.host, 0).start()
            return int(runner.addresses[0][1])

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

    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        return web.Response(status=503, text=f"{node.unready}\n") if node.unready else web.Response(text="ok\n")

    async def scrape(request: web.Request) -> web.Response:
        await gauges.refresh()
        body = generate_latest(metrics.registry) + generate_latest(gauges)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return app
