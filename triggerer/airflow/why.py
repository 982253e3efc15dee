"""What a task of Airflow's waits for. Importing this imports Airflow."""

import json
import urllib.request
from datetime import UTC, datetime
from typing import Any

import msgspec
from airflow.models.taskinstance import TaskInstance
from airflow.utils.net import get_hostname
from airflow.utils.session import create_session
from sqlalchemy import exc

from triggerer.airflow.current import version
from triggerer.airflow.records import Job, signature
from triggerer.airflow.sensors.history import went_back
from triggerer.airflow.sensors.records import Plan
from triggerer.airflow.sensors.trigger import SensorTrigger
from triggerer.airflow.services.deployment import read_deployment
from triggerer.airflow.services.jobs import Jobs
from triggerer.errors import UsageError, nearest, shorten
from triggerer.waits.checklog import read_check_log

MOST_TASKS = 20


class Waiting(msgspec.Struct):
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    state: str | None
    trigger: str | None = None
    arguments: dict[str, str] = {}
    since: datetime | None = None
    timeout: datetime | None = None
    triggerer: str | None = None
    last_check: str | None = None
    last_check_at: datetime | None = None
    next_check_at: datetime | None = None
    note: str | None = None
    went_back: str | None = None


def explain(dag_id: str, task_id: str | None, run_id: str | None) -> list[Waiting]:
    """The deferred tasks that match. If a task is named and is not deferred, its newest instance."""
    jobs = Jobs()
    try:
        secret = read_deployment(jobs.connections).secret
    except exc.OperationalError:
        raise UsageError("Airflow's database cannot be reached; see `triggerer airflow doctor`") from None
    live = {job.id: job for job in jobs.live_jobs() if not job.is_scheduler}
    with create_session() as session:
        of_dag = session.query(TaskInstance).filter_by(dag_id=dag_id)
        wanted = of_dag.filter_by(
            **{name: value for name, value in (("task_id", task_id), ("run_id", run_id)) if value}
        )
        tasks = wanted.filter_by(state="deferred").order_by(TaskInstance.trigger_id).limit(MOST_TASKS).all()
        if not tasks and not (newest := wanted.order_by(TaskInstance.updated_at.desc()).first()):
            column, name = (TaskInstance.task_id, task_id) if of_dag.first() else (TaskInstance.dag_id, dag_id)
            known = [row[0] for row in session.query(column).distinct()]
            asked = ".".join(filter(None, (dag_id, task_id))) + (f" in the run {run_id}" if run_id else "")
            hint = nearest(name, known) if name and name not in known else ""
            raise UsageError(f"Airflow has no task instance of {asked}{hint}")
        return [_explain(task, live, secret) for task in tasks or [newest] * bool(task_id)]


def _explain(task: Any, live: dict[int, Job], secret: str) -> Waiting:
    waiting = Waiting(task.dag_id, task.task_id, task.run_id, task.map_index, task.state and str(task.state))
    waiting.went_back = went_back(task) or None
    if task.state != "deferred" or not (trigger := task.trigger):
        waiting.note = "it waits for no trigger"
        return waiting
    waiting.trigger, waiting.since = trigger.classpath, _moment(trigger.created_date.timestamp())
    waiting.timeout = task.trigger_timeout and _moment(task.trigger_timeout.timestamp())
    try:
        kwargs = version.read_kwargs(trigger.encrypted_kwargs)
        if trigger.classpath.startswith(SensorTrigger.__module__):
            waiting.timeout = _moment(msgspec.json.decode(kwargs["plan"], type=Plan).timeout)  # Not the deferral's.
            waiting.trigger, kwargs = f"the poke of its {task.operator}", {}
        waiting.arguments = {
            name: shorten(str(version.redact(value, name)), 200) for name, value in kwargs.items() if value is not None
        }
    except Exception as error:
        waiting.arguments = {"(unreadable)": f"{type(error).__name__}; see `triggerer airflow doctor`"}
    if not (job := live.get(trigger.triggerer_id)):
        queue = getattr(trigger, "queue", None)
        need = f"one with --queues {queue}" if queue else "one, or raise its --capacity"
        waiting.note = f"no live triggerer holds it; start {need}"
        return waiting
    waiting.triggerer = f"job {job.id} on {job.hostname}"
    if label := job.label:
        _ask_node(waiting, str(job.hostname), label.port, trigger.id, secret)
    else:
        waiting.note = "Airflow's own triggerer holds it, and tells of its checks only in the task's log"
    return waiting


def _ask_node(waiting: Waiting, hostname: str, port: int, trigger_id: int, secret: str) -> None:
    host = "127.0.0.1" if hostname == get_hostname() else hostname
    request = urllib.request.Request(
        f"http://{host}:{port}/triggers/{trigger_id}", headers={"Authorization": signature(secret, trigger_id)}
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=5) as reply:
            answer = json.load(reply)
    except OSError as error:
        waiting.note = f"its node did not answer on {host}:{port} ({error}); run this there, or give it --host"
        return
    checks = read_check_log(answer.get("report"))
    if answer.get("held"):
        waiting.note = "it has fired, and resumes once the scheduler has seen its worker exit"
    elif "report" not in answer:
        waiting.note = "its loop did not answer, so it is still starting, or blocked"
    elif checks.entries:
        waiting.last_check, waiting.last_check_at = checks.reason, _moment(checks.entries[-1].last_at)
        waiting.next_check_at = _moment(checks.next_at) if checks.next_at else None
    else:
        waiting.note = "it is running, and has logged nothing"


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds), UTC)


def in_words(waiting: Waiting) -> str:
    index = f"[{waiting.map_index}]" if waiting.map_index >= 0 else ""
    facts = {
        "waits for": waiting.trigger,
        "with": ", ".join(f"{name}={value}" for name, value in waiting.arguments.items()),
        "since": waiting.since,
        "times out": waiting.timeout,
        "held by": waiting.triggerer,
        "last check": waiting.last_check and f"{waiting.last_check} (at {waiting.last_check_at})",
        "next check": waiting.next_check_at,
        "went back": waiting.went_back and f"to a worker: {waiting.went_back}",
        "note": waiting.note,
    }
    head = f"{waiting.dag_id}.{waiting.task_id}{index} of run {waiting.run_id} is {waiting.state or 'not scheduled'}"
    return "\n".join([head, *(f"  {name:<11} {value}" for name, value in facts.items() if value)])
