"""The port on which every node answers for its health and its metrics."""

import errno
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from triggerer.errors import UsageError
from triggerer.roles import metrics


async def listen_on(
    stack: AsyncExitStack, host: str, app: web.Application, port: int, flag: str, or_any: bool = False
) -> int:
    """Listen until the stack closes, and give the port. With `or_any`, a free one stands in for one that is taken."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        if not (or_any and error.errno == errno.EADDRINUSE):
            cause = str(error.strerror).rpartition(": ")[2]  # asyncio puts the address before it.
            raise UsageError(f"cannot listen on {host}:{port}: {cause}; choose another --host or {flag}") from None
        await web.TCPSite(runner, host, 0).start()
    return int(runner.addresses[0][1])


def add_health(
    app: web.Application, unready: Callable[[], str | None], more_metrics: Callable[[], Awaitable[bytes]] | None = None
) -> web.Application:
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        return web.Response(status=503, text=f"{reason}\n") if (reason := unready()) else web.Response(text="ok\n")

    async def scrape(request: web.Request) -> web.Response:
        more = await more_metrics() if more_metrics else b""
        return web.Response(
            body=generate_latest(metrics.registry) + more, headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return app
