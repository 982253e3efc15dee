"""Runs in Airflow's environment: prints each sensor class of the named providers, and why it is left alone."""

import importlib
import json
import sys
from pathlib import Path

from airflow import providers

from triggerer.airflow.sensors import rules, worker
from triggerer.airflow.sensors.current import version

found = {}
for root in map(Path, providers.__path__):
    for provider in sys.argv[2:]:
        for path in sorted((root / provider).glob("**/sensors/[!_]*.py")):
            name = ".".join(("airflow.providers", *path.relative_to(root).with_suffix("").parts))
            for cls in vars(importlib.import_module(name)).values():
                if isinstance(cls, type) and issubclass(cls, version.BaseSensorOperator) and cls.__module__ == name:
                    reason = rules.class_obstacle(cls) or rules.class_doubt(cls)
                    assert reason or issubclass(worker._converted(cls), cls)
                    found[f"{provider} {cls.__name__}"] = reason
Path(sys.argv[1]).write_text(json.dumps(found))
