"""Imports users' code once, in a parent, so that the processes that run it are forks that share its memory.

A parent never changes. To add a DAG file or a module, a fork of it imports that, and replaces it if all went well. So
an import that hangs, crashes, starts a thread or leaves a connection open harms no other. Such a file has no parent:
each process that needs it imports it.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import socket
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import structlog

from triggerer.loading.modules import reaches_all
from triggerer.roles.children.child import Child
from triggerer.roles.children.imports import Turns
from triggerer.roles.children.zygote import Zygote
from triggerer.runtime.hosts.forking import POOLED
from triggerer.runtime.messages import Forget, Import, Prepare, Prepared

_MOST_PARENTS = 4
_DOUBT_SECONDS = 5
_CHEAP_SECONDS, _UNUSED_SECONDS = 0.1, 5
_RENEWED_AT = 0.75  # Of `max_age`. From then on, a file that is used is imported afresh while the old import serves.

log = structlog.get_logger()


@dataclass(eq=False)
class Version:
    """One import of a DAG file, for as long as it is the one to use."""

    file: str
    renew_at: float
    shared: bool = True  # Whether a parent has it.
    broken: bool = False
    current: bool = True
    made: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Contents:
    """What a parent has imported, and so what each of its forks starts with."""

    born: float = field(default_factory=time.monotonic)  # When the first of its line was forked from the zygote.
    files: dict[str, Version] = field(default_factory=dict)
    imports: frozenset[Import] = frozenset()
    inputs: frozenset[str] = frozenset()  # The folder's paths that it rests on, other than as DAG files.
    seconds: float = 0  # That its imports took.

    def is_touched(self, changed: set[str]) -> bool:
        return not changed.isdisjoint(self.inputs) or reaches_all(changed)


def _dismiss(parent: Child) -> None:
    """It leaves once it has made the forks that it owes. A kill could lose the news of a fork's exit."""
    with contextlib.suppress(OSError):
        parent.channel.ours.shutdown(socket.SHUT_WR)


