"""Every read and write of Airflow's triggers. Each write is fenced: it changes only rows that the job still holds.

No row of `trigger` is ever deleted here but by `Trigger.clean_unused`, since deleting one deletes its task instance.
"""

import contextlib
import traceback
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import Trigger
from airflow.utils.net import get_hostname
from airflow.utils.session import create_session
from airflow.utils.sqlalchemy import with_row_locks
from sqlalchemy import and_, bindparam, case, exc, exists, func, literal, literal_column, or_, select, text, update

from triggerer.airflow.current import version
from triggerer.airflow.records import Deployment, Details, Routing, Row
from triggerer.airflow.sensors.records import CLASSPATH
from triggerer.airflow.services.deployment import executors_are, read_deployment
from triggerer.airflow.services.external import external_states
from triggerer.airflow.services.jobs import Jobs, live_triggerers

_triggers, _tasks = Trigger.__table__, TaskInstance.__table__
_id, _owner = _triggers.c.id, _triggers.c.triggerer_id
_is_task = _tasks.c.trigger_id.is_not(None)
_is_deferred = and_(_tasks.c.trigger_id == _id, _tasks.c.state == "deferred")
_is_for_no_task = or_(version.is_watcher, version.is_callback)
_kind = case((_is_task, "task"), (version.is_callback, "callback"), else_="watcher")
_ROWS = select(
    _id,
    _triggers.c.classpath,
    _kind,
    _triggers.c.kwargs,
    _triggers.c.created_date,
    _tasks.c.queued_by_job_id,
    _tasks.c.start_date,
    _tasks.c.trigger_timeout,
    *(_tasks.c[name] for name in version.TASK_COLUMNS),
).select_from(_triggers.outerjoin(_tasks, _is_deferred))
_TALLY = func.count(), func.sum(_id)
_UNUSED = -1  # In place of an owner.
_UNUSED_TALLY = select(literal(_UNUSED), *_TALLY).where(
    ~exists().where(_is_deferred), ~version.is_watcher, ~version.is_callback
)
_ids = bindparam("ids", expanding=True)
_WAKE = text(version.WAKE)
# What `Trigger.submit_event` does for a converted sensor that passed, less a request for callbacks that it has none of.
_SUCCEED = text("""
with passed as (
  select trigger.id from trigger join task_instance ti on ti.trigger_id = trigger.id and ti.state = 'deferred'
  where trigger.id = any(cast(:ids as int[])) and trigger.triggerer_id = :job and trigger.classpath = :classpath
  for no key update of trigger, ti skip locked
)
update task_instance ti
set state = 'success', trigger_id = null, updated_at = now(), end_date = now(),
    duration = extract(epoch from now() - ti.start_date)
from passed where ti.trigger_id = passed.id
returning passed.id
""")
# A scheduler writes nothing when it reads an exit, but it locks the row, and PostgreSQL keeps the locker in `xmax`.
# The deferral's own lock is `xmin`. A new XCom locks the row too, and so hides whatever lock came before.
_LOCK = literal_column("""case
  when task_instance.xmax = '0' or task_instance.xmax = task_instance.xmin then null
  when exists (
    select from xcom where xcom.xmin = task_instance.xmax and (xcom.dag_id, xcom.task_id, xcom.run_id, xcom.map_index)
      = (task_instance.dag_id, task_instance.task_id, task_instance.run_id, task_instance.map_index)
  ) then ''
  else cast(task_instance.xmax as text) end""")
_LEFT_TO_STOCK = timedelta(seconds=15)
_ATTEMPTS = 4  # Of one event while the database takes other writes: it may have lost a deadlock.
_encode = msgspec.json.Encoder().encode


