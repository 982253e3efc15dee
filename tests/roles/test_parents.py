"""Users' code is imported once and forked, where that is safe; and an edit renews only what it touched."""

import asyncio

import psutil
import pytest

from tests.rig import until
from triggerer.roles.children.requests import ChildRequests
from triggerer.roles.children.zygote import open_zygote
from triggerer.runtime.messages import Call

SENSORS = """
with DAG({dag_id!r}):
    for number in range(4):
        @task.sensor(task_id=f"t{{number}}", deferrable=True, poke_interval=0.05)
        def looks():
            time.sleep(0.1)
            mark("check", dag={dag_id!r}, value={value})
            return flag("done")
        looks()
"""


def sensors(dag_id, value=None, top=""):
    return f"{top}\ntime.sleep(0.1)\nmark('imported', dag={dag_id!r})\n" + SENSORS.format(dag_id=dag_id, value=value)


def pids(service, kind, **fields):
    return {mark["pid"] for mark in service.marks(kind, **fields)}


async def more_checks(service, **fields):
    before = len(service.marks("check", **fields))
    await until(lambda: len(service.marks("check", **fields)) > before + 8)


async def results(service, *dag_ids):
    return [task.error or task.result for dag_id in dag_ids for task in (await service.run(dag_id)).tasks]


async def test_a_file_is_imported_once_for_all_its_steps_and_checks(service):
    service.write(sensors("d"))
    await service.serve()
    await service.client.start("d")
    await until(lambda: len(pids(service, "check")) > 2)
    assert len(service.marks("imported")) == 2  # For the scheduler, and for all the rest.


async def test_an_edit_renews_only_what_it_touched(service):
    (helper := service.dags / "helper.py").write_text("VALUE = 1")
    service.write(sensors("a", "helper.VALUE", "import helper"), "a.py")
    service.write(sensors("b", 1), "b.py")
    await service.serve()
    for dag_id in "ab":
        await service.client.start(dag_id)
        await more_checks(service, dag=dag_id)

    before = {pid for pid in pids(service, "check") if psutil.pid_exists(pid)}
    service.write(sensors("unrelated"), "unrelated.py")
    await until(lambda: service.sql("select from dag where dag_id = 'unrelated'"))
    await more_checks(service, dag="a")
    assert before & {mark["pid"] for mark in service.marks("check")[-8:]}

    service.write(sensors("b", 2), "b.py")
    await more_checks(service, dag="b", value=2)
    await more_checks(service, dag="a")
    assert len(service.marks("imported", dag="a")) == 2

    helper.write_text("VALUE = 3")
    await more_checks(service, dag="a", value=3)


async def test_a_helper_that_only_a_task_imports_is_renewed_too(service):
    (helper := service.dags / "helper.py").write_text("VALUE = 1")
    service.write(sensors("d", "__import__('helper').VALUE"))
    await service.serve()
    await service.client.start("d")
    await more_checks(service, value=1)
    helper.write_text("VALUE = 2")
    await more_checks(service, value=2)


@pytest.mark.parametrize(
    ("top", "works"),
    [
        ("import threading; (own := threading.Thread(target=time.sleep, args=[600])).start()", "own.is_alive()"),
        ("import socket; own = socket.socketpair(), os.getpid()", "own[1] == os.getpid()"),
    ],
)
async def test_a_file_that_starts_a_thread_or_opens_a_socket_shares_only_its_libraries(service, top, works):
    (service.folder / "lib" / "library.py").write_text("import marks, time; time.sleep(0.05); marks.mark('library')")
    service.write(sensors("d", works, f"import library; {top}"))
    node = await service.serve()
    await service.client.start("d")
    await until(lambda: len(pids(service, "check")) > 2)
    assert {mark["value"] for mark in service.marks("check")} == {True}
    assert not pids(service, "check") & pids(service, "library")
    assert node.events("each process imports this DAG file by itself")[0]["file"] == "dag.py"


async def test_what_a_file_sets_reaches_only_its_own_tasks_and_what_a_helper_sets_reaches_its_users(service):
    (service.folder / "lib" / "common.py").write_text("import os; os.environ['COMMON'] = 'set'")
    seen = "[os.environ.get('OWN'), '/own' in sys.path, os.environ.get('COMMON')]"
    for dag_id, top in (("a", "os.environ['OWN'] = 'a'; sys.path.insert(0, '/own')"), ("b", "")):
        source = f"import common, sys\n{top}\nwith DAG({dag_id!r}): task(lambda: {seen}, task_id='t')()"
        service.write(source, f"{dag_id}.py")
    await service.serve("--slots", 1)
    assert await results(service, "a", "b", "a", "b") == [["a", True, "set"], [None, False, "set"]] * 2


async def test_teams_whose_helpers_share_a_name_each_get_their_own(service):
    for team in "ab":
        (service.dags / team).mkdir()
        (service.dags / team / "utils.py").write_text(f"import time; time.sleep(0.01); TEAM = {team!r}")
        for number in range(5):
            service.write(
                f"""
                import sys
                sys.path.insert(0, os.path.dirname(__file__))
                import utils
                with DAG(utils.TEAM + "{number}"):
                    task(lambda: utils.TEAM, task_id="t")()
                """,
                f"{team}/flow_{number}.py",
            )
    await service.serve("--slots", 1)
    assert await results(service, "a0", "b0", "a4", "b4") == ["a", "b", "a", "b"]


async def test_files_are_read_from_one_import_of_what_they_share_and_the_node_is_ready_only_then(service):
    (service.dags / "shared").mkdir()
    (service.dags / ".triggererignore").write_text("shared/")
    (heavy := service.dags / "shared" / "heavy.py").write_text(
        source := "import marks, time; time.sleep(0.1); marks.mark('heavy'); NAME = 'old'"
    )
    files = 8 * (psutil.cpu_count() + 1)
    for number in range(files):
        service.write(f"from shared.heavy import NAME\nwith DAG(NAME + '{number}'): EmptyOperator('t')", f"{number}.py")
    await service.serve("--roles", "scheduler")

    async def all_are(name):
        return len(await service.sql("select from dag where present and dag_id like $1", f"{name}%")) == files

    assert await all_are("old")
    assert len(service.marks("heavy")) < files / 2
    heavy.write_text(source.replace("old", "new"))
    await until(lambda: all_are("new"))


async def test_checks_go_on_when_their_parent_is_killed(service):
    service.write(sensors("d"))
    await service.serve()
    run = await service.client.start("d")
    await more_checks(service)
    psutil.Process(service.marks("imported")[-1]["pid"]).kill()
    await until(lambda: len(service.marks("imported")) == 3)
    service.raise_flag("done")
    assert {(task.state, task.try_number) for task in (await service.client.wait(run)).tasks} == {("success", 1)}


async def test_a_file_that_is_in_use_is_imported_afresh_as_it_ages(tmp_path):
    (tmp_path / "d.py").write_text("import time\nAT = time.time()\ndef imported_at(): return AT")
    async with open_zygote(tmp_path) as zygote:
        requests, seen = ChildRequests(None, None, zygote, 2), set()
        pool, tending = requests.new_pool(1), asyncio.create_task(requests.tend(max_age=1))

        async def is_third_import():
            seen.add(float((await pool.run(Call("dagfile:d.imported_at", None, "", "[]", False, None), print)).value))
            return len(seen) == 3

        await until(is_third_import)
        tending.cancel()
