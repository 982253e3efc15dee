"""JSON as people type it, into a flag, a request or a form."""

import json
from typing import Any

from triggerer.authoring.errors import UsageError


def read_json(content: str | bytes, what: str) -> Any:
    """Bytes may be UTF-8, UTF-16 or UTF-32, with a byte order mark or without."""
    try:
        return json.loads(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
    except RecursionError:
        raise UsageError(f"{what} is nested too deeply") from None
    except UnicodeError:
        raise UsageError(f"{what} is not UTF-8; save or send it as that") from None
    except ValueError as error:
        raise UsageError(f'{what} is not JSON: {error}; write it like {{"key": "value"}}') from None
