"""The main loop of a pooled process: one request at a time, until the node lets it go."""

import contextlib
import signal
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from triggerer.authoring.context import Job
from triggerer.errors import CodeMissing
from triggerer.loading import modules
from triggerer.runtime import calls
from triggerer.runtime.callbacks import run_callback
from triggerer.runtime.dag_files.finding import find_dag
from triggerer.runtime.dag_files.inspecting import inspect_file
from triggerer.runtime.hosts.edits import Edits
from triggerer.runtime.hosts.link import LinkedHost
from triggerer.runtime.hosts.surroundings import Surroundings
from triggerer.runtime.messages import (
    Answer,
    Call,
    Done,
    Drop,
    Inspect,
    Loaded,
    Nudge,
    Reload,
    Report,
    RunCallback,
    Step,
    StepBatch,
    Waiting,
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
                modules.use_folder(self._folder)
                edits.look()

        self.listen(handle)
        self.send(Waiting(True))
        try:
            yield
        finally:
            self.send(Waiting(False))
            self.stop_listening()

    def serve(self, folder: Path, channel: socket.socket, output: int) -> None:
        """`channel` and `output`, the node's end of the pipe that this process prints to, are for batches."""
        # SIGTERM unwinds the user's code, so that its `finally` blocks run.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._folder, self._files = folder, set[str | None]()
        self._surroundings = Surroundings()
        while True:
            for message in self.receive():
                first, *rest = message.steps if type(message) is StepBatch else [message]
                answer = self._serve(first)
                for step in rest:
                    if type(answer) is not Done or not go_on(channel, output, answer):
                        break
                    answer = self._serve(step)
                if answer:
                    self.send(answer)

    def _serve(self, request: Any) -> Answer | None:
        if (job := getattr(request, "job", None)) and job.file not in self._files:
            with contextlib.suppress(CodeMissing):
                find_dag(job)
            self._files.add(job.file)
            self.send(Loaded(job.file))
        with self._surroundings:
            answer = self._answer(request)
        sys.stdout.flush()
        sys.stderr.flush()
        if self.counts:
            self.send_counts()
        return answer

    def _answer(self, request: Any) -> Answer | None:
        match request:
            case Step():
                self.skew, self.remote = request.skew, request.remote
                began = time.perf_counter()
                done = run_step(request.job, self.drive)
                done.seconds = time.perf_counter() - began
                return done
            case Call():
                return calls.run_call(request)
            case RunCallback():
                return run_callback(request)
            case Inspect():
                return inspect_file(request.file, self._folder)
        return None  # Meant for a wait that has just ended.
