"""Keeps secrets out of logs, errors and pages."""

import functools
import json
import math
import os
import re
import time
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from triggerer.connections import mounted, secrets
from triggerer.connections.connection import PREFIXES, all_secrets, typed_password
from triggerer.connections.variable import PREFIXES as VARIABLE_PREFIXES
from triggerer.connections.variable import all_variables

_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}:)[^\s/]{1,500}(@)")
_PASSWORD_OPTION = re.compile(r"(?:^|\s)\w*password\s*=\s*(?:'((?:\\.|[^'\\])*)'|(\S+))|[?&]\w*password=([^&]+)")
_LOOK_SECONDS = 1  # At files that no code of ours has read: a task may print one itself.


def _configured() -> Iterator[str]:
    yield from all_secrets()
    for key, text in all_variables():
        yield from secrets.secrets_in({key: text})
    for variable, text in list(os.environ.items()):
        if variable.startswith("TRIGGERER_"):
            yield from typed_password(text)
        if variable == "PGPASSWORD":
            yield text
        if variable == "TRIGGERER_DATABASE_URL":
            yield from map("".join, _PASSWORD_OPTION.findall(text))
        if variable.startswith(("TRIGGERER_", "AWS_")) and re.search("SECRET|TOKEN$", variable):
            yield from [] if variable.startswith((*PREFIXES, *VARIABLE_PREFIXES)) else text.split(",")


class _Masker:
    def __init__(self) -> None:
        self._configured: set[str] = set()
        self._look_at = 0.0
        self._remembered: tuple[str, ...] | None = None
        self._spellings: list[str] = []

    def spellings(self) -> list[str]:
        """Longest first, since one secret may be a part of another."""
        if (now := time.monotonic()) >= self._look_at:
            found = set(_configured())
            if found != self._configured:
                secrets.remember(self._configured - found)  # Tasks may still hold them.
                self._configured, self._remembered = found, None
            has_files = mounted.connections_folder() or mounted.variables_folder()
            self._look_at = now + _LOOK_SECONDS if has_files else math.inf
        if self._remembered is not (remembered := secrets.remembered):
            spellings = {each for secret in (*self._configured, *remembered) for each in _spellings_of(secret)}
            self._spellings, self._remembered = sorted(spellings, key=len, reverse=True), remembered
        return self._spellings


@functools.lru_cache(maxsize=4 * secrets.MOST_REMEMBERED)
def _spellings_of(secret: str) -> set[str]:
    quoted = quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")
    return {secret, *quoted, json.dumps(secret)[1:-1], repr(secret)[1:-1]} if secret.strip() else set()


_masker = _Masker()


def mask(text: str) -> str:
    """`text` with the secrets that this process knows, and any password in a URL, replaced by `***`."""
    for secret in _masker.spellings():
        if secret in text:
            is_short = len(secret) <= secrets.SHORT
            text = (
                re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text) if is_short else text.replace(secret, "***")
            )
    return _URL_PASSWORD.sub(r"\1***\2", text) if "@" in text else text
