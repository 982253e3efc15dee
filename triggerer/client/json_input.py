"""JSON as people type it, into a flag, a request or a form."""

import json
import math
from collections import Counter
from typing import Any

from triggerer.errors import UsageError


def read_json(content: str | bytes, what: str) -> Any:
    """Bytes may be UTF-8, UTF-16 or UTF-32, with a byte order mark or without."""

    def number(text: str) -> float:
        if not math.isfinite(value := float(text)):
            raise UsageError(f"{what} holds {text:.40}, which is no finite number; write null, or quote it")
        return value

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UsageError(f"{what} has the key {key!r:.100} twice in one object; keep one")
        return found

    try:
        data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
        return json.loads(data, parse_float=number, parse_constant=number, object_pairs_hook=members)
    except RecursionError:
        raise UsageError(f"{what} is nested too deeply") from None
    except UnicodeError:
        raise UsageError(f"{what} is not UTF-8; save or send it as that") from None
    except ValueError as error:
        raise UsageError(f'{what} is not JSON: {error}; write it like {{"key": "value"}}') from None
