"""`triggerer serve`: a node of the service."""

import os
import sys
from pathlib import Path

import click

from triggerer.cli.command import ALL_SETTINGS, main, runs_async
from triggerer.errors import UsageError, nearest
from triggerer.settings import Settings

ROLES = ("scheduler", "worker", "triggerer", "web")
_DATABASE_PATIENCE = 10.0


def _read_roles(text: str) -> list[str]:
    names = {name.strip().lower() for name in text.split(",")} - {""}
    for name in names.difference(ROLES) if names else [text]:
        raise UsageError(f"--roles has no role {name!r}; choose from {', '.join(ROLES)}{nearest(name, ROLES)}")
    return [role for role in ROLES if role in names]


@main.command()
@click.option("--dags", envvar="TRIGGERER_DAGS", type=Path, metavar="DIR", help="The folder of DAG files.")
@click.option(
    "--roles", envvar="TRIGGERER_ROLES", default=",".join(ROLES), show_default=True, help="What this node does."
)
@runs_async(*ALL_SETTINGS)
async def serve(settings: Settings, dags: Path | None, roles: str) -> None:
    """Run the service. Any number of nodes may share one database.

    SIGINT or SIGTERM hands its waits over and lets running tasks finish. SIGUSR2 logs what it is doing.
    """
    import anyio
    import structlog

    from triggerer.cli.signals import obey_signals
    from triggerer.roles.children.zygote import open_zygote
    from triggerer.roles.node import Node
    from triggerer.store.database import open_database
    from triggerer.store.keys import open_keyring
    from triggerer.web.server import serving

    chosen = _read_roles(roles)
    if chosen != ["web"] and (dags is None or not dags.is_dir()):
        raise UsageError(f"--dags must name the folder of your DAG files{f'; {dags} is not a folder' if dags else ''}")
    folder = (dags or Path()).absolute()
    # A second node on one machine needs no flag. But a port that was asked for is where programs will send tokens.
    any_port = not (click.get_current_context().params["port"] or os.environ.get("TRIGGERER_PORT"))
    async with (
        open_zygote(folder, eager=chosen != ["web"]) as zygote,
        open_database(settings, "always", _DATABASE_PATIENCE) as database,
    ):
        node = Node(database, await open_keyring(database, settings), zygote, settings, chosen)
        stop = anyio.Event()
        async with anyio.create_task_group() as group:
            group.start_soon(obey_signals, node, stop)
            async with serving(node, any_port) as (port, link), node.running():
                structlog.get_logger().info("serving", node=node.lease.id, roles=",".join(chosen), port=port)
                if link and sys.stderr.isatty():  # A log that is collected must not hold the token.
                    click.echo(f"\n  Open {link}\n", err=True)
                await stop.wait()
            group.cancel_scope.cancel()
