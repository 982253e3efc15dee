"""Follows each worker that has deferred a task, until the scheduler must have seen it exit."""

import time
from dataclasses import dataclass

from triggerer.airflow.node.decisions import exit_due, is_past
from triggerer.airflow.node.membership import Membership
from triggerer.airflow.node.service import Service
from triggerer.airflow.records import Retries, Row


@dataclass(slots=True)
class _Worker:
    created: float
    scheduler: int
    due: float
    lock: str | None = None
    looked_at: bool = False


class Exits:
    """If the scheduler queues a task again before that, it takes the exit for the new worker's and fails the task."""

    def __init__(self, tables: Service, membership: Membership, hold: float, retries: Retries) -> None:
        self._tables, self._membership, self._hold, self._retries = tables, membership, hold, retries
        self.longest = hold + retries.seconds
        self.awaited: dict[int, _Worker] = {}  # By trigger.

    def expect(self, row: Row) -> None:
        if self._hold and row.scheduler is not None:
            due = row.created + self.longest
            if not is_past(due, row.scheduler, self._membership.schedulers, time.time()):
                self.awaited[row.id] = _Worker(row.created, row.scheduler, due)

    async def look(self) -> None:
        """The heartbeats are older than the locks, so no lock that came before a heartbeat is missed."""
        heartbeats, began, workers = self._membership.schedulers, time.time(), dict(self.awaited)
        if workers and self._retries.seconds:
            signs = await self._tables.insist("signs_of_workers", list(workers))
            for trigger_id, heard, lock in signs:
                self._note(workers[trigger_id], heard, lock)
            for trigger_id in workers.keys() - {sign[0] for sign in signs}:  # Its task is no longer deferred.
                del workers[trigger_id], self.awaited[trigger_id]
        for trigger_id, worker in workers.items():
            if is_past(worker.due, worker.scheduler, heartbeats, began):
                del self.awaited[trigger_id]

    def _note(self, worker: _Worker, heard: float | None, lock: str | None) -> None:
        if lock != worker.lock and (lock or (lock == "" and worker.lock is None)):
            locked = time.time() if lock else worker.created
            if not worker.looked_at:  # The row may come from another triggerer, with a lock of long ago.
                locked = min(locked, worker.created + self._hold)
            worker.lock = lock
            worker.due = exit_due(worker.created, heard or worker.created, locked, self._hold, self._retries)
        worker.looked_at = True
