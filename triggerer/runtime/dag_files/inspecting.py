"""Reads a DAG file for the scheduler."""

import hashlib
import sys
from pathlib import Path

from triggerer.authoring.assets import source_id
from triggerer.authoring.dag import DAG
from triggerer.errors import UsageError, explain, is_users_file
from triggerer.loading import modules
from triggerer.runtime.dag_files.finding import dags_of
from triggerer.runtime.dag_files.outline import outline
from triggerer.runtime.messages import Inspected, WatcherOutline
from triggerer.settings import from_environment
from triggerer.waits.airflow_triggers import adapted
from triggerer.waits.options import WaitOptions
from triggerer.waits.specs import about, spec_of, write_spec
from triggerer.waits.wait import kind_of


def inspect_file(file: str) -> Inspected:
    try:
        dags = dags_of(modules.load_file(file))
        seen: dict[str, DAG] = {}
        for dag in dags:
            if (other := seen.setdefault(dag.dag_id, dag)) is not dag:
                raise UsageError(f"{dag.defined_at}: the DAG id {dag.dag_id!r} is already used at {other.defined_at}")
        found = Inspected([outline(dag, file) for dag in dags], [each for dag in dags for each in _watchers(dag)])
    except SystemExit as error:
        found = Inspected(
            error=explain(UsageError(f"the file exits ({error})").with_traceback(error.__traceback__), file)
        )
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "airflow":
            advice = "it imports airflow, which is not installed; `triggerer audit --port` rewrites such a file"
            error = UsageError(advice).with_traceback(error.__traceback__)
        found = Inspected(error=explain(error, file))
    return found


def _own_code(cls: type) -> bytes:
    """The user's files that define a watcher's class. A watcher never ends, so an edit must restart it."""
    paths = [getattr(sys.modules.get(base.__module__), "__file__", None) for base in cls.__mro__]
    return b"".join(Path(path).read_bytes() for path in paths if path and is_users_file(path) and Path(path).is_file())


def _watchers(dag: DAG) -> list[WatcherOutline]:
    found = []
    for asset in {asset for assets in (dag.assets.alternatives if dag.assets else ()) for asset in assets}:
        for watcher in asset.watchers:
            trigger = adapted(watcher.trigger)
            spec = spec_of(trigger, WaitOptions(check_timeout=from_environment().check_timeout))
            # Of what the watcher does, and not of how that is stored, so that no upgrade makes it seem changed.
            does = repr([watcher.queue, spec.classpath, spec.arguments, spec.options.check_timeout]).encode()
            source = type(trigger).source(trigger)
            found.append(
                WatcherOutline(
                    asset=asset.name,
                    name=watcher.name,
                    digest=hashlib.sha256(does + _own_code(type(trigger))).hexdigest(),
                    source=source_id(source) if source else None,
                    queue=watcher.queue,
                    classpath=kind_of(trigger),
                    about=about(trigger),
                    spec=write_spec(spec),
                )
            )
    return found
