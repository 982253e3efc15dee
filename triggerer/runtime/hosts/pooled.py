"""The main loop of a pooled process: one request at a time, until the node lets it go."""

import asyncio
import contextlib
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from triggerer.authoring import templates
from triggerer.authoring.checks import known_parameters
from triggerer.authoring.context import Job
from triggerer.loading import modules
from triggerer.runtime import calls
from triggerer.runtime.callbacks import run_callback
from triggerer.runtime.dag_files import inputs
from triggerer.runtime.dag_files.finding import find_dag
from triggerer.runtime.dag_files.importing import ImportWatch
from triggerer.runtime.dag_files.inspecting import inspect_file
from triggerer.runtime.dag_files.packing import find_packed
from triggerer.runtime.dag_files.scripts import as_script
from triggerer.runtime.event_runs import name_runs
from triggerer.runtime.hosts.edits import Edits
from triggerer.runtime.hosts.forking import fork_hazard, open_descriptors
from triggerer.runtime.hosts.link import LinkedHost
from triggerer.runtime.hosts.preparing import prepare_file
from triggerer.runtime.hosts.surroundings import Surroundings
from triggerer.runtime.messages import (
    Answer,
    Call,
    Done,
    Drop,
    Forget,
    Inspect,
    Loaded,
    NameRuns,
    Nudge,
    Prepare,
    Prepared,
    Reload,
    Report,
    RunCallback,
    Spent,
    Step,
    StepBatch,
    Waiting,
    file_of,
)
from triggerer.runtime.step_batches import go_on
from triggerer.runtime.steps import run_step
from triggerer.waits.loop import WaitLoop
from triggerer.waits.records import Claim, Deferral, News, Stored
from triggerer.waits.store import Answer as Answered
from triggerer.waits.store import WaitStore
from triggerer.waits.wait import Wait


class _StepWait(WaitStore):
    """The store as a step sees it: its task's one wait, reached through the node."""

    def __init__(self, host: LinkedHost, job: Job, deferral: Deferral | None, sensor: str | None) -> None:
        self._host, self._job, self._deferral, self._sensor = host, job, deferral, sensor

    async def claim(self, holding: int, most: int) -> list[Claim]:
        new, self._deferral = self._deferral, None
        return [Claim(*row) for row in self._host.ask("hold_wait", self._job.id, self._job.token, new)]

    async def renew(self, held: Mapping[int, int]) -> list[Claim]:
        return await self.claim(1, 1)

    def report(self, news: News, answer: Answered) -> None:
        for wait_id, text in news.reports:
            self._host.send(Report(wait_id, text))
        for outcome in news.outcomes:
            [(held,)] = self._host.ask("report_wait", outcome, self._sensor)
            if outcome.kind == "event":
                answer(Stored(outcome.token, held))

    async def hand_back(self) -> None:
        """The step's own outcome does."""


