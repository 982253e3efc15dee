"""The main loop of a pooled process: one request at a time, until the node lets it go."""

import contextlib
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from triggerer.errors import CodeMissing
from triggerer.runtime import calls
from triggerer.runtime.callbacks import run_callback
from triggerer.runtime.dag_files.finding import find_dag
from triggerer.runtime.dag_files.inspecting import inspect_file
from triggerer.runtime.hosts.link import LinkedHost
from triggerer.runtime.messages import (
    Answer,
    Call,
    Done,
    Drop,
    Inspect,
    Loaded,
    Nudge,
    Outcome,
    RunCallback,
    Step,
    StepBatch,
    Waiting,
)
from triggerer.runtime.step_batches import go_on
from triggerer.runtime.steps import run_step
from triggerer.waits.options import Trouble, grace, timeout_message, verdict
from triggerer.waits.polling import PollingWait
from triggerer.waits.wait import Wait, kind_of


class PooledHost(LinkedHost):
    @contextlib.contextmanager
    def attending(self, wait: Wait) -> Iterator[None]:
        def handle(message: Any) -> None:
            if isinstance(message, Drop | Nudge) and wait.token in message.tokens and wait.live:
                if isinstance(message, Nudge):
                    wait.poke() if message.kind == "poke" else wait.report()
                elif self.may_give_back:
                    wait.stop(Outcome(wait.id, wait.token, "returned"))

        self.listen(handle)
        options, kind = wait.options, kind_of(wait.trigger)
        left = options.deadline and max(options.deadline - self.now(), 0) + grace(
            options, isinstance(wait, PollingWait)
        )
        error = timeout_message(options, kind, f"{kind} blocked its process", faulted=True)
        overdue = Outcome(
            wait.id, wait.token, verdict(options, Trouble.TIMEOUT_IN_FAULT) or "failed", None, error, kill="timeout"
        )
        self.send(Waiting(True, left, overdue))
        try:
            yield
        finally:
            self.send(Waiting(False))
            self.stop_listening()

    def serve(self, folder: Path, channel: socket.socket, output: int) -> None:
        """`channel` and `output`, the node's end of the pipe that this process prints to, are for batches."""
        # SIGTERM unwinds the user's code, so that its `finally` blocks run.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._folder, self._home, self._files = folder, os.open(".", os.O_RDONLY), set[str | None]()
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
        answer = self._answer(request)
        sys.stdout.flush()
        sys.stderr.flush()
        if self.counts:
            self.send_counts()
        os.fchdir(self._home)  # One task's `chdir` must not move the next.
        return answer

    def _answer(self, request: Any) -> Answer | None:
        match request:
            case Step():
                self.skew = request.skew
                began = time.perf_counter()
                done = run_step(request.job)
                done.seconds = time.perf_counter() - began
                return done
            case Call():
                return calls.run_call(request)
            case RunCallback():
                return run_callback(request)
            case Inspect():
                return inspect_file(request.file, self._folder)
        return None  # Meant for a wait that has just ended.
