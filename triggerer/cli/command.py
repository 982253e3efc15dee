"""What all commands share: settings as flags, the event loop, and how errors and results are printed."""

import dataclasses
import functools
import gc
import json
import logging
import os
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import click

from triggerer import distribution
from triggerer import settings as configuration
from triggerer.errors import UsageError
from triggerer.settings import Settings
from triggerer.wording import printable

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
DATABASE_SETTINGS = ("database_url", "database_ca", "home")
AIRFLOW_SETTINGS = ("wake_hold", "gates", "leak_mib", "log_host")
#: Airflow's workers read these, so no command has a flag for them.
POLICY_SETTINGS = ("defer_sensors", "defer_sensors_except", "defer_sensors_anyway", "worker_check_interval")
ALL_SETTINGS = tuple(
    field.name for field in dataclasses.fields(Settings) if field.name not in AIRFLOW_SETTINGS + POLICY_SETTINGS
)
_GC_THRESHOLD = 200_000  # More objects than the imports make. A node sets its own once it has started.

F = TypeVar("F", bound=Callable[..., Any])
Command = Callable[..., Coroutine[Any, Any, int | None]]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, for scripts.")


def paged(command: F) -> F:
    click.option("--after", metavar="CURSOR", help="Go on from where an earlier page ended.")(command)
    return click.option("--limit", metavar="N", default=50, show_default=True, help="Rows, up to 1,000.")(command)


def dated(command: F) -> F:
    click.option("--to", "end", metavar="WHEN", help="The last one. A date means that whole day.")(command)
    return click.option("--from", "start", metavar="WHEN", help="The first logical date, in the DAG's zone.")(command)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name=distribution.NAME)
def main() -> None:
    """Does the waiting for data pipelines.

    Every setting is a flag and a variable: --database-url is also TRIGGERER_DATABASE_URL.
    Wherever a RUN_ID is asked for, `latest` stands for the DAG's newest run, and a date for that day's run.
    """
    if problem := distribution.refusal(click.get_current_context().invoked_subcommand):
        click.echo(f"error: {problem}", err=True)
        sys.exit(BAD_INPUT)


def runs_async(*names: str, brief: bool = False) -> Callable[[Command], Callable[..., None]]:
    """Make `async def command(settings, ...)` a command, with flags for these settings. It returns the exit code.

    A `brief` one runs no node, so most of its time would go to starting and ending Python.
    """

    def decorate(function: Command) -> Callable[..., None]:
        @functools.wraps(function)
        def command(**options: Any) -> None:
            gc.set_threshold(_GC_THRESHOLD)
            import uvloop

            from triggerer.cli.node_log import configure_logs, forward_logs

            try:
                settings = configuration.load(**{name: options.pop(name) for name in names})
                configuration.export(settings)
                forward_logs(settings) if brief else configure_logs(settings)
                for sentence in configuration.unknown_variables():
                    logging.getLogger(__name__).warning(sentence)
                code = uvloop.run(function(settings, **options))
            except* UsageError as errors:
                click.echo(f"error: {printable(str(_first(errors)))}", err=True)
                code = BAD_INPUT
            except* KeyboardInterrupt:
                code = INTERRUPTED
            if brief:
                gc.freeze()  # Else Python collects everything once more as it exits.
            sys.exit(code or 0)

        for field in reversed([field for field in dataclasses.fields(Settings) if field.name in names]):
            flag, text = "--" + field.name.replace("_", "-"), field.metadata["about"].help
            if field.type is bool:
                click.option(f"{flag}/--no-{flag[2:]}", default=None, help=text)(command)
            else:
                shown = f"  [default: {field.default}]" if field.default != "" else ""
                click.option(flag, metavar="TEXT" if field.type is str else "N", help=text + shown)(command)
        return command

    return decorate


def with_client(*names: str) -> Callable[[Command], Callable[..., None]]:
    """Like `runs_async`, for `async def command(client, ..., as_json)`."""

    def decorate(function: Command) -> Callable[..., None]:
        @functools.wraps(function)
        async def command(settings: Settings, **options: Any) -> int | None:
            from triggerer.client import Client

            async with Client(settings=settings) as client:
                return await function(client, **options)

        return json_option(runs_async(*DATABASE_SETTINGS, *names, brief=True)(command))

    return decorate


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def print_json(value: Any) -> None:
    """Print a record, or plain data, as the API would send it."""
    import msgspec

    from triggerer.values import as_json

    click.echo(json.dumps(as_json(msgspec.to_builtins(value))))


def answer(as_json: bool, value: Any, text: str) -> None:
    """Print a command's outcome for a script, or for a person."""
    print_json(value) if as_json else click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(printable(f"warning: {text}"), err=True)


def json_of(text: str | None, flag: str) -> Any:
    """The JSON of a flag, given as text, as `@FILE`, or as `@-` for standard input."""
    from triggerer.client.json_input import read_json

    if text is None:
        return None
    if not text.startswith("@"):
        try:
            return read_json(text, flag)
        except UsageError as error:
            raise UsageError(f"{error}, within single quotes, or name a file as @FILE") from None
    try:
        with click.open_file(os.path.expanduser(text[1:]), "rb") as file:  # A shell leaves the ~ after an @ alone.
            return read_json(file.read(), flag)
    except OSError as error:
        raise UsageError(f"{flag}: cannot read {text[1:]}: {error.strerror}") from None
