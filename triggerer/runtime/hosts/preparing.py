"""Does in a parent what each of its forks would otherwise do, and pay for in memory."""

import functools
from types import ModuleType

from triggerer.authoring.context import Context, Job
from triggerer.authoring.dag import DAG
from triggerer.authoring.sensor import BaseSensorOperator
from triggerer.runtime import calls, messages
from triggerer.runtime.dag_files.finding import dags_by_id
from triggerer.runtime.dag_files.packing import Packed, pack

_REHEARSALS = 20


def prepare_file(module: object) -> None:
    dags = dags_by_id(module).values() if isinstance(module, ModuleType) else ()
    for dag in dags:
        for task in dag.task_dict.values():
            task.changing_attributes()
    if sum(map(pack, dags)):
        _rehearse_checks()


class _Never(BaseSensorOperator):
    def poke(self, context: Context) -> bool:
        return False


@functools.cache
def _own_dag() -> DAG:
    _Never(task_id="never", dag=(dag := DAG("rehearsal")), deferrable=True).changing_attributes()
    return dag


def _rehearse_checks() -> None:
    """Python fills caches and rewrites code as it first runs it, which would copy 0.35 MiB into each check process."""
    packed, reader = Packed(dag := _own_dag()), messages.Reader(messages.ToChild)
    job = Job(0, 0, dag.dag_id, None, "", "never", 1, 0, 0, "{}", False, 0, None, None)
    for call in reader.feed(messages.frame(messages.Call("poke", job, "", "[]", True, None, False)) * _REHEARSALS):
        messages.frame(calls.run_call(call, lambda job: (packed.sensor(job.task_id), Context(job, dag))))
