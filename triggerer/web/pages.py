"""What each page shows. A function gathers the values for the template of its name."""

import asyncio
import re
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from triggerer.client import Client
from triggerer.client.waits import WAIT_FILTERS
from triggerer.errors import UsageError
from triggerer.web import drawing
from triggerer.web.node_client import NodeClient

_TASKS_SHOWN = 100
_LOG_CHARS_SHOWN = 50_000

Values = dict[str, Any]


def given(request: web.Request, *names: str) -> Values:
    return {
        name: request.query.get(name, "").strip() if name == "search" else request.query.get(name) for name in names
    }


def needed(request: web.Request, *names: str) -> list[str]:
    for name in names:
        if name not in request.query:
            raise UsageError(f"this address lacks its {name}")
    return [request.query[name] for name in names]


def number(text: str, name: str) -> int:
    if not re.fullmatch("[0-9]{1,19}", text):
        raise UsageError(f"{name} must be a whole number; got {text!r:.100}")
    return int(text)


async def overview(client: NodeClient, request: web.Request) -> Values:
    (status, counts), groups, failed, watchers = await asyncio.gather(
        client.overview(),
        client.wait_groups(),
        client.runs(state="failed", limit=6),
        client.watchers(),
    )
    return {"status": status, "counts": counts, "groups": groups, "failed": failed.items, "watchers": watchers}


async def waits(client: NodeClient, request: web.Request) -> Values:
    filters = given(request, *WAIT_FILTERS)
    listing = client.waits(**filters, **given(request, "after"))
    if any(value for name, value in filters.items() if name not in ("condition", "late")):
        page, counts = await listing, None  # The counts are of all waits, so a narrower list shows none.
    else:
        page, counts = await asyncio.gather(listing, client.wait_counts())
    triggers = {*client.triggers, *(wait.trigger for wait in page.items), filters["trigger"]}
    return {"page": page, "counts": counts, "filters": filters, "triggers": sorted(filter(None, triggers))}


async def dags(client: Client, request: web.Request) -> Values:
    page = await client.dags(**given(request, "search", "after"))
    return {"page": page, "import_errors": await client.import_errors()}


async def dag(client: Client, request: web.Request) -> Values:
    return {"dag": await client.dag(*needed(request, "dag_id")), **await runs(client, request)}


async def runs(client: Client, request: web.Request) -> Values:
    filters = given(request, "dag_id", "state")
    page, count = await asyncio.gather(client.runs(**filters, **given(request, "after")), client.count_runs(**filters))
    return {"page": page, "count": count}


async def run(client: Client, request: web.Request) -> Values:
    found = await client.run(*needed(request, "dag_id", "run_id"))
    state = request.query.get("state") or ()
    page = await client.tasks(found.dag_id, found.run_id, states=state, limit=_TASKS_SHOWN, **given(request, "after"))
    tasks, drawn = page.items, "" if len(page.items) == found.tasks else "those that are listed below"
    if drawn and "failed" in found.states and not (state or request.query.get("after")):
        states, drawn = ("failed", "upstream_failed"), "those that failed, and those that they stopped"
        tasks = (await client.tasks(found.dag_id, found.run_id, states=states, limit=_TASKS_SHOWN)).items
    timeline = drawing.timeline(page.items, datetime.now(UTC))
    return {"run": found, "page": page, "graph": drawing.lay_out(tasks), "drawn": drawn, "timeline": timeline}


async def task(client: Client, request: web.Request) -> Values:
    dag_id, run_id, task_id = needed(request, "dag_id", "run_id", "task_id")
    try_number = number(text, "try_number") if (text := request.query.get("try_number")) else None
    found = await client.why(dag_id, run_id, task_id=task_id)
    log = await client.log(dag_id, found.run_id, task_id=task_id, try_number=try_number)
    shown = log.text if "whole_log" in request.query else log.text[-_LOG_CHARS_SHOWN:]
    return {"task": found, "log": log, "log_shown": shown, "timeline": drawing.timeline([found], datetime.now(UTC))}


PAGES = {"/": overview, **{f"/{page.__name__}": page for page in (waits, dags, dag, runs, run, task)}}
