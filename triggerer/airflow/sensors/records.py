"""What a worker, a trigger and a check process tell each other."""

from typing import Any

import msgspec

#: The XCom that holds a `Progress`. Airflow replaces a deferral's own arguments when it times out, and clears XComs
#: between tries, so this is the one place that lasts exactly as long as a try.
PROGRESS_KEY = "triggerer_wait"
CLASSPATH = "triggerer.airflow.sensors.trigger.SensorTrigger"
GRACE_SECONDS = 60.0  # From when a trigger should fire until its deferral times out.
IN_FOLDER = "/./"  # In a DAG file's name, between its bundle's folder and the rest.


class Progress(msgspec.Struct, omit_defaults=True):
    started: float  # What the sensor's timeout counts from.
    arguments: dict[str, str]  # A digest of each, as the first worker rendered it.
    state: dict[str, Any] = {}
    passed: bool = False
    value: Any = None
    went_back: str = ""  # Why workers make the rest of this try's checks.

    def text(self) -> str:
        return msgspec.json.encode(self).decode()


def read_progress(text: str | None) -> Progress | None:
    return msgspec.json.decode(text, type=Progress) if text else None


class Question(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a check asks. Checks with equal questions get equal answers."""

    digest: str
    dates: tuple[float, ...] = ()
    dag_id: str = ""  # This and the rest are set if the states of runs or tasks alone answer it.
    task_ids: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    ending: tuple[str, ...] = ()


class Plan(msgspec.Struct, omit_defaults=True):
    """What a worker leaves to the trigger. Times are seconds since the epoch."""

    bundle: str
    file: str
    where: str  # All that another process needs to make the task instance again.
    made: float
    due: float
    until: float  # The next check on a worker.
    end: float  # By when a worker must have it, whatever it asks.
    timeout: float  # The sensor's own, or its `execution_timeout` if that comes first.
    not_before: float
    pace: float  # 0 with back-off.
    seconds: float  # That a check may take.
    finish: bool  # Whether a pass needs no worker.
    question: Question | None = None
    pool: str = ""
    slots: int = 1
    anyway: bool = False  # Whether to check even where the pool's limit cannot be kept.


class Check(msgspec.Struct):
    plan: Plan
    wait: str
    since: float  # When this triggerer got the wait.
    progress: Progress | None
    answered: Question | None
    ends_at_once: bool  # Whether a pass ends the task as soon as an XCom could record it.


class Checked(msgspec.Struct, omit_defaults=True):
    """With no `due`, the wait in the triggerer is over."""

    progress: Progress | None = None
    due: float | None = None
    error: str = ""
    question: Question | None = None
    stale: bool = False  # The check was not made, since the DAG file must be imported again.
    folder: str = ""  # The bundle's, if that is what was asked for.


class Relayed(msgspec.Struct):
    """A request to Airflow 3's supervisor, or its reply. With no `kind`, the reply is None."""

    kind: str = ""
    fields: bytes = b""
    raised: bool = False
    refused: bool = False
