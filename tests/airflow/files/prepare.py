"""Runs in Airflow's environment: makes the tables, stores the DAGs, and gives each DAG a run for each triggerer."""

from airflow.cli.cli_parser import get_parser


def airflow(*words):
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)


airflow("db", "migrate")
airflow("dags", "reserialize")
airflow("connections", "add", "stored", "--conn-uri", "generic://me:swordfish99@example.invalid")
airflow("variables", "set", "colour", "blue")

from airflow import __version__  # noqa: E402
from airflow.models import DagModel  # noqa: E402
from airflow.utils.session import create_session  # noqa: E402

with create_session() as session:
    dag_ids = [dag.dag_id for dag in session.query(DagModel)]
for dag_id in dag_ids:
    for day, run_id in enumerate(("stock", "ours"), 1):
        if dag_id not in ("watched", "child_dag"):
            flag = "--exec-date" if __version__ < "3" else "--logical-date"
            airflow("dags", "trigger", dag_id, "--run-id", run_id, flag, f"2026-02-0{day}T00:00:00+00:00")
