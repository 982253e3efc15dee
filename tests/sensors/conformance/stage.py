"""Plays one case's scenes on a node, and keeps what each task did."""

import json
import re
import textwrap

from tests.rig import MODES, until
from tests.sensors.conformance.gate import Gate
from triggerer.waits.checklog import read_check_log

# A fifth of "10 s at a 2 s interval".
INTERVAL, SHORT_TIMEOUT, MOST_CHECKS = 0.4, 2, 7
PATIENCE = 100
SETTINGS = {"never": {"timeout": SHORT_TIMEOUT}, "down": {"timeout": SHORT_TIMEOUT, "soft_fail": True}}
WAITING = ("pending", "queued", "running", "deferred", "up_for_reschedule")

DAG_FILE = """
import sensors
FOLDER = {folder!r}
{prelude}
with DAG({dag_id!r}, {dag_arguments}):
    for name, scene, conn_id, settings in {tasks!r}:
        sensors.{sensor}(task_id=name, **settings, **dict({arguments}))
"""


class Stage:
    interval, patience = INTERVAL, PATIENCE

    def __init__(self, case):
        self.case, self.service = case, case.service
        self.dag_id = re.sub("[^a-z0-9]", "", type(case).__name__.lower())
        self.file = f"case_{self.dag_id}.py"
        self.result = self.logs = self.gate = None

    def names(self, *scenes):
        return [f"{self.dag_id}_{scene}_{mode}" for scene in scenes if scene in self.case.scenes for mode in MODES]

    async def set_up(self):
        """Start the servers, write the DAG file, and give the node's environment its connections."""
        case = self.case
        await case.start()
        ports = dict.fromkeys(("good", "denied", "fault", "down"), case.port)
        if case.port:
            self.gate = await case.enter(Gate(case.port))
            ports |= {"fault": self.gate.port, "down": (await case.enter(Gate(case.port))).port}
        for kind, port in ports.items():
            if connection := case.connection(port, kind == "denied"):
                text = connection if isinstance(connection, str) else json.dumps(connection)
                self.service.environment[f"TRIGGERER_CONN_{self.dag_id}_{kind}".upper()] = text
        self.service.environment |= case.environment
        tasks = [
            (
                name,
                scene,
                f"{self.dag_id}_{scene if scene in ports else 'good'}",
                {"poke_interval": self.interval, "timeout": self.patience, **SETTINGS.get(scene, {}), **mode},
            )
            for scene in case.scenes
            for name, mode in zip(self.names(scene), MODES.values(), strict=True)
        ]
        source = DAG_FILE.format(
            folder=str(case.folder),
            prelude=textwrap.dedent(case.prelude),
            dag_id=self.dag_id,
            dag_arguments=case.dag_arguments,
            tasks=tasks,
            sensor=case.sensor,
            arguments=case.arguments,
        )
        self.service.write(source, self.file)

    async def play(self):
        case = self.case
        await until(self._is_read, 150, step=0.2)
        for name in self.names(*case.scenes):
            await case.prepare(name)
        for name in self.names("at_once", "fault"):
            await case.make_ready(name)
        for name in self.names("fault", "down"):
            await case.begin_fault(name)
        run = await self.service.client.start(self.dag_id)
        try:
            try:
                await until(self._all_have_looked, PATIENCE, step=0.2)
            except TimeoutError:
                raise AssertionError(f"not every task saw the state before its change: {self.before_change}") from None
            for name in self.names("later"):
                await case.make_ready(name)
            for name in self.names("fault"):
                await case.end_fault(name)
            if self.gate:
                self.gate.open = True
            self.result = await self.service.client.wait(run, timeout=PATIENCE + 20)
            self.logs = {name: log for name, (_, log) in (await self._tasks()).items()}
        finally:
            await self.service.client.cancel(run)

    async def _is_read(self):
        return await self.service.sql(
            "select from dag where file = $1 union all select from import_error where file = $1", self.file
        )

    async def _tasks(self, to_report=()):
        rows = await self.service.sql(
            """select t.name, t.state::text, c.report, case when t.name = any($2) then nudge(array[t.id], 'report') end
               from run r join task t on run_of(t.id) = r.id left join check_log c on c.task = t.id
               where r.dag_id = $1""",
            self.dag_id,
            to_report,
        )
        return {name: (state, read_check_log(report)) for name, state, report, _ in rows}

    async def _all_have_looked(self):
        """Whether every task that is to see a change has first seen the state before it, or has ended too soon."""
        later, faulted = self.names("later"), self.names("fault")
        tasks = await self._tasks(later + faulted)

        def looked(name):
            state, log = tasks[name]
            if state not in WAITING:
                return True
            return any(entry.fault == (name in faulted) for entry in log.entries) or (
                name in later and not self.case.polls and state not in WAITING[:2]
            )

        self.before_change = {name: tasks[name] for name in later + faulted}
        return all(map(looked, self.before_change))
