"""Imports ahead of time what most DAG files need, for a process whose forks will each read one."""

import contextlib
import functools
import gc
import importlib
import pkgutil

from triggerer.authoring import templates
from triggerer.authoring.operator import BaseOperator
from triggerer.authoring.parameters import constructor_parameters
from triggerer.errors import is_users_file


def known_parameters(cls: type = BaseOperator) -> frozenset[str]:
    """The parameters of all the operators that are imported."""
    return constructor_parameters(cls).union(*map(known_parameters, cls.__subclasses__()))


def built_in_sensors() -> None:
    """Import every built-in sensor. The engine works without them, so one that does not import is passed over."""
    with contextlib.suppress(ImportError):
        ours = importlib.import_module("sensors").__path__[:1]  # The rest of the path is users' own folders.
        for module in pkgutil.iter_modules(ours, "sensors."):
            with contextlib.suppress(ImportError):
                importlib.import_module(module.name)


@functools.cache
def for_reading() -> None:
    built_in_sensors()
    templates.check("{{ ds }}", "", None)
    known_parameters()
    is_users_file(__file__)
    gc.freeze()
