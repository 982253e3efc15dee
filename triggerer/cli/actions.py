"""Commands that change DAGs, runs and tasks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from triggerer.cli.command import FAILED, answer, main, with_client
from triggerer.wording import counted

if TYPE_CHECKING:
    from triggerer.client import Client


def _on_tasks(function: Any) -> click.Command:
    """A command that takes DAG_ID RUN_ID [TASK_ID]..."""
    decorators: list[Callable[[Any], Any]] = [
        with_client(),
        click.argument("tasks", nargs=-1, metavar="[TASK_ID]..."),
        click.argument("run_id"),
        click.argument("dag_id"),
    ]
    for decorate in decorators:
        function = decorate(function)
    return main.command()(function)


async def _act(
    client: Client, action: str, done: str, dag_id: str, run_id: str, tasks: list[str], as_json: bool, **how: Any
) -> int:
    run = await client.run(dag_id, run_id)
    count: int = await getattr(client, action)(dag_id, run.run_id, tasks=tasks or None, **how)
    outcome = {"dag_id": dag_id, "run_id": run.run_id, "tasks": count}
    answer(as_json, outcome, f"{dag_id} {run.run_id}: {counted(count, 'task')} {done}")
    return count


@_on_tasks
async def cancel(client: Client, **which: Any) -> None:
    """Cancel a run, or some of its tasks. Their triggers' on_kill runs."""
    await _act(client, "cancel", "cancelled", **which)


@click.option("--only-failed", is_flag=True, help="Only those that failed or were cancelled.")
@click.option("--downstream", is_flag=True, help="Also every task below them.")
@_on_tasks
async def clear(client: Client, **which: Any) -> None:
    """Run a run's tasks again: those named, or all.

    Each gets a new deadline and all its retries, and one that is running is stopped first. Tasks that ended only
    because of them, such as those in upstream_failed, are cleared with them.
    """
    await _act(client, "clear", "cleared", **which)


@click.option("--state", "--as", required=True, metavar="STATE", help="success, failed or skipped.")
@_on_tasks
async def mark(client: Client, **which: Any) -> None:
    """End a run's tasks in a state: those named, or all.

    The tasks below them follow from that: mark a stuck sensor with `--state success`, and the run goes on.
    """
    await _act(client, "mark", f"marked {which['state'].strip().lower()}", **which)


@_on_tasks
async def poke(client: Client, **which: Any) -> int:
    """Check a run's waits now, and end its retry delays.

    Exits with 1 if there was nothing to hurry; `triggerer why` then says why.
    """
    return 0 if await _act(client, "poke", "hurried", **which) else FAILED


@main.command()
@click.argument("dag_id")
@with_client()
async def pause(client: Client, dag_id: str, as_json: bool) -> None:
    """Start no more runs of a DAG. Those that are running go on."""
    await client.pause(dag_id)
    answer(as_json, {"dag_id": dag_id, "paused": True}, f"{dag_id} is paused")


@main.command()
@click.argument("dag_id")
@with_client()
async def unpause(client: Client, dag_id: str, as_json: bool) -> None:
    """Let a paused DAG's runs start again."""
    await client.unpause(dag_id)
    answer(as_json, {"dag_id": dag_id, "paused": False}, f"{dag_id} is active")
