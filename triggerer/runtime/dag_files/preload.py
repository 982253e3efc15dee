"""Imports ahead of time what a folder's DAG files will, for a process whose forks will each read one."""

import contextlib
import functools
import gc
import importlib
import itertools
import re
from pathlib import Path

from triggerer.authoring import templates
from triggerer.authoring.checks import known_parameters
from triggerer.errors import is_users_file
from triggerer.loading.namesakes import PACKAGES

_SAMPLE_FILES = 200
_HEAD_CHARS = 4096


def _words_in(folder: Path) -> set[str]:
    words: set[str] = set()
    for path in itertools.islice(filter(Path.is_file, folder.rglob("*.py")), _SAMPLE_FILES):
        with contextlib.suppress(OSError), path.open(errors="replace") as file:
            words.update(re.findall(r"\w+", file.read(_HEAD_CHARS)))
    return words


@functools.cache
def for_reading(folder: Path) -> None:
    """Only names that the files themselves mention, and none of the user's own code."""
    with contextlib.suppress(ImportError, OSError):  # Each file that meets the error reports it.
        words = _words_in(folder)
        for package in map(importlib.import_module, words.intersection(PACKAGES)):
            for name in words.intersection(getattr(package, "__all__", ())):
                getattr(package, name)
    templates.check("{{ ds }}", "", None)
    known_parameters()
    is_users_file(__file__)
    gc.freeze()
