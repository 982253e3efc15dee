"""What Airflow's configuration and schema mean for a node."""

import re

import airflow
from airflow.configuration import conf
from sqlalchemy import exc, text

from triggerer.airflow.current import version
from triggerer.airflow.installed import TESTED, release
from triggerer.airflow.records import Deployment, Retries
from triggerer.airflow.services.connections import Connections
from triggerer.errors import UsageError

_STOCK_CAPACITY = 1000
_EXIT_SECONDS, _UPLOAD_SECONDS = 2, 3


def read_deployment(connections: Connections) -> Deployment:
    connections.rows(text("select 1"))  # SQLite reports a missing table as it does an outage.
    try:
        revision = connections.rows(text("select version_num from alembic_version"))[0][0]
    except (exc.DBAPIError, IndexError):
        raise UsageError("Airflow's database has no tables; run `airflow db migrate` first") from None
    fallback = None
    if connections.dialect != "postgresql":
        fallback = f"the database is {connections.dialect}, not PostgreSQL"
    elif revision not in version.REVISIONS:
        fallback = f"schema revision {revision} is not one that we test"
    elif release() not in TESTED:
        fallback = f"Airflow {airflow.__version__} is newer than those that we test"
    capacity = conf.getint("triggerer", version.CAPACITY_OPTION)
    return Deployment(
        airflow.__version__,
        fallback,
        None if capacity == _STOCK_CAPACITY else capacity,
        needed_hold(),
        _retries(),
        conf.getfloat("triggerer", "blocked_main_thread_warning_threshold", fallback=0.2),
        conf.get(*version.SECRET_OPTION),
    )


def executors_are(*names: str) -> bool:
    return all(name.strip().endswith(names) for name in re.split("[,;]", conf.get("core", "executor")))


def _retries() -> Retries:
    tries, timeout, least, most = (
        conf.getfloat("workers", f"execution_api_{name}", fallback=0)
        for name in ("retries", "timeout", "retry_wait_min", "retry_wait_max")
    )
    waits = sum(max(least, min(2**number, most)) for number in range(int(tries) - 1))
    # It spends them on the deferral, on a heartbeat, and on the deferral once more as it exits.
    return Retries(timeout + least, 3 * (tries * timeout + waits))


def needed_hold() -> float:
    """For how long after a deferral its worker's exit could be taken for that of the resumed task's."""
    if executors_are(*version.SAFE_EXECUTORS):
        return 0
    # A supervisor that misses its task's exit looks again at its next heartbeat. Then it uploads the log.
    missed: float = conf.getfloat("workers", "min_heartbeat_interval", fallback=5)
    return missed + _EXIT_SECONDS + _UPLOAD_SECONDS * bool(conf.getboolean("logging", "remote_logging"))
