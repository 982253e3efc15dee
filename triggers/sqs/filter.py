"""Which SQS messages a wait or a watcher wants."""

import functools
import json
from typing import Any

from triggerer import UsageError
from triggerer.sdk import load_driver, one_of

KINDS = ("literal", "jsonpath", "jsonpath-ext")


class Unreadable(Exception):
    """A message is not in the form that its reader needs."""


@functools.lru_cache(maxsize=16)
def parse_json(body: str) -> Any:
    """Cached, since every reader of a queue looks at the same few messages in turn. Do not change the result."""
    try:
        return json.loads(body.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        raise Unreadable("its body is not JSON") from None


@functools.lru_cache(maxsize=256)
def _compile(kind: str, expression: str) -> Any:
    parser = load_driver("jsonpath_ng.ext" if kind == "jsonpath-ext" else "jsonpath_ng", "sqs")
    try:
        return parser.parse(expression)
    except Exception as error:
        hint = "; filters need message_filtering='jsonpath-ext'" if kind == "jsonpath" and "?" in expression else ""
        raise UsageError(f"message_filtering_config {expression!r} is no JSONPath ({error}){hint}") from None


class MessageFilter:
    def __init__(self, kind: str | None, match_values: Any, config: str | None) -> None:
        self._kind = None if kind is None else one_of(kind, "message_filtering", KINDS)
        several = isinstance(match_values, list | tuple | set | frozenset)
        self._values = None if match_values is None else list(match_values) if several else [match_values]
        if self._kind is None and (self._values is not None or config is not None):
            raise UsageError(f"a filter's values and path have no effect without message_filtering, one of {KINDS}")
        if self._kind == "literal" and (self._values is None or not all(type(each) is str for each in self._values)):
            raise UsageError("message_filtering='literal' needs the bodies, as text, in message_filtering_match_values")
        self._path = None
        if self._kind in KINDS[1:]:
            if not isinstance(config, str) or not config.strip():
                raise UsageError(f"message_filtering={self._kind!r} needs a path in message_filtering_config")
            self._path = _compile(self._kind, config.strip())

    def matches(self, body: str) -> bool:
        if self._path is None:
            return self._values is None or body in self._values
        document = parse_json(body)
        try:
            found = self._path.find(document)
        except Exception as error:  # jsonpath-ng raises on a shape that the path does not expect.
            raise Unreadable(f"the path does not fit its body ({type(error).__name__})") from None
        return any(self._values is None or each.value in self._values for each in found)
