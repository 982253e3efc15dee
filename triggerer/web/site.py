"""What the web role serves: the API, the pages and their forms, each behind its guard."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from triggerer.authoring.parameters import identifier
from triggerer.client import NotFound
from triggerer.client.actor import acting
from triggerer.connections.masking import mask
from triggerer.errors import UsageError
from triggerer.roles.node import Node
from triggerer.store.database import Unavailable
from triggerer.web.access import ENDED, Access, Refused, Right, is_anonymous, session_of
from triggerer.web.api import ENDPOINTS
from triggerer.web.endpoint import Endpoint
from triggerer.web.forms import FORMS, Done, read_form
from triggerer.web.node_client import NodeClient
from triggerer.web.pages import PAGES, Values
from triggerer.web.rendering import compile_templates, render

_MAX_BODY_BYTES = 1024 * 1024
_PAGE_SECONDS = 10
_USER_HEADER = "Triggerer-User"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_NO_RIGHTS = Right(0)


def make_site(node: Node, access: Access) -> web.Application:
    client = NodeClient(node)

    async def admit(request: web.Request, needed: Right) -> Right:
        rights = access.check(request, needed)
        request["rights"] = rights  # For the page that says that the database is away.
        if (session := session_of(request)) and await client.has_ended(session):
            raise Refused(401, ENDED)
        if needed is Right.CHANGE:
            acting.set(_actor(request))
        return rights

    async def call(endpoint: Endpoint, request: web.Request) -> web.Response:
        await admit(request, endpoint.right)
        return _json(await endpoint.function(client, **await endpoint.arguments(request)))

    async def show(gather: Callable[..., Awaitable[Values]], request: web.Request) -> web.Response:
        if is_anonymous(request):  # As every visit is. The script then asks again with its session, or for a token.
            return await render(request, "sign-in", _NO_RIGHTS)
        async with asyncio.timeout(_PAGE_SECONDS):
            rights = await admit(request, Right.READ)
            values = await gather(client, request)
        return await render(request, gather.__name__, rights, **values)

    async def submit(act: Callable[..., Awaitable[Done]], request: web.Request) -> web.Response:
        await admit(request, Right.CHANGE)
        return _json(await act(client, request, await read_form(request)))

    async def sign_in(request: web.Request) -> web.Response:
        return _json({"session": access.open_session((await read_form(request)).get("token", ""))})

    async def sign_out(request: web.Request) -> web.Response:
        access.check(request, Right.READ)
        if session := session_of(request):
            await client.end_session(session)
        return _json(Done())

    app = web.Application(client_max_size=_MAX_BODY_BYTES, middlewares=[_guard])
    app.add_routes(
        [
            *(web.route(each.method, each.route, partial(call, each)) for each in ENDPOINTS),
            *(web.get(path, partial(show, gather)) for path, gather in PAGES.items()),
            *(web.post(path, partial(submit, act)) for path, act in FORMS.items()),
            web.post("/sign-in", sign_in),
            web.post("/sign-out", sign_out),
            web.static("/static", Path(__file__).with_name("static")),
        ]
    )
    app.cleanup_ctx.append(_compiling)
    return app


async def _compiling(_: web.Application) -> AsyncIterator[None]:
    task = asyncio.create_task(compile_templates())
    yield
    task.cancel()


def _actor(request: web.Request) -> str:
    """A token has no name, so the record has the one that was given, and the address that it came from."""
    name = request.headers.get(_USER_HEADER, "").strip()
    way = "the web UI" if session_of(request) else "the API"
    return f"{identifier(name, _USER_HEADER) if name else 'a user'} through {way}, from {request.remote}"


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request)
    except (Refused, UsageError, Unavailable, TimeoutError, web.HTTPError) as error:
        status, message = _explain(error)
        if request.method == "GET" and request.path.split("/")[1] != "api":
            rights = _NO_RIGHTS if status == 401 else request.get("rights", _NO_RIGHTS)
            response = await render(request, "refusal", rights, status, status=status, message=message)
        else:
            response = _json({"error": message}, status)
        if status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"
    return response


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case web.HTTPRequestEntityTooLarge():
            return 413, f"the body is over the limit of {_MAX_BODY_BYTES:,} bytes"
        case web.HTTPMethodNotAllowed():
            return 405, f"this path takes {', '.join(sorted(error.allowed_methods))}"
        case web.HTTPError():
            return error.status, "there is nothing at this path" if error.status == 404 else error.reason
        case Unavailable():
            return 503, "the database is away, and the service keeps trying to reach it; `triggerer doctor` says why"
        case TimeoutError():
            return 503, "no answer came in time: the database is away or busy, or the DAG folder is still being read"
        case Refused():
            return error.status, str(error)
        case UsageError(__context__=Unavailable()):
            return 503, str(error)
    return 404 if isinstance(error, NotFound) else 400, mask(str(error))


def _json(value: Any, status: int = 200) -> web.Response:
    # The standard encoder writes ASCII, so no escape in users' text reaches a terminal behind curl.
    return web.Response(
        text=json.dumps(msgspec.to_builtins(value)) + "\n", status=status, content_type="application/json"
    )
