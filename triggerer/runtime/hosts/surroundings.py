"""Keeps what one task or one DAG file changes in its process from reaching the others."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import NamedTuple


class State(NamedTuple):
    environment: dict[bytes, bytes]
    path: list[str]
    folder: str | None  # None for the one that the process started in, which may have lost its name since.
    umask: int

    def changed(self, before: State, after: State) -> State:
        """This state, with the changes that lead from `before` to `after`."""
        if before == after:
            return self
        old, new = before.environment, after.environment
        kept = {name: value for name, value in self.environment.items() if name in new or name not in old}
        first = next((at for at, entry in enumerate(after.path) if entry in before.path[:1]), 0)
        appended = [entry for entry in after.path[first:] if entry not in before.path]
        return State(
            kept | dict(new.items() - old.items()),
            [*after.path[:first], *self.path, *appended],
            self.folder if after.folder == before.folder else after.folder,
            self.umask if after.umask == before.umask else after.umask,
        )


class Surroundings:
    """The environment, `sys.path`, the working folder and the umask. Forks inherit this, with all that it knows."""

    def __init__(self) -> None:
        self._environment: dict[bytes, bytes] | None = None  # None once it may have changed.
        self._home = os.open(".", os.O_RDONLY)
        self.shared = self.now()
        self.own: dict[str | None, tuple[State, State]] = {}  # By DAG file: without and with what it sets itself.
        sys.addaudithook(self._hear)  # Comparing the environment would take longer than a short step.

    def _hear(self, event: str, _: object) -> None:
        if event == "os.putenv" or event == "os.unsetenv":
            self._environment = None

    def now(self) -> State:
        if self._environment is None:
            self._environment = dict(os.environb)
        os.umask(umask := os.umask(0o077))
        folder = None
        with contextlib.suppress(OSError):
            folder = None if os.path.samestat(os.stat("."), os.stat(self._home)) else os.getcwd()
        return State(self._environment, list(sys.path), folder, umask)

    def enter(self, file: str | None) -> None:
        """Make them what the file's code expects, whatever ran before."""
        state = self.shared.changed(*self.own[file]) if file in self.own else self.shared
        os.fchdir(self._home)
        if state.folder:
            with contextlib.suppress(OSError):
                os.chdir(state.folder)
        os.umask(state.umask)
        sys.path[:] = state.path
        if self._environment is not state.environment:
            for name in os.environb.keys() - state.environment.keys():
                del os.environb[name]
            os.environb.update(state.environment.items() - os.environb.items())
            self._environment = state.environment
