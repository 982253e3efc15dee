"""Makes a typed function an API endpoint. Its signature is both the check of the input and the OpenAPI entry."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

import msgspec
from aiohttp import web

from triggerer.client.json_input import read_json
from triggerer.errors import UsageError, nearest
from triggerer.web.access import Right

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])


@dataclass
class Endpoint:
    """After the client, a function's parameters come from the path, from `body`, and else from the query."""

    method: str
    path: str
    right: Right
    function: Callable[..., Awaitable[Any]]
    headers: dict[str, str]  # Parameters that may also come as a header.

    @functools.cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    @functools.cached_property
    def in_path(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    @functools.cached_property
    def in_query(self) -> list[str]:
        _, *names = inspect.signature(self.function).parameters
        return [name for name in names if name not in ("body", *self.in_path)]

    @property
    def route(self) -> str:
        return self.path.replace("}", ":[^/]+}")  # aiohttp's own pattern refuses an id with a brace in it.

    async def arguments(self, request: web.Request) -> dict[str, Any]:
        given: dict[str, Any] = dict(request.match_info)
        for name, header in self.headers.items():
            if header in request.headers:
                given[name] = request.headers[header]
        for name, text in request.query.items():
            if name not in self.in_query:
                raise UsageError(f"this endpoint has no parameter {name!r:.100}{nearest(name, self.in_query)}")
            if given.setdefault(name, text) != text:
                raise UsageError(f"{name} is given twice")
        for name in given.keys() & self.in_query:
            given[name] = _convert(given[name], self.types[name], name, strict=False)
        if "body" in self.types:
            given["body"] = await self._body(request)
        return given

    async def _body(self, request: web.Request) -> Any:
        try:
            content = await request.read()
        except web.RequestPayloadError as error:
            raise UsageError(f"the body cannot be read: {error}") from None
        value = read_json(content, "the body") if content.strip() else None if self.types["body"] is Any else {}
        return _convert(value, self.types["body"], "the body", strict=True)


def _convert(value: Any, kind: Any, what: str, strict: bool) -> Any:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{what} cannot be used: {error!s:.300}") from None


ENDPOINTS: list[Endpoint] = []


def endpoint(method: str, path: str, right: Right | None = None, **headers: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        needed = right or (Right.READ if method == "GET" else Right.CHANGE)
        ENDPOINTS.append(Endpoint(method, f"/api{path}", needed, function, headers))
        return function

    return register
