"""What a worker, a trigger and a check process tell each other."""

from typing import Any

import msgspec

#: The XCom that holds a `Progress`. Airflow replaces a deferral's own arguments when it times out, and clears XComs
#: between tries, so this is the one place that lasts exactly as long as a try.
PROGRESS_KEY = "triggerer_wait"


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


class Check(msgspec.Struct, tag=True):
    wait: str
    where: str
    finish: bool
    seconds: float
    progress: Progress | None


class Checked(msgspec.Struct, tag=True):
    """With no `due`, the wait in the triggerer is over."""

    progress: Progress | None = None
    due: float | None = None
    error: str = ""
    blocked: float = 0  # Seconds in which the check used no CPU.


class Stale(msgspec.Struct, tag=True):
    """The process has code that was edited since, and has not made the check."""


class Line(msgspec.Struct, tag=True):
    text: str


class Relayed(msgspec.Struct, tag=True):
    """A request to Airflow 3's supervisor, or its reply. With no `kind`, the reply is None."""

    kind: str = ""
    fields: bytes = b""
    raised: bool = False
    refused: bool = False


HEADER_BYTES = 4
decode = msgspec.msgpack.Decoder(Check | Checked | Stale | Line | Relayed).decode


def frame(message: msgspec.Struct) -> bytes:
    body = msgspec.msgpack.encode(message)
    return len(body).to_bytes(HEADER_BYTES) + body
