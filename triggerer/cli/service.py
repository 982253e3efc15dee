"""Commands that give a running service work."""

import click

from triggerer.cli.command import DATABASE_SETTINGS, json_of, json_option, main, print_json, printable, runs_async
from triggerer.settings import Settings


@main.command()
@click.argument("dag_id")
@click.option("--conf", metavar="JSON", help="The run's conf: JSON text, or @FILE.")
@click.option("--run-id", metavar="ID", help="The run's id. A repeated id starts nothing new.")
@click.option("--logical-date", metavar="WHEN", help="An ISO date or time, in the DAG's zone. Default: now.")
@click.option("--wait", is_flag=True, help="Wait for the run to end, and exit with 1 unless it succeeds.")
@json_option
@runs_async(*DATABASE_SETTINGS)
async def start(
    settings: Settings,
    dag_id: str,
    conf: str | None,
    run_id: str | None,
    logical_date: str | None,
    wait: bool,
    as_json: bool,
) -> int:
    """Start a run on the service."""
    from triggerer.client import Client

    values = json_of(conf, "--conf")
    async with Client(settings=settings) as client:
        run = await client.start(dag_id, values, run_id, logical_date)
        paused = [f"{dag_id} is paused, so the run waits for `triggerer unpause {dag_id}`"] if run.paused else []
        for problem in paused + await client.problems():
            click.echo(f"warning: {printable(problem)}", err=True)
        said = printable(f"{'started' if run.created else 'already there:'} {run.dag_id} {run.run_id}")
        if wait:
            from triggerer.cli.progress import print_result

            click.echo(said, err=True)
            return print_result(await client.wait(run), as_json)
        if as_json:
            print_json({"dag_id": run.dag_id, "run_id": run.run_id, "created": run.created})
        else:
            click.echo(said)
    return 0


@main.command()
@click.argument("dag_id")
@click.option("--from", "first", metavar="WHEN", required=True, help="The first date or time, in the DAG's zone.")
@click.option("--to", "last", metavar="WHEN", required=True, help="The last one. A date means that whole day.")
@click.option("--conf", metavar="JSON", help="The runs' conf: JSON text, or @FILE.")
@json_option
@runs_async(*DATABASE_SETTINGS)
async def backfill(settings: Settings, dag_id: str, first: str, last: str, conf: str | None, as_json: bool) -> None:
    """Make the runs that a DAG's schedule has in a past range. Those that exist are left as they are."""
    from triggerer.client import Client

    values = json_of(conf, "--conf")
    async with Client(settings=settings) as client:
        runs = await client.backfill(dag_id, first, last, values)
    if runs and runs[0].paused:
        click.echo(printable(f"warning: {dag_id} is paused, so the runs wait for `triggerer unpause`"), err=True)
    if as_json:
        print_json({"dag_id": dag_id, "runs": [{"run_id": run.run_id, "created": run.created} for run in runs]})
    else:
        made = sum(run.created for run in runs)
        click.echo(f"runs made: {made}, already there: {len(runs) - made}")


@main.command()
@click.argument("name")
@click.option("--payload", metavar="JSON", help="What the waiting tasks get: JSON text, or @FILE.")
@click.option("--key", metavar="TEXT", help="An idempotency key: a second signal with it is dropped.")
@json_option
@runs_async(*DATABASE_SETTINGS)
async def signal(settings: Settings, name: str, payload: str | None, key: str | None, as_json: bool) -> None:
    """Send a signal to the tasks that wait for NAME."""
    from triggerer.client import Client

    value = json_of(payload, "--payload")
    async with Client(settings=settings) as client:
        new = await client.signal(name, value, key)
    if as_json:
        print_json({"name": name, "created": new})
    else:
        click.echo("sent" if new else "already sent with this key")
