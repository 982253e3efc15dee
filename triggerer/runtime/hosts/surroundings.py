"""Keeps what one task changes in its process from reaching the next."""

import os
import sys


class Surroundings:
    """Puts the environment, the folder, the umask and `sys.path` back as they were when it was entered.

    A DAG file is imported before that, so what it sets stays: it is imported only once.
    """

    def __init__(self) -> None:
        self._folder = os.open(".", os.O_RDONLY)
        self._environment: dict[bytes, bytes] = {}
        self._changed = True
        sys.addaudithook(self._hear)  # Comparing the environment would take longer than a short step.

    def _hear(self, event: str, _: object) -> None:
        if event == "os.putenv" or event == "os.unsetenv":
            self._changed = True

    def __enter__(self) -> None:
        if self._changed:
            self._environment, self._changed = dict(os.environb), False
        self._path, self._umask = list(sys.path), os.umask(0o077)
        os.umask(self._umask)

    def __exit__(self, *exception: object) -> None:
        os.fchdir(self._folder)
        os.umask(self._umask)
        sys.path[:] = self._path
        if self._changed:
            for name in os.environb.keys() - self._environment.keys():
                del os.environb[name]
            os.environb.update(self._environment)
            self._changed = False