class Parents:
    def __init__(self, zygote: Zygote, timeout: float) -> None:
        self._zygote, self._turns = zygote, Turns(1, timeout)
        self.max_age = math.inf
        self._parents: dict[Child, Contents] = {}  # The newest is last.
        self._versions: dict[str, Version] = {}
        self._loading: dict[str, asyncio.Task[None]] = {}
        self._forked_at = 0.0
        self._unfit: set[Import] = set()
        self._changes: dict[object, set[str]] = {}  # For each import under way, what has changed since it began.

    def version(self, file: str) -> Version | None:
        """None if it must be loaded first."""
        if (version := self._versions.get(file)) and version.renew_at < time.monotonic():
            self.load(file)
        return version

    def load(self, file: str) -> asyncio.Task[None]:
        if file not in self._loading:
            self._loading[file] = asyncio.create_task(self._load(file))
        return self._loading[file]

    async def fork(self, version: Version | None = None) -> tuple[Child, Contents]:
        """A process with this version of a file; failing that, with as much of users' code as can be had."""
        while True:
            with_it = [each for each, has in self._parents.items() if version in has.files.values()]
            with contextlib.suppress(ProcessLookupError):
                return await self._fork(next(reversed(with_it or self._parents), None))

    async def _fork(self, parent: Child | None) -> tuple[Child, Contents]:
        contents, self._forked_at = self._parents[parent] if parent else Contents(), time.monotonic()
        try:
            return await self._zygote.start(POOLED, parent), contents
        except ProcessLookupError:
            self._drop(parent)
            raise

    async def _load(self, file: str) -> None:
        try:
            prepared = await self._add(file)
            if prepared.hazard:
                log.info(f"each process imports this DAG file by itself, since it {prepared.hazard}", file=file)
                await self.share(prepared.slow)
            if prepared.hazard or prepared.failed:
                self._use(Version(file, time.monotonic() + self.max_age, shared=False, broken=prepared.failed))
        finally:
            del self._loading[file]

    async def share(self, imports: Iterable[Import]) -> None:
        """Have these in the newest parent, as far as forks can share them."""
        for each in imports:
            if each not in self._unfit and ((prepared := await self._add(each)).failed or prepared.hazard):
                self._unfit.add(each)

    async def _add(self, code: str | Import) -> Prepared:
        """Try the parents that are fit to build on, newest first, and then the zygote."""
        if sys.platform != "linux":  # Only there can the zygote adopt a parent's forks.
            return Prepared(hazard="runs on a system other than Linux")
        async with self._turns.turn() as give_up:
            young = time.monotonic() - self.max_age * _RENEWED_AT
            # Helpers that an earlier version of the file has used may remember it.
            bases = [each for each, has in self._parents.items() if has.born > young and code not in has.files]
            if not isinstance(code, str):
                if bases and code in self._parents[bases[-1]].imports:
                    return Prepared()
                return await self._build_on(bases[-1] if bases else None, code, give_up)
            for base in reversed(bases):
                if base in self._parents:
                    prepared = await self._build_on(base, code, give_up)
                    if not prepared.failed and not prepared.clashes:
                        return prepared
            return await self._build_on(None, code, give_up)

    async def _build_on(self, base: Child | None, code: str | Import, give_up: Callable[[], None]) -> Prepared:
        with contextlib.ExitStack() as stack, contextlib.ExitStack() as unless_kept:
            changed = self._changes[stack] = set()
            stack.callback(self._changes.pop, stack)
            try:
                child, old = await self._fork(base)
            except ProcessLookupError:
                return Prepared(failed=True)
            unless_kept.callback(child.kill)
            child.send(Forget([file for file, version in old.files.items() if not version.current]))
            child.on_output = lambda text: log.debug(text.rstrip(), importing=code)
            prepared: Prepared = await self._turns.ask(child, Prepare(code), give_up) or Prepared(failed=True)
            if code in changed or not changed.isdisjoint(child.inputs) or old.is_touched(changed):
                return Prepared()  # Overtaken by an edit. Whoever still needs it asks again.
            if prepared.failed or prepared.clashes or prepared.hazard:
                return prepared
            unless_kept.pop_all()
        files, imports = old.files, old.imports
        if isinstance(code, str):
            self._use(version := Version(code, old.born + self.max_age * _RENEWED_AT))
            files = files | {code: version}
        else:
            imports |= {code}
        inputs = old.inputs | child.inputs - {code}
        self._parents[child] = Contents(old.born, files, imports, inputs, old.seconds + prepared.seconds)
        child.exited.add_done_callback(lambda _: self._drop(child))
        if base and self._parents.pop(base, None):
            _dismiss(base)
        if len(self._parents) > _MOST_PARENTS:
            for file in self._drop(min(list(self._parents)[:-1], key=lambda each: len(self._parents[each].files))):
                self._use(Version(file, time.monotonic() + self.max_age, shared=False))
        return prepared

    def _use(self, version: Version) -> None:
        self._outdate(version.file)
        self._versions[version.file] = version

    def _outdate(self, file: str) -> None:
        if version := self._versions.pop(file, None):
            version.current = False

    def _drop(self, parent: Child | None) -> list[str]:
        """Returns the files that no other parent has."""
        if not parent or not (contents := self._parents.pop(parent, None)):
            return []
        _dismiss(parent)
        others = {version for each in self._parents.values() for version in each.files.values()}
        lost = [file for file, version in contents.files.items() if version.current and version not in others]
        for file in lost:
            self._outdate(file)
        return lost

    def code_changed(self, paths: set[str]) -> None:
        for changed in self._changes.values():
            changed |= paths
        for file, version in list(self._versions.items()):
            if file in paths or version.broken:  # Any change may mend a broken file.
                self._outdate(file)
        self._unfit.clear()
        self._drop_all(lambda contents: contents.is_touched(paths))

    def doubt(self, version: Version) -> None:
        """The file lacked a task. What it defines may depend on something outside the folder."""
        version.renew_at = min(version.renew_at, version.made + _DOUBT_SECONDS)

    def trim(self) -> None:
        """Let old parents go; and one that saves less than it costs, whose files each process can import by itself."""
        for parent, contents in list(self._parents.items()):
            if contents.seconds < _CHEAP_SECONDS and self._forked_at < time.monotonic() - _UNUSED_SECONDS:
                del self._parents[parent]
                _dismiss(parent)
                for version in contents.files.values():
                    version.shared = False
        self._drop_all(lambda contents: contents.born < time.monotonic() - self.max_age)

    def close(self) -> None:
        self._unfit.clear()
        self._drop_all(lambda contents: True)

    def _drop_all(self, is_stale: Callable[[Contents], bool]) -> None:
        for parent, contents in list(self._parents.items()):
            is_unused = contents.files and not any(version.current for version in contents.files.values())
            if is_stale(contents) or is_unused:
                self._drop(parent)
