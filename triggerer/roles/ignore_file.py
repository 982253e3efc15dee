"""`.triggererignore`: gitignore's patterns, which here also match at any depth, and with a `*` across slashes."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

IGNORE_FILE = ".triggererignore"
_MOST_STARS = 6  # Of a line, that may match slashes. Each doubles its patterns.


def ignore_rule(folder: Path) -> Callable[[str], bool]:
    """Whether the ignore file names a path within the folder, or one of the folders on that path."""
    try:
        return _rule((folder / IGNORE_FILE).read_bytes())
    except OSError:
        return lambda path: False


@functools.lru_cache(maxsize=4)
def _rule(content: bytes) -> Callable[[str], bool]:
    from pathspec import PathSpec, Pattern  # On use: most folders have no such file.

    # PowerShell writes UTF-16. A letter of some other code page becomes a wildcard, so that its line still matches.
    text = content.decode(json.detect_encoding(content), "replace").replace("\ufffd", "?")
    patterns: list[Pattern] = []
    for line in map(str.strip, text.splitlines()):
        if not line.startswith("#"):
            with suppress(ValueError, re.error):  # As in git, a line that is no pattern matches nothing.
                patterns += PathSpec.from_lines("gitignore", _as_gitignore(line)).patterns
    return functools.lru_cache(maxsize=16384)(PathSpec(patterns).match_file)


def _as_gitignore(line: str) -> Iterator[str]:
    negation, path = "!" * line.startswith("!"), line.removeprefix("!").replace("\\", "/")
    start = "/" if path.startswith(("/", "./")) else "**/"
    if name := path.removeprefix("./").strip("/"):
        name = re.sub(r"\*{2,}(?!/)|(?<=[^/*])\*{2,}", "*", name)  # Only `**/` means more than one star does.
        first, *rest = re.split(r"(?<!\*)\*(?!\*)", name, maxsplit=_MOST_STARS)
        for stars in itertools.product(("*", "*/**/*"), repeat=len(rest)):
            yield negation + start + first + "".join(map(str.__add__, stars, rest))
