"""Turns a page's values into HTML."""

import asyncio
import json
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from aiohttp import web
from markupsafe import Markup

from triggerer import wording
from triggerer.web import drawing
from triggerer.web.access import Right


def url(path: str, /, **query: object) -> str:
    """Ids go in the query, where even ".." stays an id."""
    text = urlencode({name: value for name, value in query.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{text}" if text else path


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
_templates.globals |= {"url": url, "BOX_WIDTH": drawing.BOX_WIDTH, "BOX_HEIGHT": drawing.BOX_HEIGHT}
_templates.filters |= {
    **{name: getattr(wording, name) for name in ("age", "counted", "duration", "first_line", "relative")},
    "around_commands": re.compile("`(triggerer [^`]*)`").split,
    "without_place": lambda text: re.sub(r"^[^:]+\.py:\d+: ", "", text),
    "number": "{:,}".format,
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
}


async def render(request: web.Request, name: str, rights: Right, code: int = 200, **values: Any) -> web.Response:
    def html() -> str:
        return _templates.get_template(f"{name}.html").render(
            section=name,
            signed_in=Right.READ in rights,
            may_change=Right.CHANGE in rights,
            query=dict(request.query),
            changed=lambda **changes: url(request.path, **{**request.query, "after": None} | changes),
            now=datetime.now(UTC),
            **values,
        )

    # In a thread, since compiling a template would hold up the node's loop.
    return web.Response(text=await asyncio.to_thread(html), status=code, content_type="text/html")
