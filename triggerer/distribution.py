"""Which of the two distributions this is: the standalone one, or the one for Airflow's environment."""

import os

_PACKAGE = os.path.dirname(__file__)
#: Only the distribution for Airflow has `triggers` within this package.
FOR_AIRFLOW = os.path.isdir(os.path.join(_PACKAGE, "bundled"))
NAME = "triggerer-airflow" if FOR_AIRFLOW else "triggerer"


def refusal(command: str | None) -> str | None:
    """Why this installation cannot run a command, if it cannot."""
    if not FOR_AIRFLOW:
        return None
    if any(name.startswith("triggerer-") for name in os.listdir(os.path.dirname(_PACKAGE))):
        return (
            "triggerer and triggerer-airflow are both installed, and overwrite each other's files; "
            "run `pip uninstall triggerer triggerer-airflow`, then install one of them"
        )
    if command != "airflow":
        return (
            f"triggerer-airflow has only the `triggerer airflow` commands; for `triggerer {command}`, "
            "install the standalone package in an environment of its own"
        )
    return None
