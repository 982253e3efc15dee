"""`triggerer audit`: find the sensors that hold a worker, and rewrite DAG files."""

import sys
from pathlib import Path

import click

from triggerer.cli.command import FAILED, json_option, main, print_json, runs_async
from triggerer.errors import UsageError
from triggerer.settings import Settings
from triggerer.wording import printable


@main.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--fix", is_flag=True, help="Set deferrable=True where that is advised and valid, and drop mode.")
@click.option("--port", is_flag=True, help="Rewrite Airflow DAG files into ours, or name what stands in the way.")
@click.option("--diff", is_flag=True, help="With --fix or --port: print the changes, and write nothing.")
@click.option("--check", is_flag=True, help="Exit 1 if a sensor should change or a file cannot be read or ported.")
@json_option
@runs_async("default_deferrable")
async def audit(
    settings: Settings, paths: tuple[Path, ...], fix: bool, port: bool, diff: bool, check: bool, as_json: bool
) -> int:
    """Find the sensors that hold a worker, in our DAG files or Airflow's.

    The files are read, never imported. Each PATH is a file or a folder.
    """
    from triggerer.loading.modules import load_driver

    if diff and not (fix or port):
        raise UsageError("--diff shows what a rewrite would change; add --fix or --port")
    load_driver("libcst", "audit")
    from triggerer.audit.report import as_data, as_text
    from triggerer.audit.survey import survey

    result = survey(paths, fix=fix, port=port, write=not diff, default_deferrable=settings.default_deferrable)
    if as_json:
        print_json(as_data(result))
    else:
        if diff:  # Alone on standard output, and byte for byte, so that `patch` can apply it.
            for file in result.files:
                click.echo(
                    printable(file.diff.decode(errors="replace")) if sys.stdout.isatty() else file.diff, nl=False
                )
        click.echo(printable(as_text(result)), err=diff)
    return FAILED if result.unwritten or (check and result.needs_work) else 0
