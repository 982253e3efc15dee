"""The `TRIGGERER_*` variables: a value that comes from a file, and names that mean nothing."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from triggerer.errors import UsageError

PREFIX = "TRIGGERER_"
FILE = "_FILE"
#: The starts of names whose rest is the user's.
_FAMILIES = ("CONN_", "VAR_")
#: Those of `serve`, and the one in which the chart keeps its database's password.
_NO_SETTINGS = ("DAGS", "ROLES", "DATABASE_SECRET")
_SERVICE_LINK = re.compile(r"_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$")
_MOST_BYTES = 64 * 1024


def _is_service_link(variable: str) -> bool:
    """Kubernetes sets these in every pod, for each Service whose name starts with triggerer."""
    is_address = variable.endswith("_PORT") and re.match("(tcp|udp|sctp)://", os.environ.get(variable, ""))
    return bool(is_address or _SERVICE_LINK.search(variable))


def read(variable: str) -> tuple[str, str]:
    """The name of what sets a variable, which may be its `_FILE` form, and the text. That is empty if neither does."""
    own = os.environ.get(variable, "").strip()
    if own and _is_service_link(variable):
        own = ""
    if not (path := os.environ.get(source := variable + FILE, "").strip()):
        return variable, own
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES or b"\0" in content:
            raise ValueError
        text = content.decode("utf-8-sig").strip()
    except (OSError, ValueError, RuntimeError) as error:  # The path is not shown: it may be the secret, by mistake.
        cause = getattr(error, "strerror", None) or "it is not a short text in UTF-8"
        raise UsageError(f"the file that {source} names cannot be read: {cause}") from None
    if not text:
        raise UsageError(f"the file that {source} names is empty")
    if own and own != text:
        raise UsageError(f"{source} and {variable} are both set, and differ; keep one")
    return source, text


class Unknown(NamedTuple):
    variable: str
    nearest: str
    is_slip: bool  # Whether `nearest` is surely what was meant.


def unknown(settings: Collection[str]) -> Iterator[Unknown]:
    """The variables with our prefix that nothing reads. `settings` are the names without it."""
    known = [*settings, *_NO_SETTINGS]
    for variable in sorted(name for name in os.environ if name.startswith(PREFIX)):
        name = variable.removeprefix(PREFIX)
        if name in known or name.removesuffix(FILE) in settings or name.startswith(_FAMILIES):
            continue
        if not _is_service_link(variable):
            nearest, is_slip = _nearest(name.upper(), os.environ[variable], [*settings, "DAGS", "ROLES"])
            ending = FILE if name.upper().endswith(FILE) and nearest in settings else ""
            yield Unknown(variable, PREFIX + nearest + ending, is_slip)


def _nearest(name: str, value: str, known: list[str]) -> tuple[str, bool]:
    if connection := re.fullmatch(r"(CON|CONN|CONNS|CONNECTIONS?)_(.+)", name):
        return f"CONN_{connection[2]}", False
    if re.match(r"\s*postgres(ql)?(\+\w+)?://", value, re.I):
        return "DATABASE_URL", True
    name = re.sub(r"^DB_", "DATABASE_", name.removesuffix(FILE))
    for meant in known:
        if meant.startswith(f"{name}_") or name.startswith(f"{meant}_"):
            return meant, meant not in _NO_SETTINGS  # Those may have come as flags.
    [meant] = difflib.get_close_matches(name, known, n=1, cutoff=0)
    return meant, abs(len(name) - len(meant)) <= 1 and difflib.SequenceMatcher(None, name, meant).ratio() >= 0.85
