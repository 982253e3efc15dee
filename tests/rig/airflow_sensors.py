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
_COPY = """
with model as (
  select * from task_instance where (dag_id, run_id) = ($1, $2)
), numbered as (
  select number, nextval('trigger_id_seq') as trigger_id, gen_random_uuid() as id from generate_series(0, $3 - 1) number
), triggers as (
  insert into trigger (id, classpath, created_date, kwargs)
  select numbered.trigger_id, classpath, created_date, kwargs::jsonb || jsonb_build_object(
    'due', extract(epoch from now()) + 30.0 * number / $3,
    'where', jsonb_set((kwargs::jsonb ->> 'where')::jsonb, '{ti}', (kwargs::jsonb ->> 'where')::jsonb -> 'ti'
      || jsonb_build_object('map_index', number, 'id', numbered.id))::text)
  from numbered, model join trigger on trigger.id = model.trigger_id
), tasks as (
  insert into task_instance
  select copy.* from numbered, task_instance one, jsonb_populate_record(one, jsonb_build_object(
    'id', numbered.id, 'map_index', number, 'trigger_id', numbered.trigger_id)) copy
  where (one.dag_id, one.run_id) = ($1, $2)
)
insert into xcom
select copy.* from numbered, xcom, jsonb_populate_record(xcom, jsonb_build_object('map_index', number)) copy
where (xcom.dag_id, xcom.run_id) = ($1, $2)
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

    async def multiply(self, dag_id, run_id, copies):
        """Copy a run's one deferred task, as if so many workers had each made a first check. Airflow 3 only."""
        await self.database.execute(_COPY, dag_id, run_id, copies)
