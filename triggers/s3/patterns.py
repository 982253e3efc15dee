"""What a sensor's `bucket_key` names: an exact key, a shell pattern or a regular expression. No I/O."""

import fnmatch
import re
from collections.abc import Iterable
from typing import NamedTuple

from triggerer import UsageError

MAX_KEYS = 10_000
MAX_KEY_BYTES = 1024

_URL = re.compile(r"s3[an]?://([^/]*)/?(.*)", re.I | re.S)
_BUCKET = re.compile(r"[\w.:-]{1,255}|arn:\S+", re.A)
_LITERAL = re.compile(r"(?:(?:[^\\.^$*+?{}\[\]|()]|\\[^A-Za-z0-9])(?![*?{]))*", re.S)
#: How the key of an empty object that stands for a folder ends: from the console, and from Hadoop and EMR.
_MARKERS = ("/", "_$folder$")


def is_marker(key: str, pattern: str = "") -> bool:
    """Whether a key only stands for a folder, and so is no data. A pattern that ends as it does asks for it."""
    return key.endswith(_MARKERS) and not any(key.endswith(end) and pattern.endswith(end) for end in _MARKERS)


class Pattern(NamedTuple):
    regex: re.Pattern[str]
    plain: str  # Its text, for `is_marker`.

    def match(self, key: str) -> bool:
        return self.regex.match(key) is not None and not is_marker(key, self.plain)


class Target(NamedTuple):
    """One entry of `bucket_key`. Every key that it matches begins with `start`, which for an exact key is all of it."""

    bucket: str
    text: str
    start: str
    pattern: Pattern | None = None

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.text}"


def locate(key: object, bucket_name: str | None, parameter: str = "bucket_key") -> tuple[str, str]:
    """The bucket and the key. A URL is not parsed as one, since "?", "#" and "%" are ordinary in keys."""
    if not isinstance(key, str):
        raise UsageError(f"{parameter} must be text; got {key!r:.200}")
    if url := _URL.match(key):
        if bucket_name:
            raise UsageError(f"{parameter} is the URL {key!r}, so leave out bucket_name, or give only the key")
        bucket_name, key = url.groups()
    elif not bucket_name:
        raise UsageError(f"{parameter} must be a URL such as s3://bucket/key when there is no bucket_name; got {key!r}")
    if not isinstance(bucket_name, str) or not _BUCKET.fullmatch(bucket_name.strip()):
        raise UsageError(f"{bucket_name!r} is no bucket's name; give the name alone, with no s3:// and no slash")
    return bucket_name.strip(), key


def targets_of(bucket_key: str | Iterable[str], bucket_name: str | None, wildcard: bool, regex: bool) -> list[Target]:
    keys = sorted(bucket_key, key=str) if isinstance(bucket_key, set) else bucket_key
    keys = keys if isinstance(keys, list | tuple) else [keys]
    if not 0 < len(keys) <= MAX_KEYS:
        raise UsageError(f"bucket_key must have 1 to {MAX_KEYS:,} keys; got {len(keys):,}")
    return list(dict.fromkeys(_target(*locate(key, bucket_name), wildcard, regex) for key in keys))


def _target(bucket: str, text: str, wildcard: bool, regex: bool) -> Target:
    if wildcard:
        pattern = Pattern(re.compile(fnmatch.translate(text)), text)
        target = Target(bucket, text, re.split(r"[*?\[]", text, maxsplit=1)[0], pattern)
    elif regex:
        plain = re.sub(r"\\Z\Z|\$\Z|\\(.)", r"\1", text)
        try:
            target = Target(bucket, text, literal_start(text), Pattern(re.compile(text), plain))
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"bucket_key {text!r} is no regular expression: {error}") from None
    else:
        target = Target(bucket, text, text)
    if not text or len(target.start.encode(errors="replace")) > MAX_KEY_BYTES:
        raise UsageError(f"a key has 1 to {MAX_KEY_BYTES:,} bytes; got {str(target)!r:.200}")
    if target.pattern and is_directory_bucket(bucket):
        return target._replace(start=folder_of(target.start))
    return target


def literal_start(regex: str) -> str:
    """Text that every match of `regex` begins with, so that the rest of the bucket need not be listed."""
    if _has_outer_choice(regex):
        return ""
    literal = _LITERAL.match(regex.removeprefix("^"))
    return re.sub(r"\\(.)", r"\1", literal[0], flags=re.S) if literal else ""


def _has_outer_choice(regex: str) -> bool:
    """Whether "|" may stand outside every group. A comment can hide a bracket or part a letter from its "*"."""
    if "#" in regex:
        return True
    depth = 0
    for mark in re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", "", regex, flags=re.S):
        depth += (mark == "(") - (mark == ")")
        if mark == "|" and depth <= 0:
            return True
    return False


def is_directory_bucket(bucket: str) -> bool:
    """S3 Express lists in no order, and only whole folders."""
    return bucket.endswith(("--x-s3", "--xa-s3"))


def folder_of(key: str) -> str:
    return key[: key.rfind("/") + 1]
