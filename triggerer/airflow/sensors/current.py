"""The module for the installed Airflow's version. Unlike a triggerer's, it imports nothing that a worker lacks."""

from typing import TYPE_CHECKING

from airflow import __version__

if TYPE_CHECKING or not __version__.startswith("2."):
    from triggerer.airflow.sensors import v3 as version
else:
    from triggerer.airflow.sensors import v2 as version

__all__ = ["version"]
