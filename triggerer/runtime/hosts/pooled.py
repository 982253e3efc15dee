"""The main loop of a pooled process: one request at a time, until the node lets it go."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from triggerer.authoring.errors import CodeMissing
from triggerer.runtime import calls
from triggerer.runtime.callbacks import run_callback
from triggerer.runtime.hosts.link import LinkedHost
from triggerer.runtime.inspecting import inspect_file
from triggerer.runtime.loading import find_dag
from triggerer.runtime.messages import Answer, Call, Drop, Inspect, Loaded, Nudge, Outcome, RunCallback, Step, Waiting
from triggerer.runtime.steps import run_step
from triggerer.runtime.waits.polling import PollingWait
from triggerer.runtime.waits.terms import Trouble, grace, timeout_message, verdict
from triggerer.runtime.waits.wait import Wait, kind_of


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
        terms, kind = wait.terms, kind_of(wait.trigger)
        left = terms.deadline and max(terms.deadline - self.now(), 0) + grace(terms, isinstance(wait, PollingWait))
        error = timeout_message(terms, kind, f"{kind} blocked its process", faulted=True)
        overdue = Outcome(
            wait.id, wait.token, verdict(terms, Trouble.TIMEOUT_IN_FAULT) or "failed", None, error, kill="timeout"
        )
        self.send(Waiting(True, left, overdue))
        try:
            yield
        finally:
            self.send(Waiting(False))
            self.stop_listening()

    def serve(self, folder: Path) -> None:
        # SIGTERM unwinds the user's code, so that its `finally` blocks run.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        home, files = os.open(".", os.O_RDONLY), set()
        while True:
            for request in self.receive():
                if (job := getattr(request, "job", None)) and job.file not in files:
                    with contextlib.suppress(CodeMissing):
                        find_dag(job)
                    files.add(job.file)
                    self.send(Loaded(job.file))
                if answer := self._answer(request, folder):
                    sys.stdout.flush()
                    sys.stderr.flush()
                    if self.counts:
                        self.send_counts()
                    self.send(answer)
                    os.fchdir(home)  # One task's `chdir` must not move the next.

    def _answer(self, request: Any, folder: Path) -> Answer | None:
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
                return inspect_file(request.file, folder)
        return None  # Meant for a wait that has just ended.