class Tables(Jobs):
    threads = 16  # More than a node has calls under way, so that a heartbeat waits for none.
    external_states = staticmethod(external_states)

    def __init__(self, routing: Any) -> None:
        super().__init__()
        self._routing = msgspec.convert(routing, Routing)
        self._routed = version.routed(self._routing)
        self._tags = {"team_name": self._routing.team} if self._routing.team else {}
        self._any_new = select(func.max(_id)).where(_id > bindparam("after"), _owner.is_(None), *self._routed)
        self._census = select(_owner, *_TALLY).where(*self._routed).group_by(_owner).union_all(_UNUSED_TALLY)

    def deployment(self) -> Deployment:
        deployment = read_deployment(self.connections)
        version.check_routing(self._routing)
        return deployment

    def claim(self, job: int, most: int, after: int | None, beside_stock: bool) -> list[Row]:
        """Take rows with no live owner, in stock's order. With `after`, only new rows, which is cheap if none is."""
        if after is None:
            free = or_(_owner.is_(None), _owner.not_in(live_triggerers))
        elif self.connections.rows(self._any_new, after=after)[0][0]:
            free = and_(_id > after, _owner.is_(None))
        else:
            return []
        # Stock takes a callback from any owner, and would run it a second time. But it may serve other queues.
        passed_over = _triggers.c.created_date < datetime.now(UTC) - _LEFT_TO_STOCK
        wanted = or_(_is_task, version.is_watcher, and_(version.is_callback, *[passed_over] * beside_stock))
        rank = case((_is_task, 1), (version.is_callback, 0), else_=2)
        query = _ROWS.where(free, wanted, *self._routed).order_by(rank, _tasks.c.priority_weight.desc(), _id)
        with create_session() as session:
            rows = session.execute(with_row_locks(query.limit(most), session, of=_triggers, skip_locked=True)).all()
            if rows:
                ids = [row[0] for row in rows]
                session.execute(update(_triggers).where(_id.in_(_ids)).values(triggerer_id=job), {"ids": ids})
        return self._described(job, rows)

    def read(self, job: int, ids: list[int]) -> list[Row]:
        """Those of these rows that the job holds, and that something still waits for."""
        query = _ROWS.where(_id.in_(_ids), _owner == job, or_(_is_task, _is_for_no_task))
        return self._described(job, self.connections.rows(query, ids=ids))

    def _described(self, job: int, rows: list[Any]) -> list[Row]:
        assets = {}
        if watchers := [row[0] for row in rows if row[2] == "watcher"]:
            with create_session() as session:
                assets = version.watched_assets(session, watchers)
        described = {}
        for trigger_id, classpath, owner, kwargs, created, scheduler, started, timeout, *columns in rows:
            task = dict(zip(version.TASK_COLUMNS, columns, strict=True)) if owner == "task" else None
            templated = bool(task and task["task_id"] in version.templated_tasks(task))
            if templated and started and started >= created:  # That job queued an earlier try.
                scheduler = None
            timeout = timeout and datetime.fromtimestamp(timeout.timestamp(), UTC)
            details = _encode(Details(kwargs, task, timeout, templated, assets.get(trigger_id, {}), job)).decode()
            described[trigger_id] = Row(
                trigger_id, classpath, owner, details, created.timestamp(), scheduler, bool(timeout)
            )
        return list(described.values())

    def census(self) -> list[tuple[int | None, int, int]]:
        """For each owner, the count and the sum of its rows' ids, once the rows that nothing waits for are gone."""
        rows = self.connections.rows(self._census)
        if any(owner == _UNUSED and count for owner, count, _ in rows):  # Cleaning takes five statements.
            Trigger.clean_unused()
            rows = self.connections.rows(self._census)
        return [(owner, count, int(total)) for owner, count, total in rows if owner != _UNUSED]

    def owned(self, job: int) -> list[int]:
        return [row[0] for row in self.connections.rows(select(_id).where(_owner == job, *self._routed))]

    def existing(self, ids: list[int]) -> list[int]:
        return [row[0] for row in self.connections.rows(select(_id).where(_id.in_(_ids)), ids=ids)]

    def release(self, job: int, ids: list[int]) -> None:
        self.connections.changed(
            update(_triggers).where(_id.in_(_ids), _owner == job).values(triggerer_id=None), ids=ids
        )

    def signs_of_workers(self, ids: list[int]) -> list[tuple[int, float | None, str | None]]:
        """Each deferred task's last heartbeat, and who last locked its row: None if nobody, "" if that is unknown."""
        # Other executors may report a worker's exit with the task's own state, for which the scheduler takes no lock.
        shows = self.connections.dialect == "postgresql" and executors_are("LocalExecutor", "CeleryExecutor")
        query = select(_tasks.c.trigger_id, _tasks.c.last_heartbeat_at, _LOCK if shows else literal(""))
        rows = self.connections.rows(query.where(_tasks.c.trigger_id.in_(_ids), _tasks.c.state == "deferred"), ids=ids)
        return [(trigger_id, heard and heard.timestamp(), lock) for trigger_id, heard, lock in rows]

    def put_off_timeouts(self, job: int, ids: list[int], seconds: float) -> None:
        """The scheduler must not time these tasks out meanwhile, as when we hold back events that came in time."""
        later = datetime.now(UTC) + timedelta(seconds=seconds)
        held = _tasks.c.trigger_id.in_(select(_id).where(_id.in_(_ids), _owner == job))
        self.connections.changed(
            update(_tasks).where(held, _tasks.c.trigger_timeout < later).values(trigger_timeout=later), ids=ids
        )

    def wake(self, job: int, events: list[tuple[int, str]]) -> list[int]:
        """Resume tasks in one statement, and give their triggers. Any that it leaves out are for `submit`."""
        payloads = {}
        for trigger_id, event in events:
            with contextlib.suppress(Exception):
                payloads[trigger_id] = version.stored_payload(event)
        try:
            rows = self.connections.rows(_WAKE, job=job, ids=list(payloads), payloads=list(payloads.values()))
        except exc.DataError:
            return []
        version.stats.incr("triggers.succeeded", len(rows), tags=self._tags)
        return [row[0] for row in rows]

    def succeed(self, job: int, ids: list[int]) -> list[int]:
        """Of these triggers that end their tasks, do so for converted sensors. The rest are for `submit`."""
        rows = self.connections.rows(_SUCCEED, job=job, ids=ids, classpath=CLASSPATH)
        version.stats.incr("triggers.succeeded", len(rows), tags=self._tags)
        return [row[0] for row in rows]

    def submit(self, job: int, trigger_id: int, event: str | None, error: str | None) -> bool:
        """Store an event, or else a failure, with Airflow's models. False if nothing waits, or the row is lost."""
        for _ in range(_ATTEMPTS):
            try:
                return self._submit(job, trigger_id, event, error)
            except Exception:
                if event is None:
                    raise
                problem = f"the event of trigger {trigger_id} cannot be stored:\n{traceback.format_exc()}"
            self.beat(job)  # In an outage this raises. Drivers give a value that is refused the same class of error.
        print(problem := version.redact(problem))
        self._submit(job, trigger_id, None, problem)
        return False

    def _submit(self, job: int, trigger_id: int, event: str | None, error: str | None) -> bool:
        with create_session() as session:
            fence = select(_id).where(_id == trigger_id, _owner == job)
            if not session.execute(with_row_locks(fence, session)).all():
                return False
            waiting = select(_tasks.c.state).where(_tasks.c.trigger_id == trigger_id)
            states = session.execute(with_row_locks(waiting, session)).scalars().all()
            # A task that has timed out points to no trigger, although the row is still there.
            if "deferred" not in states and not session.execute(fence.where(_is_for_no_task)).all():
                return False
            if event is None:
                version.submit_failure(trigger_id, error and error.replace("\0", "\\0"), session)
            else:
                Trigger.submit_event(trigger_id, version.read_event(event), session=session)
        version.stats.incr("triggers.failed" if event is None else "triggers.succeeded", tags=self._tags)
        return True

    def emit_metrics(self, running: int, capacity: int, blocks: int) -> None:
        stats, tags = version.stats, {"hostname": get_hostname(), **self._tags}
        stats.incr("triggerer_heartbeat", 1, 1, tags=self._tags)
        stats.gauge("triggers.running", running, tags=tags)
        stats.gauge("triggerer.capacity_left", capacity - running, tags=tags)
        if version.LEGACY_GAUGE:
            stats.gauge(f"triggers.running.{tags['hostname']}", running)
        if blocks:
            stats.incr("triggers.blocked_main_thread", blocks)
