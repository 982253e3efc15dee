"""What a node and its child processes say to each other: MessagePack, each message after its length."""

import functools
import struct
from collections.abc import Iterator
from typing import Any

import msgspec

from triggerer.authoring.context import Job
from triggerer.runtime.dag_files.outline import DagOutline
from triggerer.waits.options import Kind, Trouble

Stamp = tuple[int, int, int]  # Changes when a file does.


class Record(msgspec.Struct, array_like=True, gc=False):
    pass


class Outcome(Record):
    """The store's `outcome`: what a claim came to."""

    id: int
    token: int
    kind: Kind
    value: str | None = None
    error: str | None = None
    due: float | None = None
    memory: str | None = None
    kill: str | None = None  # The reason to give the trigger's `on_kill`.
    acked: bool = False  # The event will be acknowledged, so its source will not give it again.


class Deferral(Record):
    """The store's `deferral`. The node encrypts `about` and `spec`."""

    id: int
    token: int
    memory: str | None
    method: str
    kwargs: str | None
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


class Adoption(Record):
    id: int
    token: int
    spec: bytes
    moved: bool
    watcher: int | None
    memory: str | None
    report: str | None


class WatcherOutline(Record):
    asset: str
    name: str
    digest: str
    source: str | None
    queue: str
    classpath: str
    about: bytes
    spec: bytes


class Message(Record, tag=True):
    pass


# Requests to a pooled process, each with its answer.


class Step(Message):
    job: Job
    skew: float


class StepBatch(Message):
    """See `step_batches.py`."""

    steps: list[Step]


class Done(Message):
    outcome: Outcome | None = None
    deferral: Deferral | None = None
    seconds: float = 1  # How long the step took in its process.


class Call(Message):
    path: str
    job: Job | None
    label: str
    arguments: str
    as_check: bool
    memory: str | None


class Called(Message):
    value: str = ""  # Or the error's text, when there is `trouble`.
    memory: str | None = None
    trouble: Trouble | None = None
    retry_after: float | None = None


class RunCallback(Message):
    """Calls one `function` of a callback. With none, the answer's value is the names of them all, as JSON."""

    kind: str
    job: Job
    task_state: str
    detail: str | None
    spec: bytes | None
    function: str | None = None


class Inspect(Message):
    file: str


class Inspected(Message):
    dags: list[DagOutline] = []
    watchers: list[WatcherOutline] = []
    imports: list[str] = []  # The folder's other files that it uses.
    error: str | None = None


# To a process that runs waits.


class Adopt(Message):
    waits: list[Adoption]
    skew: float


class Drop(Message):
    tokens: list[int]
    give_back: bool = False


class Nudge(Message):
    kind: str
    tokens: list[int]


class Announce(Message):
    topic: str | None  # None: any topic may have been missed.


class Stored(Message):
    """Answers an outcome that asked for it, or a watcher's events up to `place`."""

    token: int
    stored: bool
    place: int = 0


class Reload(Message):
    pass


class Stop(Message):
    pass


class Reply(Message):
    id: int
    rows: list[list[Any]] = []
    called: Called | None = None
    error: str | None = None
    passing: bool = False


# To the node.


class Outcomes(Message):
    outcomes: list[Outcome]
    confirm: list[int]  # Tokens whose events have an `ack`.
    reports: list[tuple[int, str]]
    emitted: list[tuple[int, int, str | None, str]]  # A watcher's token, place, key and payload.
    printed: list[tuple[int, int, str]]  # A task, its try, and text.


class Report(Message):
    id: int
    text: str


class Ask(Message):
    id: int  # 0 when the asker blocks until the reply.
    question: str
    args: list[Any]
    patient: bool


class Forward(Message):
    id: int
    call: Call
    limit: float | None  # Seconds that it may run, once a process has it. Past them the reply has no `called`.


class Withdraw(Message):
    id: int


class Counts(Message):
    counts: list[tuple[str, str, int]]
    lag: float | None = None


class Stuck(Message):
    """A trigger of this kind goes on although it was cancelled."""

    kind: str


class Loaded(Message):
    """The process has imported the DAG file of its request, and now starts on the request itself."""

    file: str | None


class Opened(Message):
    """An import has read a path in the DAG folder, as it was at `stamp`."""

    path: str
    stamp: Stamp


class Waiting(Message):
    """The step has begun or ended a wait on the worker, during which it can be nudged or dropped."""

    active: bool
    seconds: float | None = None  # If it is still waiting after this long, it hangs, and `overdue` is its outcome.
    overdue: Outcome | None = None


class Stopped(Message):
    pass


Answer = Done | Called | Inspected
ToChild = (
    Step | StepBatch | Call | RunCallback | Inspect | Adopt | Drop | Nudge | Announce | Stored | Reload | Stop | Reply
)
ToNode = Answer | Outcomes | Report | Ask | Forward | Withdraw | Counts | Stuck | Loaded | Opened | Waiting | Stopped

_LENGTH = struct.Struct("<I")
pack = msgspec.msgpack.Encoder().encode


def frame(message: Message) -> bytes:
    body = pack(message)
    return _LENGTH.pack(len(body)) + body


@functools.cache
def decoder_of(kinds: Any) -> msgspec.msgpack.Decoder[Any]:
    """Making one takes longer than a fork, so it is made once."""
    return msgspec.msgpack.Decoder(kinds)


class Reader:
    """Turns a stream of bytes back into messages."""

    def __init__(self, kinds: Any) -> None:
        self._decode = decoder_of(kinds).decode
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Any]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4 and len(buffer) >= (end := 4 + _LENGTH.unpack_from(buffer)[0]):
            body = buffer[4:end]
            del buffer[:end]
            yield self._decode(body)
