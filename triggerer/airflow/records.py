"""What passes between a node, its services and its loops."""

import hmac
from datetime import datetime
from typing import Any, Literal

import msgspec

from triggerer.waits.records import Record

#: The first word of an event's text: it resumes its task, or it ends it.
PLAIN, ENDING = "plain", "ending"
_LABEL = "triggerer "


class Routing(Record):
    """Which rows a triggerer takes."""

    queues: tuple[str, ...] = ()
    team: str | None = None


class Retries(Record):
    """How a worker repeats a deferral that the API server does not answer. Airflow 2's workers never do."""

    first: float  # The least seconds from the request to its first repeat.
    seconds: float  # The most until it gives up and exits.


class Deployment(Record):
    """What a node needs of Airflow's configuration."""

    version: str
    fallback: str | None  # Why events go through Airflow's models, if they do.
    capacity: int | None  # Only if it is not Airflow's default.
    wake_hold: float  # What its executors need.
    retries: Retries
    blocked_seconds: float
    secret: str


class Row(Record):
    """A claimed trigger, as the node sees it."""

    id: int
    classpath: str
    owner: Literal["task", "watcher", "callback"]
    details: str  # `Details`, which only the loop reads.
    created: float
    scheduler: int | None  # The job that queued its task. None if no worker has run it.
    has_timeout: bool


class Details(Record):
    kwargs: str  # As Airflow stored them.
    task: dict[str, Any] | None
    timeout: datetime | None
    templated: bool  # It starts from the trigger, which then renders the templates.
    assets: dict[str, str]
    job: int


class Label(Record):
    """What our nodes tell each other in `job.executor_class`, which Airflow leaves empty for a triggerer."""

    routing: int  # A checksum, since the column is short.
    capacity: int
    port: int

    def text(self) -> str:
        return _LABEL + msgspec.json.encode(self).decode()


class Job(Record):
    """A triggerer or a scheduler that is alive by Airflow's rule."""

    id: int
    is_scheduler: bool
    heartbeat: datetime
    hostname: str | None
    executor_class: str | None

    @property
    def label(self) -> Label | None:
        """None unless it is one of our nodes."""
        text = self.executor_class or ""
        return msgspec.json.decode(text.removeprefix(_LABEL), type=Label) if text.startswith(_LABEL) else None


class LogBatch(Record):
    """Lines of one trigger's log, already masked."""

    id: int
    job: int
    task: dict[str, Any]
    lines: list[str]
    ended: bool = False


def signature(secret: str, trigger_id: int) -> str:
    """What lets `why` ask a node about a trigger. The secret is the one that guards Airflow's log server."""
    return hmac.new(secret.encode(), f"trigger {trigger_id}".encode(), "sha256").hexdigest()
