"""Which Airflow is installed, found without importing it."""

import importlib.metadata

from triggerer.errors import UsageError

TESTED = ((2, 11), (3, 3))


def release() -> tuple[int, int]:
    """Airflow's major and minor version. Raises if we cannot serve it."""
    for name in ("apache-airflow-core", "apache-airflow"):
        try:
            text = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
        major, minor = map(int, text.split(".")[:2])
        if (major, minor) not in TESTED and (major, minor) < max(TESTED):
            raise UsageError(f"Airflow {text} is installed; upgrade it to 2.11 or 3.3, or keep `airflow triggerer`")
        return major, minor
    raise UsageError("Airflow is not installed here; run `pip install ./deploy/airflow` in Airflow's own environment")
