"""The node's side of a remote executor. All but the ticket goes through the store: see remote_steps.sql."""

from __future__ import annotations

import asyncio
import functools
from typing import Any, Protocol

import msgspec
import structlog

from triggerer.connections.masking import mask
from triggerer.errors import FailTask, explain
from triggerer.roles.lease import Lease
from triggerer.roles.wakeup import Wakeup
from triggerer.roles.worker.work import Work
from triggerer.runtime.messages import Announce, Done, Drop, Nudge
from triggerer.settings import Settings
from triggerer.waits.records import Kind, Outcome

LONGEST_RESEND_GAP = 300.0
_STOP_SECONDS = 5.0  # A runner hears within a second, and gives the step two more to unwind.

log = structlog.get_logger()


class RemoteExecutor(Protocol):
    """What `TRIGGERER_EXECUTOR` may name. Its constructor takes the node's settings, or nothing."""

    async def submit(self, ticket: str, queue: str) -> None:
        """Have some machine call `triggerer.remote.run_step(ticket)`. `queue` is the task's.

        It is called again, at growing gaps, while no machine has done so, also if it raised. Raise `FailTask` to fail
        the task instead. It is cancelled if it is still running when the step ends.
        """


class _Sent:
    __slots__ = ("ended", "offered", "sender", "taken", "work")

    def __init__(self, work: Work) -> None:
        self.work = work
        self.offered = self.taken = False
        self.sender: asyncio.Task[None] | None = None
        self.ended: asyncio.Future[Done] = asyncio.get_running_loop().create_future()

    def end(self, kind: Kind, error: str | None = None) -> None:
        if not self.ended.done():
            job = self.work.step.job
            self.ended.set_result(Done(Outcome(job.id, job.token, kind, error=error)))


class Dispatcher:
    def __init__(self, remote: RemoteExecutor, lease: Lease, settings: Settings) -> None:
        self._remote, self._lease, self._first_gap = remote, lease, settings.lease * 3
        self.wakeup = Wakeup()
        self._sent: dict[int, _Sent] = {}
        self._ended: list[int] = []
        self._orders: set[tuple[int, str]] = set()

    async def run(self, work: Work) -> Done:
        token = work.step.job.token
        sent = self._sent[token] = _Sent(work)
        work.relay = functools.partial(self._relay, token)
        self.wakeup.set()
        try:
            return await asyncio.shield(sent.ended)
        except asyncio.CancelledError:
            self._order(token, "stop")
            await asyncio.wait([sent.ended], timeout=_STOP_SECONDS)  # So that a retry does not overlap it.
            raise
        finally:
            if sent.sender:
                sent.sender.cancel()
            del self._sent[token]
            self._ended.append(token)
            self.wakeup.set()

    def _relay(self, token: int, message: Announce | Drop | Nudge) -> None:
        if not isinstance(message, Announce):  # A runner hears those from the store itself.
            self._order(token, "give_back" if isinstance(message, Drop) else message.kind)

    def _order(self, token: int, what: str) -> None:
        self._orders.add((token, what))
        self.wakeup.set()

    async def tend(self) -> None:
        """The loop that offers steps and collects their answers."""
        while True:
            await self.wakeup.wait(self._lease.poll_seconds if self._sent else 3600)
            sent, ended, orders = dict(self._sent), self._ended, list(self._orders)
            if not sent and not ended:
                continue
            self._ended, self._orders = [], set()
            new = {token: each.work.step.job.id for token, each in sent.items() if not each.offered}
            rows = await self._lease.database.insist(
                "tend_remote_steps", self._lease.id, ended, list(new), list(new.values()),
                [token for token, _ in orders], [what for _, what in orders],
            )  # fmt: skip
            by_token = {row["token"]: row for row in rows}
            for token, each in sent.items():
                if token in self._sent and not each.ended.done():
                    self._read(each, by_token.get(token))

    def _read(self, sent: _Sent, row: Any) -> None:
        if row is None:
            sent.end("lost", f"the worker {self._lease.id} was lost while it ran the task")
        elif row["answer"]:
            self._open(sent, row)
        elif row["runner"] == "":
            sent.end("returned")
        elif row["lost"]:
            sent.end("lost", f"the worker {row['runner']} was lost while it ran the task")
        elif not sent.offered:
            sent.offered, sent.sender = True, asyncio.create_task(self._send(sent, row["queue"]))
        elif row["runner"]:
            sent.taken = True

    def _open(self, sent: _Sent, row: Any) -> None:
        try:
            sent.ended.set_result(msgspec.msgpack.decode(self._lease.keyring.unseal(row["answer"]), type=Done))
        except Exception:
            advice = "give it this node's version of triggerer and its TRIGGERER_SECRET_KEY"
            sent.end("error", f"the answer of the worker {row['runner']} cannot be read; {advice}")

    async def _send(self, sent: _Sent, queue: str) -> None:
        """Submit the ticket until it is taken. A broker may lose it, and a second copy does nothing."""
        job, name = sent.work.step.job, type(self._remote).__name__
        gap, pause_after_error = self._first_gap, 0.5
        while not sent.taken:
            try:
                await self._remote.submit(str(job.token), queue)
            except FailTask as error:
                sent.end("failed", f"{name} refused the task: {explain(error)}")
                return
            except Exception as error:
                _complain(sent, f"{name} could not submit the step, and will try again", explain(error))
                await asyncio.sleep(pause_after_error := min(pause_after_error * 2, 30))
                continue
            await asyncio.sleep(gap)
            if not sent.taken:
                advice = f"check that workers are up, have room, and serve the queue {queue!r}"
                _complain(sent, f"no worker of {name} has taken the step, so it is submitted again", advice)
                gap = min(gap * 2, LONGEST_RESEND_GAP)


def _complain(sent: _Sent, what: str, detail: str) -> None:
    job, detail = sent.work.step.job, mask(detail.partition("\nTraceback")[0])
    log.warning(what, dag_id=job.dag_id, run_id=job.run_id, task_id=job.task_id, detail=detail)
    sent.work.log(f"{what}: {detail}\n")
