"""The main loop of a triggerer's process: it runs the waits that the node hands it."""

import asyncio
import contextvars
import gc
import io
import os
import sys
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from triggerer.authoring.clients import close_clients
from triggerer.authoring.trigger import current_wait
from triggerer.errors import CodeMissing, UsageError, explain
from triggerer.loading import modules
from triggerer.runtime.hosts import progress
from triggerer.runtime.hosts.link import LinkedHost
from triggerer.runtime.hosts.threads import Threads
from triggerer.runtime.messages import (
    Adopt,
    Adoption,
    Drop,
    Nudge,
    Outcome,
    Outcomes,
    Reload,
    Stop,
    Stopped,
    Stored,
    Stuck,
)
from triggerer.settings import from_environment
from triggerer.waits.airflow_triggers import import_class, revived
from triggerer.waits.making import load_drivers, make_wait
from triggerer.waits.options import WaitOptions
from triggerer.waits.poller import Poller
from triggerer.waits.specs import Spec, read_spec
from triggerer.waits.wait import Wait, Waits
from triggerer.waits.watching import WatcherWait

TICK_SECONDS = 0.25
STOP_SECONDS = 5.0
_BATCH = 500


class LoopHost(LinkedHost):
    """Also the sink of its waits. What they report in one turn of the loop goes to the node as one message."""

    async def serve(self, folder: Path, cell: int) -> None:
        self._folder = folder
        self._loop = asyncio.get_running_loop()
        self._waits = Waits(self)
        self._poller = Poller(self._waits)
        self._ready: set[str] = set()  # Trigger classes whose code and drivers are imported.
        self._loading: dict[str, dict[int, tuple[Adoption, Spec]]] = {}
        self._confirming: dict[int, asyncio.Future[bool]] = {}
        self._batch: Outcomes | None = None
        self._stopping = asyncio.Event()
        self._threads = Threads()
        self._loop.set_default_executor(self._threads)
        progress.install(cell)
        gc.set_threshold(50_000, 20, 100)  # Waits live long, so frequent collections only walk them again.
        sys.stdout = sys.stderr = _WaitOutput(self, sys.stdout)
        self.listen(self._handle)
        self._tick(self._loop.time(), 0, 0)
        await self._stopping.wait()
        await self._waits.closed(STOP_SECONDS)
        await close_clients()
        self._flush()
        os._exit(0)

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
                self.stuck(kind)
        self._loop.call_later(TICK_SECONDS, self._tick, now + TICK_SECONDS, lag, count + 1)

    def _handle(self, message: Any) -> None:
        live = self._waits.live
        match message:
            case Adopt():
                self.skew = message.skew
                for adoption in message.waits:
                    self._adopt(adoption)
            case Drop():
                for token in message.tokens:
                    self._drop(token, message.give_back)
            case Nudge():
                for wait in filter(None, map(live.get, message.tokens)):
                    wait.poke() if message.kind == "poke" else wait.report()
            case Stored() if message.place:
                if isinstance(watcher := live.get(message.token), WatcherWait):
                    watcher.stored(message.place) if message.stored else watcher.stop()
            case Stored():
                self._confirming.pop(message.token).set_result(message.stored)
            case Reload():
                modules.use_folder(self._folder)
                self._ready.clear()
            case Stop():
                # The node may hand the waits over as soon as none can fire here; their clean-up comes after.
                waits = list(live.values())
                live.clear()
                self._loading.clear()
                self._flush()
                self.send(Stopped())
                os.nice(10)
                for wait in waits:
                    wait.stop()
                self._stopping.set()

    def _drop(self, token: int, give_back: bool) -> None:
        if wait := self._waits.live.get(token):
            wait.stop(Outcome(wait.id, token, "returned") if give_back else None)
        for waiting in self._loading.values():
            if (entry := waiting.pop(token, None)) and give_back:
                self.outcome(Outcome(entry[0].id, token, "returned"))

    def _adopt(self, adoption: Adoption) -> None:
        try:
            spec = read_spec(adoption.spec)
        except ValueError as error:  # A newer version may have written it.
            self._refuse(adoption, Spec("", "", WaitOptions()), CodeMissing(f"cannot read the stored trigger: {error}"))
            return
        if spec.classpath in self._ready:
            self._start(adoption, spec)
            return
        if spec.classpath not in self._loading:
            self._loading[spec.classpath] = {}
            self._waits.keep(self.spawn(self._load(spec.classpath), 0))
        self._loading[spec.classpath][adoption.token] = (adoption, spec)

    async def _load(self, classpath: str) -> None:
        """Import off the loop: a DAG file or a driver may take seconds."""
        problem = None
        try:
            async with asyncio.timeout(from_environment().import_timeout):
                await self.in_thread(lambda: load_drivers(import_class(classpath)))
            self._ready.add(classpath)
        except UsageError as error:
            problem = error
        except Exception as error:
            problem = CodeMissing(f"importing {classpath} took too long") if isinstance(error, TimeoutError) else error  # type: ignore[assignment]
        for adoption, spec in self._loading.pop(classpath, {}).values():
            self._refuse(adoption, spec, problem) if problem else self._start(adoption, spec)

    def _start(self, adoption: Adoption, spec: Spec) -> None:
        cell = progress.cell
        cell[progress.TURNS] += 1
        cell[progress.TOKEN] = adoption.token
        wait = None
        try:
            if adoption.watcher is None:
                wait = make_wait(self._poller, adoption.id, adoption.token, spec)
            else:
                trigger = revived(spec.classpath, spec.arguments)
                wait = WatcherWait(self._waits, adoption.id, adoption.token, trigger, spec.options, self._emit)
                wait.watcher = adoption.watcher
            spec.options.place, spec.options.limit_name = (
                sys.intern(spec.options.place),
                sys.intern(spec.options.limit_name),
            )
            wait.try_number = spec.try_number
            wait.restore(adoption.memory, adoption.report)
            self._waits.live[adoption.token] = wait
            wait.begin(adoption.moved)
        except (Exception, SystemExit) as error:
            if wait:
                wait.stop()
            self._refuse(adoption, spec, error)
        cell[progress.TOKEN] = 0

    def _refuse(self, adoption: Adoption, spec: Spec, error: BaseException) -> None:
        spec.options.silent_fail = False  # With no trigger there is nothing to go on with.
        outcome = Wait(self._waits, adoption.id, adoption.token, None, spec.options).error_outcome(error)
        self.outcome(outcome or Outcome(adoption.id, adoption.token, "error", error=explain(error)))

    def batch(self) -> Outcomes:
        if self._batch is None:
            self._batch = Outcomes([], [], [], [], [])
            self._loop.call_soon(self._flush, context=contextvars.Context())
        return self._batch

    def _flush(self) -> None:
        if batch := self._batch:
            self._batch = None
            self.send(batch)

    def outcome(self, outcome: Outcome) -> None:
        outcomes = self.batch().outcomes
        outcomes.append(outcome)
        if len(outcomes) >= _BATCH:  # In a burst, the store starts on the first events while the rest still fire.
            self._flush()

    async def store(self, outcome: Outcome) -> bool:
        stored = self._confirming[outcome.token] = asyncio.Future[bool]()
        self.batch().confirm.append(outcome.token)
        self.outcome(outcome)
        return await asyncio.shield(stored)

    def report(self, wait_id: int, text: str) -> None:
        self.batch().reports.append((wait_id, text))

    def _emit(self, token: int, place: int, key: str | None, payload: str) -> None:
        self.batch().emitted.append((token, place, key, payload))

    def stuck(self, kind: str) -> None:
        self.send(Stuck(kind))

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]:
        return asyncio.Task(progress.Tracked(work, token), loop=self._loop, name="wait")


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
            self._host.batch().printed.append((wait.id, wait.try_number, lines))
        return len(text)

    def fileno(self) -> int:
        return 1
