"""The main loop of a process that drives many waits: those that its node hands it."""

import asyncio
import gc
import io
import os
import sys
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from triggerer.authoring.trigger import current_wait
from triggerer.connections.clients import close_clients
from triggerer.errors import CodeMissing
from triggerer.loading import modules
from triggerer.runtime.dag_files import inputs
from triggerer.runtime.dag_files.finding import follow_move
from triggerer.runtime.hosts import progress
from triggerer.runtime.hosts.edits import Edits
from triggerer.runtime.hosts.link import LinkedHost
from triggerer.runtime.hosts.threads import Threads
from triggerer.runtime.messages import Adopt, Drop, Nudge, Reload, Renew, Stop, Stopped, Stuck
from triggerer.settings import from_environment
from triggerer.waits.loop import WaitLoop, load_class
from triggerer.waits.options import WaitOptions
from triggerer.waits.records import Claim, Outcome, Stored
from triggerer.waits.specs import Spec, read_spec
from triggerer.waits.wait import Wait

TICK_SECONDS = 0.25
STOP_SECONDS = 5.0


class SupervisedLoop(WaitLoop):
    """Shows the node whose code it runs, and says when it must be replaced."""

    def __init__(self, host: LinkedHost) -> None:
        super().__init__(host.send)
        self._host = host

    def start(self, claim: Claim, spec: Spec) -> Wait | None:
        progress.cell[progress.TURNS] += 1
        progress.cell[progress.TOKEN] = claim.token
        wait = super().start(claim, spec)
        progress.cell[progress.TOKEN] = 0
        return wait

    def stuck(self, kind: str) -> None:
        self._host.send(Stuck(kind))

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]:
        return asyncio.Task(progress.Tracked(work, token), loop=self.waits.loop, name="wait")


class LoopHost(LinkedHost):
    async def serve(self, folder: Path, cell: int) -> None:
        self._folder = folder
        self._loop = asyncio.get_running_loop()
        self.driver = self.make_driver()
        self._edits = Edits(self.driver, lambda tokens: self.send(Renew(tokens)))
        self._ready: set[str] = set()  # Trigger classes whose code and drivers are imported.
        self._loading: dict[str, dict[int, tuple[Claim, Spec]]] = {}
        self._stopping = asyncio.Event()
        self._threads = Threads()
        self._loop.set_default_executor(self._threads)
        progress.install(cell)
        gc.set_threshold(50_000, 20, 100)  # Waits live long, so frequent collections only walk them again.
        self.capture_output()
        self.listen(self._handle)
        self._tick(self._loop.time(), 0, 0)
        await self._stopping.wait()
        await self.driver.waits.closed(STOP_SECONDS)
        await close_clients()
        self.driver.flush()
        os._exit(0)

    def make_driver(self) -> SupervisedLoop:
        return SupervisedLoop(self)

    def capture_output(self) -> None:
        sys.stdout = sys.stderr = _WaitOutput(self, sys.stdout)

    def load(self, classpath: str, wait_id: int) -> None:
        """Import a trigger's class. This runs in a thread."""
        follow_move(classpath, wait_id)
        load_class(classpath)

    def may_block(self) -> bool:
        return threading.current_thread() is not threading.main_thread()

    async def in_thread(self, function: Any, *args: Any) -> Any:
        return await self._loop.run_in_executor(None, function, *args)

    def _tick(self, due: float, lag: float, count: int) -> None:
        progress.cell[progress.TURNS] += 1
        now = self._loop.time()
        lag = max(lag, now - due)
        if count % 4 == 0:
            self.send_counts(lag)
            lag = 0
            if kind := self._threads.leaking():
                self.driver.stuck(kind)
        self._loop.call_later(TICK_SECONDS, self._tick, now + TICK_SECONDS, lag, count + 1)

    def _handle(self, message: Any) -> None:
        match message:
            case Adopt():
                self.skew = message.skew
                for claim in message.waits:
                    self._adopt(claim)
            case Drop():
                for token in message.tokens:
                    self._drop(token, message.give_back)
            case Nudge():
                self.driver.nudge(message.kind, message.tokens)
            case Stored():
                self.driver.stored(message)
            case Reload():
                if inputs.were_touched(message.changed):
                    modules.use_folder(self._folder)
                    self._ready.clear()
                self._edits.look()
            case Stop():
                # The node may hand the waits over as soon as none can fire here; their clean-up comes after.
                waits = list(self.driver.waits.live.values())
                self.driver.waits.live.clear()
                self._loading.clear()
                self.driver.flush()
                self.send(Stopped())
                os.nice(10)
                for wait in waits:
                    wait.stop()
                self._stopping.set()

    def _drop(self, token: int, give_back: bool) -> None:
        self.driver.drop(token, give_back)
        for waiting in self._loading.values():
            if (entry := waiting.pop(token, None)) and give_back:
                self.driver.outcome(Outcome(entry[0].id, token, "returned"))

    def _adopt(self, claim: Claim) -> None:
        try:
            spec = read_spec(claim.spec)
        except ValueError as error:  # A newer version may have written it.
            self.driver.refuse(claim, WaitOptions(), CodeMissing(f"cannot read the stored trigger: {error}"))
            return
        if spec.classpath in self._ready:
            self.driver.start(claim, spec)
            return
        if spec.classpath not in self._loading:
            self._loading[spec.classpath] = {}
            self.driver.waits.keep(self.driver.spawn(self._load(spec.classpath, claim.id), 0))
        self._loading[spec.classpath][claim.token] = (claim, spec)

    async def _load(self, classpath: str, wait_id: int) -> None:
        """Import off the loop: a DAG file or a driver may take seconds."""
        problem: Exception | None = None
        try:
            async with asyncio.timeout(from_environment().import_timeout):
                await self.in_thread(self.load, classpath, wait_id)
            self._ready.add(classpath)
        except TimeoutError:
            problem = CodeMissing(f"importing {classpath} took too long")
        except Exception as error:
            problem = error
        for claim, spec in self._loading.pop(classpath, {}).values():
            self.driver.refuse(claim, spec.options, problem) if problem else self.driver.start(claim, spec)


class _WaitOutput(io.TextIOBase):
    """Sends what a trigger prints or logs to its task's log, in whole lines, so that no secret is split."""

    def __init__(self, host: LoopHost, otherwise: Any) -> None:
        self._host, self._otherwise = host, otherwise
        self._partial = ""

    def write(self, text: str) -> int:
        wait = current_wait.get(None)
        if not isinstance(wait, Wait) or wait.watcher or self._host.may_block():
            return int(self._otherwise.write(text))
        self._partial += text
        if text.endswith("\n") or len(self._partial) > 65_536:
            lines, self._partial = self._partial.encode(errors="replace").decode(), ""
            self._host.driver.news().printed.append((wait.id, wait.try_number, lines))
        return len(text)

    def fileno(self) -> int:
        return 1
