"""Stored values as people may see them."""

from typing import Any

from triggerer import values
from triggerer.connections.masking import mask


def masked(value: Any) -> Any:
    """Plain JSON with the secrets in its texts masked."""
    if isinstance(value, dict):
        return {mask(key): masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def shown(stored: str | None) -> Any:
    """A stored value as plain JSON for people to look at."""
    return masked(values.as_json(values.decode(stored)))
