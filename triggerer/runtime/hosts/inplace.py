"""Poke and reschedule mode: the triggerer's own machinery, run for one wait inside the task's step."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import logging
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from msgspec.structs import replace

from triggerer import values
from triggerer.authoring.clients import close_clients
from triggerer.authoring.context import Context, Job
from triggerer.authoring.functions import UserFunction
from triggerer.authoring.host import Host
from triggerer.authoring.operator import BaseOperator
from triggerer.authoring.sensor import BaseSensorOperator, overrides
from triggerer.authoring.trigger import BaseTrigger
from triggerer.memory import decode_state
from triggerer.runtime import calls
from triggerer.runtime.dag_files.finding import find_task
from triggerer.runtime.hosts.threads import Threads
from triggerer.runtime.messages import Call, Called, Outcome
from triggerer.runtime.steps import EXECUTE_AGAIN, WaitEnded, options_of, resolved
from triggerer.waits.airflow_triggers import adapted
from triggerer.waits.making import load_drivers, make_wait
from triggerer.waits.part_records import use_up_signals
from triggerer.waits.poller import Poller
from triggerer.waits.single_check import poke
from triggerer.waits.specs import Spec, spec_of
from triggerer.waits.wait import CLEANUP_SECONDS, Wait, Waits

Keep = Callable[[Outcome], bool]  # Stores an event, and says whether the claim still held.


async def _wind_up(main: asyncio.Task[Any]) -> None:
    """Clients close before the rest is cancelled, since closing one may end a query on its server."""
    main.cancel()
    await asyncio.wait([main], timeout=1)
    await close_clients()
    if rest := [task for task in asyncio.all_tasks() if task is not asyncio.current_task() and task.cancel()]:
        await asyncio.wait(rest, timeout=1)


def _alike(sensor: BaseOperator, anew: BaseOperator) -> bool:
    """Whether a new step would wait for the same, though a method has run on this instance."""
    return repr(vars(sensor)) == repr(vars(anew))


class StepHost(Host):
    """A host that can run a whole step by itself, given a way to `ask`. Users' functions run in threads."""

    #: Whether the wait under way may start over elsewhere, with no method of the user's running twice in a try.
    may_give_back = False

    def find_task(self, job: Job) -> tuple[BaseOperator, Context]:
        return find_task(job)

    def report(self, wait_id: int, text: str) -> None:
        """Store a wait's check log."""
        self.ask("write_check_log", wait_id, text)

    def stuck(self, kind: str) -> None:
        logging.getLogger("trigger").warning("%s ignores cancellation; let asyncio.CancelledError pass", kind)

    @contextlib.contextmanager
    def attending(self, wait: Wait) -> Iterator[None]:
        """Entered, on the wait's event loop, for as long as it runs."""
        yield

    def run_loop(self, work: Coroutine[Any, Any, Any]) -> Any:
        """Unlike `asyncio.run`, this waits for no thread that hangs, and no task that ignores cancellation."""
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.set_default_executor(Threads())
            main = loop.create_task(work)
            try:
                return loop.run_until_complete(main)
            finally:
                loop.run_until_complete(_wind_up(main))

    async def call(self, function: UserFunction, args: tuple[Any, ...], as_check: bool) -> Any:
        call = calls.request(function, args, as_check)
        return calls.result_of(call, await (self._call_on_loop(call) if function.on_loop else self.call_apart(call)))

    async def call_apart(self, call: Call) -> Called:
        called: Called = await self.in_thread(calls.run_call, call, self.find_task)
        return called

    async def _call_on_loop(self, call: Call) -> Called:
        invocation = None
        try:
            invocation = await self.in_thread(calls.Invocation, call, self.find_task)
            result = invocation.start()
            while inspect.isawaitable(result):
                result = await result
            return invocation.returned(result)  # type: ignore[no-any-return]
        except (Exception, SystemExit) as error:
            return calls.raised(error, invocation)

    async def in_thread(self, function: Any, *args: Any) -> Any:
        """In a daemon thread, not an executor's: one that hangs must hold up neither other calls nor the exit."""
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(function(*args))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return await asyncio.wrap_future(future)

    def check_once(self, trigger: BaseTrigger, context: Context, interval: float) -> Any:
        with contextlib.suppress(RuntimeError):
            asyncio.get_running_loop()
            return poke(trigger, context, interval)  # For `await super().poke(context)` in an async poke.
        return resolved(poke(trigger, context, interval))

    def wait(self, sensor: BaseSensorOperator, trigger: BaseTrigger, context: Context) -> Any:
        job = context.job
        if (job.method, job.kwargs) == (EXECUTE_AGAIN, sensor.task_id):
            value, memory = job.event, context.stored_state()
        else:
            event = self._event(sensor, adapted(trigger, job), context)
            value, memory = event.value, event.memory
        kept_for = None if job.kwargs == sensor.task_id else job.kwargs
        context.job = replace(job, memory=memory, waits=job.waits + 1, kwargs=kept_for)
        context["state"] = decode_state(memory)
        return values.decode(value)

    def _event(self, sensor: BaseSensorOperator, trigger: BaseTrigger, context: Context) -> Outcome:
        job, task = context.job, context["task"] or sensor
        made_by_task = type(sensor) is not type(task)
        enclosed = made_by_task or overrides(task, "execute")  # Code of the user's goes on after the wait.
        options = options_of(sensor, job, trigger, True)
        spec, memory = spec_of(trigger, options, job.try_number), context.stored_state()
        use_up_signals(job)
        self.may_give_back = not enclosed and (not job.waits or _alike(sensor, task.for_step(context)))
        if job.waits or memory != job.memory:
            self.ask("begin_wait", job.id, job.token, memory, self.may_give_back)
        again = made_by_task or (enclosed and job.method in (None, EXECUTE_AGAIN))  # A retry must reach that code.
        resume = (EXECUTE_AGAIN, sensor.task_id, 0) if again else ("execute_complete", None, options.number)

        def keep(event: Outcome) -> bool:
            return bool(self.ask("keep_event", job.id, job.token, event.value, event.acked, event.memory, *resume))

        # A later wait keeps its slot, since what the method that began it has set on `self` would be gone.
        outcome = self.run_wait(replace(job, memory=memory), spec, sensor.mode == "reschedule" and not job.waits, keep)
        if outcome.kind != "event":
            if outcome.kind == "missing":
                outcome.due = self.now() + 1
            raise WaitEnded(outcome)
        # A method of the user's is no check, which a lost worker would simply make again.
        if (outcome.acked if enclosed else overrides(task, "execute_complete")) and not keep(outcome):
            raise WaitEnded(Outcome(job.id, job.token, "returned"))
        return outcome

    def run_wait(self, job: Job, spec: Spec, once: bool, keep: Keep) -> Outcome:
        rows = self.ask("check_log", job.id) if once or job.try_number > 1 else None
        outcome: Outcome = self.run_loop(self._wait(job, spec, once, keep, rows[0][0] if rows else None))
        return outcome

    async def _wait(self, job: Job, spec: Spec, once: bool, keep: Keep, report: str | None) -> Outcome:
        sink = _OneWait(self, once, keep)
        waits = Waits(sink, once)
        wait = waits.live[job.token] = make_wait(Poller(waits), job.id, job.token, spec)
        load_drivers(type(wait.trigger))
        wait.try_number = spec.try_number
        wait.restore(job.memory, report)
        with self.attending(wait):
            wait.begin(moved=False)
            try:
                outcome = await asyncio.shield(sink.ended)
            finally:
                if wait.live:  # The step was interrupted.
                    wait.stop()
                await asyncio.sleep(0)
                await waits.closed(2 * CLEANUP_SECONDS)
        outcome.memory = wait.memory
        return outcome


class _OneWait:
    """The sink of a wait on a worker."""

    def __init__(self, host: StepHost, once: bool, keep: Keep) -> None:
        self._host, self._once, self._keep = host, once, keep
        self.ended: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()

    def outcome(self, outcome: Outcome) -> None:
        if outcome.kind != "progress":
            self.ended.set_result(outcome)
        elif not self._once:  # A rescheduled wait's state goes with its outcome.
            self._host.ask("keep_state", outcome.id, outcome.token, outcome.memory)

    async def store(self, outcome: Outcome) -> bool:
        stored = self._keep(outcome)
        self.ended.set_result(outcome if stored else Outcome(outcome.id, outcome.token, "returned"))
        return stored

    def report(self, wait_id: int, text: str) -> None:
        self._host.report(wait_id, text)

    def stuck(self, kind: str) -> None:
        self._host.stuck(kind)

    def spawn(self, work: Coroutine[Any, Any, None], token: int) -> asyncio.Task[None]:
        return asyncio.create_task(work)
