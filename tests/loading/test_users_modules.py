"""A user's own `sensors` and `triggers` neither hide ours nor are hidden by them."""

import json
import subprocess
import sys

COUNTDOWN = """
class Countdown(PollingTrigger):
    async def check(self):
        return TriggerEvent("theirs")
"""


async def test_folders_of_those_names_work_beside_ours_even_when_they_come_first_on_the_path(service):
    service.write("from .own import Own\nVERSION = 7", "sensors/__init__.py")
    service.write(COUNTDOWN, "triggers/own.py")
    service.write(COUNTDOWN.replace("Countdown", "FileTrigger"), "triggers/file.py")
    service.write(
        """
        from triggers.own import Countdown
        class Own(BaseSensorOperator):
            def build_trigger(self, context):
                return Countdown()
        """,
        "sensors/own.py",
    )
    service.write(
        """
        from sensors.file import FileSensor as Ours
        from triggers.file import FileTrigger
        class FileSensor(Ours):
            def execute_complete(self, context, event):
                return "subclass"
        class Extra(BaseSensorOperator):
            def build_trigger(self, context):
                return FileTrigger()
        """,
        "sensors/file.py",
    )
    path = service.write("""
        import sensors
        from sensors import VERSION, FileSensor, Own
        from sensors.file import Extra, FileSensor as Theirs
        with DAG("d", default_args={"deferrable": True, "timeout": 60}):
            FileSensor(task_id="ours", filepath=__file__)
            Theirs(task_id="same name", filepath=__file__)
            Own(task_id=f"own {VERSION}")
            Extra(task_id="extra")
            sensors.own.Own(task_id="dotted", deferrable=False)
    """)
    await service.serve(PYTHONPATH=f"{service.dags}:{service.environment['PYTHONPATH']}")
    assert {task.task_id: task.error or task.result for task in (await service.run("d")).tasks} == {
        "ours": [str(path)],
        "same name": "subclass",
        "own 7": "theirs",
        "extra": "theirs",
        "dotted": "theirs",
    }


async def test_files_of_those_names_work_beside_ours_and_a_broken_one_harms_no_other(service):
    service.write("raise RuntimeError('broken')", "triggers.py")
    path = service.write(
        f"""
from sensors import FileSensor
{COUNTDOWN}
class BashSensor(BaseSensorOperator):
    def build_trigger(self, context):
        return Countdown()
with DAG("first"):
    FileSensor(task_id="t", filepath=__file__, deferrable=True)
""",
        "sensors.py",
    )
    service.write("""
        from sensors import BashSensor, DateTimeSensor
        from triggers import DateTimeTrigger
        with DAG("second"):
            DateTimeSensor(task_id="ours", target_time="2020-01-01") >> BashSensor(task_id="t", deferrable=True)
    """)
    await service.serve()
    assert (await service.run("first")).task("t").result == [str(path)]
    assert (await service.run("second")).task("t").result == "theirs"
    assert [row["file"] for row in await service.sql("select file from import_error")] == ["triggers.py"]


def test_a_dag_is_tested_from_inside_a_folder_that_has_its_own_sensors(tmp_path):
    (tmp_path / "sensors").mkdir()
    (tmp_path / "sensors" / "__init__.py").write_text("NAME = 'orders.py'")
    (tmp_path / "orders.py").write_text(
        "from triggerer import DAG\nfrom sensors import NAME, FileSensor\n"
        "with DAG('d'):\n    FileSensor(task_id='t', filepath=NAME)"
    )
    script = (
        "import json; from triggerer.testing import load_dag, run_task\n"
        "print(json.dumps(run_task(load_dag('orders.py').task_dict['t']).result))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(done.stdout or "null") == [str(tmp_path / "orders.py")], done.stderr


async def test_a_folder_named_like_one_inside_ours_works_beside_it(service):
    service.write(COUNTDOWN, "triggers/clients/billing.py")
    path = service.write("""
        from triggers.clients import rate
        from triggers.clients.billing import Countdown
        class Own(BaseSensorOperator):
            def build_trigger(self, context):
                return Countdown()
        with DAG("d"):
            Own(task_id="t", deferrable=True)
    """)
    ran = await service.command("run", path, "--json")
    assert [task["result"] for task in json.loads(ran.stdout)["tasks"]] == ["theirs"], ran.stderr