class PooledHost(LinkedHost):
    #: What imports DAG files. Another needs the same `load_file`, `is_loaded`, `forget_files` and `file_of`.
    loader: Any = modules

    def store_of(self, job: Job, deferral: Deferral | None, sensor: str | None) -> WaitStore:
        return _StepWait(self, job, deferral, sensor)

    @contextlib.contextmanager
    def attending(self, driver: WaitLoop, wait: Wait, may_hand_back: bool) -> Iterator[None]:
        edits = Edits(driver, lambda _: driver.drop(wait.token, give_back=True))

        def handle(message: Any) -> None:
            if isinstance(message, Nudge):
                driver.nudge(message.kind, message.tokens)
            elif isinstance(message, Drop) and wait.token in message.tokens and may_hand_back:
                driver.drop(wait.token, give_back=True)
            elif isinstance(message, Reload) and may_hand_back:
                if inputs.were_touched(message.changed):
                    modules.use_folder(self._folder)
                    self.send(Spent())
                edits.look()

        def count() -> None:
            if self.counts:
                self.send_counts()
            asyncio.get_running_loop().call_later(1, count)  # The loop ends with the wait.

        count()
        self.listen(handle)
        self.send(Waiting(True))
        try:
            yield
        finally:
            self.send(Waiting(False))
            self.stop_listening()

    def serve(self, folder: Path, surroundings: Surroundings, channel: socket.socket, output: int) -> None:
        """Returns if this process is to be a parent.

        `channel` and `output`, the node's end of the pipe that this process prints to, are for batches.
        """
        # SIGTERM unwinds the user's code, so that its `finally` blocks run.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._folder, self._surroundings, self._files = folder, surroundings, set[str | None]()
        self._size_at_birth = _address_space()
        while True:
            for message in self.receive():
                if type(message) is Forget:
                    self.loader.forget_files(message.files)
                    self._files.difference_update(message.files)
                    continue
                if type(message) is Prepare:
                    self.send(self._prepare(message))
                    return
                first, *rest = message.steps if type(message) is StepBatch else [message]
                answer = self._serve(first)
                for step in rest:
                    if type(answer) is not Done or self._is_spent or not go_on(channel, output, answer):
                        break
                    answer = self._serve(step)
                if answer:
                    if self._is_spent:
                        self.send(Spent())
                    self.send(answer)

    def _watching(self, file: str | None) -> ImportWatch:
        return ImportWatch(self._surroundings, file, self.loader.file_of)

    def _prepare(self, request: Prepare) -> Prepared:
        descriptors, failed, began = open_descriptors(), False, time.perf_counter()
        with self._watching(request.code if isinstance(request.code, str) else None) as watch:
            try:
                if isinstance(request.code, str):
                    prepare_file(self.loader.load_file(request.code))
                else:
                    __import__(request.code[0], {"__name__": __name__}, fromlist=request.code[1])
            except BaseException:  # Whoever needs the code meets the error again, and reports it.
                failed = True
        known_parameters()  # Worked out once here, and not in each fork.
        if "jinja2" in sys.modules:
            templates.check("{{ ds }}", "", None)
        _flush()
        return Prepared(failed, watch.clashes, fork_hazard(descriptors), watch.slow, time.perf_counter() - began)

    @property
    def _is_spent(self) -> bool:
        """Whether it has used up half the room that it had under a limit, so that a leak fails nobody else."""
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        return limit != resource.RLIM_INFINITY and 2 * _address_space() > limit + self._size_at_birth

    def _serve(self, request: Any) -> Answer | None:
        if (file := file_of(request)) and file not in self._files:
            if not self.loader.is_loaded(file):
                with self._watching(file), contextlib.suppress(Exception, SystemExit):
                    find_dag(request.job) if getattr(request, "job", None) else self.loader.load_file(file)
            self.send(Loaded(file))
            self._files.add(file)
        self._surroundings.enter(file)
        answer = self._answer(request)
        _flush()
        if self.counts:
            self.send_counts()
        return answer

    def _answer(self, request: Any) -> Answer | None:
        match request:
            case Step():
                self.skew, self.remote = request.skew, request.remote
                began = time.perf_counter()
                done = run_step(request.job, self.drive)
                if self.leave_wait():  # A thread may still be driving it.
                    self.send(Spent())
                done.seconds = time.perf_counter() - began
                return done
            case Call():
                return calls.run_call(request, find_packed)
            case RunCallback():
                return run_callback(request)
            case NameRuns():
                return name_runs(request)
            case Inspect():
                with self._watching(request.file) as watch:
                    found = as_script(self._folder, request.file) or inspect_file(request.file)
                found.slow, found.clashes = watch.slow, watch.clashes
                return found
        return None  # Meant for a wait that has just ended.


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _address_space() -> int:
    try:
        file = os.open("/proc/self/statm", os.O_RDONLY)
    except OSError:
        return 0
    pages = os.read(file, 64).split()[0]
    os.close(file)
    return int(pages) * resource.getpagesize()
