"""The module for the installed Airflow's version. Importing this imports Airflow."""

from typing import TYPE_CHECKING

from triggerer.airflow.installed import release

if TYPE_CHECKING or release() >= (3, 0):
    from triggerer.airflow import v3 as version
else:
    from triggerer.airflow import v2 as version

__all__ = ["version"]
