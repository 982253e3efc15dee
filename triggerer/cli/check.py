"""`triggerer check`: loads DAG files as a scheduler would."""

from pathlib import Path

import click

from triggerer.cli.command import FAILED, json_option, main, print_json, runs_async
from triggerer.errors import UsageError
from triggerer.settings import Settings
from triggerer.wording import printable


@main.command()
@click.argument("path", type=Path)
@json_option
@runs_async("import_timeout")
async def check(settings: Settings, path: Path, as_json: bool) -> int:
    """Check a folder of DAG files, or one file, as a scheduler would. It needs no database.

    Exits with 1 if any file cannot be used.
    """
    import asyncio

    from triggerer.roles.children.zygote import open_zygote
    from triggerer.roles.folder import dag_files, list_folder
    from triggerer.roles.scheduler.catalog import reconcile
    from triggerer.roles.scheduler.inspector import Inspector

    if not path.exists():
        raise UsageError(f"{path} does not exist")
    folder = (path if path.is_dir() else path.parent).absolute()
    files = dag_files(folder, list_folder(folder)) if path.is_dir() else [path.name]
    if not any(name.lower().endswith(".py") for name in files):  # A wrong path must not pass in CI.
        raise UsageError(f"there is no DAG file at {path}; give a .py file, or the folder that holds them")
    async with open_zygote(folder) as zygote:
        found = await asyncio.gather(*map(Inspector(zygote, settings.import_timeout).read, files))
    dags, _, errors = reconcile(dict(zip(files, found, strict=True)))
    if as_json:
        print_json(
            {
                "dags": [{"dag_id": dag.dag_id, "file": dag.file, "tasks": dag.size} for dag in dags],
                "errors": [{"file": file, "error": error} for file, error in sorted(errors.items())],
            }
        )
    else:
        for file, error in sorted(errors.items()):
            click.echo(printable(error if error.startswith(file) else f"{file}: {error}"))
        click.echo(f"files: {len(files)}, DAGs: {len(dags)}, errors: {len(errors)}")
    return FAILED if errors else 0
