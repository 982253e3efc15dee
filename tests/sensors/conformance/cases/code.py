"""Sensors whose condition is a user's own code, or other sensors."""

from tests.sensors.conformance import SCENES, Case


class Flags(Case):
    """Ready when the file `name` exists, and in a fault while `name.fault` does."""

    scenes = SCENES[:5]
    prelude = """
        def look(name):
            if os.path.exists(f"{FOLDER}/{name}.fault"):
                raise PassingFault("the system is away")
            return PokeReturnValue(os.path.exists(f"{FOLDER}/{name}"), name)
    """

    async def make_ready(self, name):
        (self.folder / name).touch()

    async def begin_fault(self, name):
        (self.folder / f"{name}.fault").touch()

    async def end_fault(self, name):
        (self.folder / f"{name}.fault").unlink()

    def expected(self, name):
        return name


class Python(Flags):
    sensor = "PythonSensor"
    arguments = 'python_callable=look, op_args=["{{ task_id }}"]'


class Bash(Flags):
    """A command's only passing fault is to give no answer in time."""

    sensor = "BashSensor"
    arguments = """
        bash_command='test -e "$NAME.fault" && sleep 600; ls "$NAME"', env={"NAME": "{{ task_id }}"}, cwd=FOLDER,
        check_timeout=1.5 if scene in ("fault", "down") else None
    """


class AnyOf(Flags):
    sensor = "AnyOf"
    arguments = """sensors=[
        sensors.DateTimeSensor(task_id="far", target_time="2999-01-01"),
        sensors.PythonSensor(task_id="own", python_callable=look, op_args=["{{ task_id }}"]),
    ]"""

    def expected(self, name):
        return {"own": name}


class AllOf(Flags):
    sensor = "AllOf"
    paces = 2
    arguments = """sensors=[
        sensors.FileSensor(task_id="file", filepath=FOLDER + "/{{ task_id }}"),
        sensors.PythonSensor(task_id="own", python_callable=look, op_args=[name]),
        sensors.PythonSensor(task_id="true", python_callable=lambda: True),
    ]"""

    def expected(self, name):
        return {"file": [f"{self.folder}/{name}"], "own": name, "true": None}
