"""Finds a job's task in the current code."""

import contextlib
from types import ModuleType

from triggerer.authoring.context import Context, Job
from triggerer.authoring.dag import DAG, MODULE_DAGS
from triggerer.authoring.operator import BaseOperator
from triggerer.errors import CodeMissing, PassingFault, explain, is_users_file
from triggerer.host import host
from triggerer.loading import modules


def dags_of(module: ModuleType) -> list[DAG]:
    """The DAGs that a file made, and those that it imports from an installed package."""
    names = vars(module).copy()  # Another check's thread may be adding one.
    imported = [value for value in names.values() if isinstance(value, DAG) and not is_users_file(value.source)]
    return list(dict.fromkeys([*names.get(MODULE_DAGS, ()), *imported]))


def dags_by_id(module: ModuleType) -> dict[str, DAG]:
    if "__dags_by_id__" not in vars(module):
        vars(module)["__dags_by_id__"] = {dag.dag_id: dag for dag in dags_of(module)}
    dags: dict[str, DAG] = vars(module)["__dags_by_id__"]
    return dags


def current_file(task: int) -> str | None:
    """The file that has the task's DAG now. What a wait stored may be days old."""
    with contextlib.suppress(PassingFault):
        for (file,) in host().ask("dag_file", task):
            return str(file)
    return None


def follow_move(classpath: str, task: int) -> None:
    modules.follow_move(classpath, lambda: current_file(task))


def find_dag(job: Job) -> DAG:
    try:
        return dag_in_file(job.file, job.dag_id)
    except CodeMissing:
        if (file := current_file(job.id)) in (None, job.file):
            raise
    return dag_in_file(file, job.dag_id)


def dag_in_file(file: str | None, dag_id: str) -> DAG:
    try:
        module = modules.load_file(file or "")
    except (Exception, SystemExit) as error:
        raise CodeMissing(f"cannot load {file}: {explain(error)}") from None
    if dag_id not in (dags := dags_by_id(module)):
        raise CodeMissing(f"{file} no longer defines the DAG {dag_id!r}")
    return dags[dag_id]


def find_task(job: Job) -> tuple[BaseOperator, Context]:
    dag = find_dag(job)
    if job.task_id not in dag.task_dict:
        raise CodeMissing(f"the DAG {job.dag_id!r} no longer has a task {job.task_id!r}")
    task, context = dag.task_dict[job.task_id], Context(job, dag)
    if dag.task_for_run:
        with contextlib.suppress(Exception):  # The step then fails with it, and its callbacks must still be found.
            task = dag.task_for_run(task, context)
    return task, context
