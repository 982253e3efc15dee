"""Turns a page's values into HTML."""

import asyncio
import contextlib
import ctypes
import json
import math
import re
import time
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import jinja2
from aiohttp import web
from markupsafe import Markup

from triggerer import wording
from triggerer.client.causes import what_was_done
from triggerer.client.listing import MOST_COUNTED
from triggerer.client.trouble import MOST_GROUPED
from triggerer.web import drawing
from triggerer.web.access import Right

_MOST_BACK_CHARS = 2000
_LULL_SECONDS, _LULL_LOAD = 5, 0.015
# Any other first word may be an id, whose case counts.
_FIRST_WORD = re.compile(r"(?:a|blocking|every|its?|no|sensors|start|that|the|there|this|try|put) ")


def url(path: str, /, **query: object) -> str:
    """Ids go in the query, where even ".." stays an id."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    text = urlencode(given, doseq=True, errors="replace")
    return f"{path}?{text}" if text else path


def _link(path: str, /, **query: object) -> str:
    """A link from one page to another. It is relative, so that a proxy may serve the pages under any prefix."""
    return f".{url(path, **query)}"


def _turned(request: web.Request, /, after: str | None = None, **changes: object) -> str:
    """This page's address with other values. A cursor leads only forward, so `back` keeps those of the pages before."""
    back = [*request.query.getall("back", []), request.query.get("after") or "-"] if after else []
    while len(urlencode({"back": back}, doseq=True, errors="replace")) > _MOST_BACK_CHARS:
        del back[0]
    return _link(request.path, **{**request.query, "after": after, "back": back} | changes)


def _previous(request: web.Request) -> str | None:
    if not (back := request.query.getall("back", [])):
        return None
    return _link(request.path, **{**request.query, "after": None if back[-1] == "-" else back[-1], "back": back[:-1]})


def _printable(value: object) -> object:
    return wording.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("triggerer.web"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
    finalize=_printable,
)
_templates.globals |= {"url": _link, "BOX_WIDTH": drawing.BOX_WIDTH, "BOX_HEIGHT": drawing.BOX_HEIGHT}
_templates.globals |= {"MOST_COUNTED": MOST_COUNTED, "MOST_GROUPED": MOST_GROUPED}
_templates.filters |= {
    **{name: getattr(wording, name) for name in ("age", "counted", "duration", "first_line", "relative")},
    "around_commands": re.compile("`(triggerer [^`]*)`").split,
    "without_place": lambda text: re.sub(r"^[^:]+\.py:\d+: ", "", text),
    "capitalised": lambda text: text[0].upper() + text[1:] if _FIRST_WORD.match(text) else text,
    "what_was_done": what_was_done,
    "in_zone": lambda moment, zone: moment.astimezone(ZoneInfo(zone)),
    "shortened": lambda text, most: text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}",
    "number": "{:,}".format,
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
}


async def compile_templates() -> None:
    """So that a page is quick also the first time. This waits for a lull, since it slows wakes for 0.15 s."""
    used = -math.inf
    while time.process_time() - used > _LULL_SECONDS * _LULL_LOAD:
        used = time.process_time()
        await asyncio.sleep(_LULL_SECONDS)
    for name in _templates.list_templates():
        await asyncio.to_thread(_templates.get_template, name)
    with contextlib.suppress(AttributeError):  # glibc would keep the 3 MiB that the compiler used.
        ctypes.CDLL(None).malloc_trim(0)


async def render(request: web.Request, name: str, rights: Right, code: int = 200, **values: Any) -> web.Response:
    def html() -> str:
        return _templates.get_template(f"{name}.html").render(
            section=name,
            root="../" * (request.path.count("/") - 1) or "./",
            signed_in=Right.READ in rights,
            may_change=Right.CHANGE in rights,
            query={**request.query, "previous": _previous(request)},
            changed=partial(_turned, request),
            now=datetime.now(UTC),
            **values,
        )

    # In a thread, since compiling a template would hold up the node's loop.
    return web.Response(text=await asyncio.to_thread(html), status=code, content_type="text/html")
