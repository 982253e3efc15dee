"""What passes between a store and the loop that drives its waits."""

from typing import Literal

import msgspec

#: What a claim may come to. The store's `settle` and `settle_waits` say what each leads to.
Kind = Literal[
    "event", "success", "skipped", "failed", "error", "rescheduled", "returned", "missing", "lost", "crashed",
    "progress", "loadable", "late", "restart", "done",
]  # fmt: skip
#: The kinds after which the wait goes on.
NOT_FINAL = ("progress", "loadable", "late")
#: Whose loop drives a wait: that of any triggerer, that of any worker, or one in the task's own step.
Driver = Literal["triggerer", "worker", "step"]


class Record(msgspec.Struct, array_like=True, gc=False):
    """None is stored as it is, so fields may change freely."""


class Message(Record, tag=True):
    """A record that goes between processes by itself."""


class Deferral(Record):
    """A new wait, as the store's `deferral` has it. The node encrypts `about` and `spec`."""

    id: int
    token: int
    memory: str | None
    method: str | None  # With `kwargs` and `sensor`: the `Resume`. None leaves the task's as it is.
    kwargs: str | None
    sensor: str | None
    driver: Driver
    classpath: str
    start_at: float | None
    deadline: float | None
    grace: float
    overdue: str | None
    limit_name: str
    has_on_kill: bool
    about: bytes
    spec: bytes
    signal: str | None
    finishes: bool
    number: int
    late_at: float | None = None
    label: str = ""


class Claim(Record):
    """A stored wait that is this node's, for as long as `token` is the store's latest for it."""

    id: int
    token: int
    kind: str  # What it is counted, blamed and set apart as.
    spec: bytes
    moved: bool = False  # It has run before, so its first check need not be at once.
    watcher: int | None = None
    memory: str | None = None
    report: str | None = None  # Its check log.
    shareable: bool = True  # Whether to give it to a triggerer or a loop that holds fewer.
    unloadable: bool = False  # The store has been told that its trigger cannot be loaded.


class Outcome(Record):
    """What a claim came to, as the store's `outcome` has it."""

    id: int
    token: int
    kind: Kind
    value: str | None = None
    error: str | None = None
    due: float | None = None
    memory: str | None = None
    kill: str | None = None  # The reason to give the trigger's `on_kill`.
    acked: bool = False  # The event will be acknowledged, so its source will not give it again.
    taken: str | None = None  # With `acked`: a `Taken`, to store with the event.


class Emitted(Record):
    """One of a watcher's events. `place` grows with each."""

    id: int
    token: int
    place: int
    key: str | None
    payload: str


class News(Message):
    """All that a loop's waits report in one of its turns."""

    outcomes: list[Outcome] = msgspec.field(default_factory=list)
    confirm: list[int] = msgspec.field(default_factory=list)  # Tokens of events to answer with `Stored`.
    emitted: list[Emitted] = msgspec.field(default_factory=list)  # These are always answered.
    reports: list[tuple[int, str]] = msgspec.field(default_factory=list)  # A wait, and its check log.
    printed: list[tuple[int, int, str]] = msgspec.field(default_factory=list)  # A task, its try, and text.


class Stored(Message):
    """Says whether an event is stored, or a watcher's events up to `place`."""

    token: int
    stored: bool
    place: int = 0
