"""A real Airflow whose DAGs hold only ordinary sensors."""

import json
import shutil

from tests.rig import until
from tests.rig.airflow import PATIENCE, Airflow

PROGRESS = "triggerer_wait"
_TASKS = """
select task_id || case when map_index >= 0 then '[' || map_index || ']' else '' end, state, try_number,
  (select json_object_agg(key, {value} order by key) from xcom where (xcom.dag_id, xcom.run_id, xcom.task_id,
    xcom.map_index) = (task.dag_id, task.run_id, task.task_id, task.map_index))
from task_instance task where (dag_id, run_id) = ($1, $2)
"""


class AirflowWithSensors(Airflow):
    def __init__(self, major, postgres, home):
        super().__init__(major, postgres, home)
        self._shared = self._shared.with_name(f"airflow-{major}-sensors")

    def _copy_files(self):
        super()._copy_files()
        shutil.rmtree(self._shared / "dags")
        (self._shared / "sensor_dags").rename(self._shared / "dags")

    async def triggerer(self, who):
        return await getattr(self, who)(SIDE="triggerer")

    async def until_runs_end(self):
        query = "select count(*) = 0 from dag_run where state in ('queued', 'running')"
        await until(lambda: self.database.fetchval(query), PATIENCE, 0.5)

    async def outcomes(self, dag_id, run_id):
        """All that a user sees of each task; and the progress that was stored for those that were converted."""
        query = _TASKS.format(value="value" if self.major == 3 else "convert_from(value, 'UTF8')::json")
        seen, progress = {}, {}
        for name, state, tries, text in await self.database.fetch(query, dag_id, run_id):
            xcoms = json.loads((text or "{}").replace(dag_id, "DAG"))
            if PROGRESS in xcoms:
                progress[name] = json.loads(xcoms.pop(PROGRESS))
            callbacks = [mark["error"] for mark in self.marks_of("callback", dag_id, run_id, name)]
            seen[name] = {"state": state, "tries": tries, "xcoms": xcoms, "callbacks": callbacks}
        return seen, progress

    def marks_of(self, what, dag_id, run_id, name):
        return [mark for mark in self.marks(what) if (mark["name"], mark["run"]) == (f"{dag_id}.{name}", run_id)]

    def sides(self, dag_id, run_id, name):
        """Where each check ran: `w` for a worker, `t` for the triggerer."""
        return "".join(mark["side"][0] for mark in self.marks_of("check", dag_id, run_id, name))
