"""`triggerer audit` and `--fix`. test_port.py holds `--port`."""

import ast
import json
import os
import resource
import subprocess
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rig.audit import audit, sensors_in, write
from tests.rig.service import COMMAND
from triggerer.audit.report import as_data
from triggerer.audit.survey import survey

HEAD = """\
from datetime import timedelta
from airflow import DAG
from airflow.decorators import dag, task
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.http.sensors.http import HttpSensor
from airflow.sensors.base import BaseSensorOperator
from airflow.sensors.filesystem import FileSensor
"""
WEEK = 7 * 86400


def found(tmp_path, source, *keys):
    rows = sensors_in(write(tmp_path / "dag.py", HEAD + textwrap.dedent(source)))
    return {row["task_id"]: tuple(row[key] for key in keys) if keys[1:] else row[keys[0]] for row in rows}


def test_each_sensor_is_listed_with_its_place_and_terms(tmp_path):
    source = """\
        import airflow.sensors.python as p
        from airflow.providers.google.cloud.sensors import gcs
        from airflow.sensors.time_delta import TimeDeltaSensorAsync as Later
        from weather import HeatSensor
        HOURS = 6
        with DAG("d"):
            S3KeySensor(task_id="s3", timeout=HOURS * 60 * 60, poke_interval=timedelta(minutes=5).total_seconds())
            p.PythonSensor(task_id="alias", mode="reschedule", timeout=timedelta(hours=2))
            gcs.GCSObjectExistenceSensor(task_id="gcs", deferrable=True, mode="reschedule")
            Later(task_id="async")
            HeatSensor(task_id="foreign")
            HeatSensor(pin=4)
            @task.sensor(poke_interval=30, mode="reschedule")
            def decorated(): ...
            @task.sensor
            def bare(): ...
            @task
            def plain(): ...
            # FileSensor(task_id="comment")
    """
    assert found(tmp_path, source, "line", "class", "mode", "poke_interval", "timeout") == {
        "s3": (14, "S3KeySensor", "poke", 300, 21600),
        "alias": (15, "PythonSensor", "reschedule", 60, 7200),
        "gcs": (16, "GCSObjectExistenceSensor", "deferrable", 60, WEEK),
        "async": (17, "TimeDeltaSensorAsync", "deferrable", 60, WEEK),
        "foreign": (18, "HeatSensor", "unknown", None, None),
        "decorated": (20, "task.sensor", "reschedule", 30, WEEK),
        "bare": (22, "task.sensor", "poke", 60, WEEK),
    }


def test_default_args_are_followed_to_the_right_dag(tmp_path):
    write(tmp_path / "common" / "config.py", "SHARED = dict(mode='reschedule', timeout=100)")
    source = """
        from common.config import SHARED
        from airflow.utils.task_group import TaskGroup
        first = DAG("first", default_args={**SHARED, "timeout": 200})
        FileSensor(task_id="by_name", dag=first)
        with DAG("second") as dag2:
            FileSensor(task_id="none")
            with TaskGroup("g", default_args={"timeout": 300}):
                FileSensor(task_id="group")
        with first:
            FileSensor(task_id="own_wins", mode="poke")
        @dag(default_args=SHARED | {"deferrable": True})
        def third():
            FileSensor(task_id="decorated")
        def factory():
            FileSensor(task_id="any_of_them")
    """
    assert found(tmp_path, source, "mode", "timeout") == {
        "by_name": ("reschedule", 200),
        "none": ("poke", WEEK),
        "group": ("poke", 300),
        "own_wins": ("poke", 200),
        "decorated": ("deferrable", 100),
        "any_of_them": ("unknown", None),
    }


def test_a_dict_that_is_changed_in_place_is_read_as_it_is_when_it_is_used(tmp_path):
    write(tmp_path / "common.py", "SHARED = {'timeout': 1}\nSHARED['timeout'] = 100")
    write(tmp_path / "other.py", "from common import SHARED\nSHARED['timeout'] = 2")
    source = """
        from common import SHARED
        args = {"timeout": 600, "poke_interval": 5}
        FileSensor(task_id="before", dag=DAG("a", default_args=args))
        args["mode"] = "reschedule"
        with DAG("b", default_args=args) as b:
            args["timeout"] = 700  # The DAG has its own copy by now.
            FileSensor(task_id="item")
            b.default_args["timeout"] = 800
            FileSensor(task_id="of_the_dag")
        plain = DAG("c")
        alias = args
        alias.update({"timeout": 900}, poke_interval=9)
        args.setdefault("timeout", 1)
        del args["mode"]
        FileSensor(task_id="methods", dag=plain, **args)
        args |= {"mode": "reschedule"}
        args.pop("poke_interval")
        if today():
            args["timeout"] = 1
        FileSensor(task_id="perhaps", dag=plain, **args)
        SHARED["mode"] = "reschedule"
        FileSensor(task_id="imported", dag=plain, **SHARED)
        rounds = {"timeout": 5}
        for _ in range(2):
            FileSensor(task_id="loop", dag=plain, **rounds)
            rounds["mode"] = "reschedule"
        called = {"timeout": 5}
        def tune():
            called["mode"] = "reschedule"
        FileSensor(task_id="function", dag=plain, **called)
    """
    assert found(tmp_path, source, "mode", "timeout", "poke_interval") == {
        "before": ("poke", 600, 5),
        "item": ("reschedule", 600, 5),
        "of_the_dag": ("reschedule", 800, 5),
        "methods": ("poke", 900, 9),
        "perhaps": ("reschedule", None, 60),
        "imported": ("reschedule", 100, 60),
        "loop": ("unknown", 5, 60),
        "function": ("unknown", 5, 60),
    }
    assert [row["timeout"] for row in sensors_in(tmp_path) if row["task_id"] == "imported"] == [100]


NEWER_SYNTAX = '''
type Rows[T] = list[
    T]
class Gate[
    T: int = int,  # é
](FileSensor): ...
class Plain[T]: ...
def first[T, *Ts](rows: Rows[T]) -> T: ...
NAMES = {"é": "eu"}
try:
    note = t"{NAMES}" + f"{"\\n".join(NAMES)!r:>{9}}" "x" + rf"""\\{
        f"{NAMES["é"]}"  # why
    }"""
except KeyError, ValueError:
    pass
Gate(task_id=f"{{é\\x21 {NAMES["é"]}" "_file", timeout=600)
'''


def test_the_syntax_of_a_newer_python_is_read_and_rewritten(tmp_path):
    assert found(tmp_path, NEWER_SYNTAX, "line", "timeout") == {"{é! eu_file": (23, 600)}
    assert audit(tmp_path, "--fix").exit_code == 0
    assert (tmp_path / "dag.py").read_text() == HEAD + NEWER_SYNTAX.replace("600", "600, deferrable=True")
    write(tmp_path / "dag.py", NEWER_SYNTAX + "\nx = = 1\n")
    assert "line 18" in json.loads(audit(tmp_path, "--json").stdout)["errors"][0]["error"]


def test_subclasses_are_followed_through_their_constructors_and_across_files(tmp_path):
    write(tmp_path / "plugins" / "waits" / "__init__.py", "from .base import Gate")
    write(
        tmp_path / "plugins" / "waits" / "base.py",
        """
        from airflow.sdk import BaseSensorOperator
        class Gate(BaseSensorOperator):
            def __init__(self, *, every=120, **kwargs):
                kwargs.setdefault("mode", "reschedule")
                super().__init__(poke_interval=every, **kwargs)
        """,
    )
    source = """
        import functools, waits
        class Child(waits.Gate): pass
        class ByHand(BaseSensorOperator):
            def execute(self, context):
                self.defer(trigger=None, method_name="done")
        class Forces(FileSensor):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
                self.mode = "reschedule"
        Child(task_id="child", every=10)
        waits.Gate(task_id="overridden", mode="poke")
        ByHand(task_id="by_hand")
        Forces(task_id="forced", mode="poke")
        functools.partial(FileSensor, poke_interval=7)(task_id="partial")
    """
    rows = found(tmp_path, source, "class", "mode", "poke_interval")
    assert rows == {
        "child": ("Child", "reschedule", 10),
        "overridden": ("Gate", "poke", 120),
        "by_hand": ("ByHand", "deferrable", 60),
        "forced": ("Forces", "reschedule", 60),
        "partial": ("FileSensor", "poke", 7),
    }


def test_what_the_source_does_not_tell_is_unknown(tmp_path):
    source = """
        import os
        MODE = "poke"
        if os.environ.get("X"):
            MODE = "reschedule"
        LATEST = "poke"
        LATEST = "reschedule"
        options = {"mode": "poke"}
        options.update(load())
        a, b = b, a
        loop = loop
        with DAG("d"):
            FileSensor(task_id="branch", mode=MODE)
            FileSensor(task_id="latest", mode=LATEST)
            FileSensor(task_id="changed", **options)
            FileSensor(task_id="call", deferrable=os.environ["D"])
            FileSensor(task_id="circle", mode=loop)
            FileSensor(task_id="sure", deferrable=True, **load())
            HttpSensor(task_id="pokes_anyway", deferrable=True, response_check=lambda response: True)
            def make(MODE="poke"):
                FileSensor(task_id="parameter", mode=MODE)
    """
    assert found(tmp_path, source, "mode") == {
        **dict.fromkeys(("branch", "changed", "call", "circle", "parameter"), "unknown"),
        "latest": "reschedule",
        "sure": "deferrable",
        "pokes_anyway": "poke",
    }


def test_advice_follows_the_timeout_the_system_and_the_pace(tmp_path):
    source = """
        FileSensor(task_id="long", timeout=3601)
        FileSensor(task_id="hour", timeout=3600)
        HttpSensor(task_id="api", timeout=600, mode="reschedule")
        HttpSensor(task_id="brief", timeout=30)
        S3KeySensor(task_id="real_time", timeout=600, poke_interval=1)
        S3KeySensor(task_id="done", deferrable=True)
        FileSensor(task_id="unread", timeout=limit())
    """
    assert found(tmp_path, source, "action", "warnings") == {
        "long": ("defer", []),
        "hour": ("either", []),
        "api": ("defer", []),
        "brief": ("keep", ["the timeout of 30 s is below the interval of 1 min"]),
        "real_time": ("events", ["the interval of 1 s is very short"]),
        "done": ("keep", []),
        "unread": ("review", []),
    }


@pytest.mark.parametrize(("count", "action"), [(50, "either"), (51, "defer")])
def test_sensors_in_loops_count_toward_the_hundred_and_the_slot_hours(tmp_path, count, action):
    source = f"""
        for region in ["eu", "us"]:
            [FileSensor(task_id=f"{{region}}{{n}}", timeout=1800, pool_slots=3) for n in range({count})]
    """
    assert found(tmp_path, source, "action", "copies") == {None: (action, 2 * count)}
    assert as_data(survey([tmp_path]))["slot_hours"] == 3 * count


def test_the_parts_of_a_combined_sensor_are_not_tasks(tmp_path):
    source = """
        from sensors import AnyOf, DateTimeSensor
        late = DateTimeSensor(task_id="late", target_time="2027-01-01")
        AnyOf(task_id="any", sensors=[late, DateTimeSensor(task_id="b", target_time="2027-01-01")])
    """
    assert [row["task_id"] for row in sensors_in(write(tmp_path / "dag.py", source))] == ["any"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('(task_id="é")', '(task_id="é", deferrable=True)'),
        ('(task_id="a", mode = "poke", timeout=99)', '(task_id="a", deferrable = True, timeout=99)'),
        ('(task_id="a", deferrable=False, mode="poke")', '(task_id="a", deferrable=True)'),
        ('(mode="poke", task_id="a", deferrable=False)', '(task_id="a", deferrable=True)'),
        ('(\n  task_id="a",  # why\n)', '(\n  task_id="a",  # why\n  deferrable=True,\n)'),
        ('(\n  task_id="a"  # why\n)', '(\n  task_id="a",  # why\n  deferrable=True\n)'),
        ('(\n  task_id="a", timeout=99\n)', '(\n  task_id="a", timeout=99, deferrable=True\n)'),
        ('(task_id="a",\n  timeout=99)', '(task_id="a",\n  timeout=99,\n  deferrable=True)'),
        ('(\n  deferrable=False,  # why\n  mode="poke",\n)', "(\n  deferrable=True,  # why\n)"),
        ('(deferrable=False,\n  mode="poke")', "(deferrable=True)"),
    ],
)
def test_fix_keeps_the_layout_and_the_comments(tmp_path, before, after):
    path = write(tmp_path / "dag.py", f"{HEAD}FileSensor{before}\n")
    survey([path], fix=True)
    assert path.read_text() == f"{HEAD}FileSensor{after}\n"


def test_fix_leaves_a_sensor_that_airflow_would_not_defer_faithfully(tmp_path):
    source = HEAD + textwrap.dedent("""
        from airflow.sensors.python import PythonSensor
        from airflow.sensors.s3_key_sensor import S3KeySensor as Old
        class Own(S3KeySensor):
            def poke(self, context): ...
        PythonSensor(task_id="no_such_parameter")
        Old(task_id="airflow_1")
        Own(task_id="own_poke")
        HttpSensor(task_id="blocks", response_check=lambda response: True)
        S3KeySensor(task_id="dropped", exponential_backoff=True)
        S3KeySensor(task_id="elsewhere", **options())
        S3KeySensor(task_id="brief", timeout=20)
        @task.sensor
        def decorated(): ...
    """)
    path = write(tmp_path / "dag.py", source)
    rows = {row["task_id"]: row["advice"] for row in sensors_in(path, "--fix")}
    assert path.read_text() == source
    assert "cannot defer it and keep response_check; here it can, after --port" in rows["blocks"]


def test_fix_defers_any_of_ours_that_passes_the_argument_on(tmp_path):
    source = """
        from triggerer import *
        class Mine(BaseSensorOperator):
            def poke(self, context): ...
        class Closed(Mine):
            def __init__(self, task_id):
                super().__init__(task_id=task_id)
        class Wraps(Mine):
            def execute(self, context):
                return super().execute(context) + 1
        with DAG("d", default_args={"mode": "reschedule"}):
            Mine(task_id="mine"), Closed(task_id="closed"), Wraps(task_id="wraps")
            @task.sensor
            def bare(): ...
    """
    rows = sensors_in(write(tmp_path / "dag.py", source), "--fix")
    assert [row["task_id"] for row in rows if row["mode"] == "deferrable"] == ["mine", "bare"]


GAPS = st.sampled_from(["", " ", "\n    ", "  # one\n\t", "\n\n  # two\n  ", "\r\n "])
ARGUMENTS = ['task_id="é"', 'mode="poke"', "deferrable=False", "timeout=(99)", "**{}"]


@settings(max_examples=80)
@given(st.lists(st.tuples(st.sampled_from(ARGUMENTS), GAPS, GAPS), unique_by=lambda each: each[0]), GAPS, st.booleans())
def test_fix_changes_only_the_two_arguments_in_any_layout(tmp_path_factory, arguments, opening, last_comma):
    text = ",".join(f"{before}{argument}{after}" for argument, before, after in arguments)
    source = f"from sensors import TimeSensor\nTimeSensor({text}{',' * (last_comma and bool(text))}{opening})\n"
    path = tmp_path_factory.getbasetemp() / "layout.py"
    path.write_bytes(source.encode())
    survey([path], fix=True)
    kept = {
        ast.unparse(each) for each in ast.parse(source).body[1].value.keywords if each.arg not in ("mode", "deferrable")
    }
    assert {ast.unparse(each) for each in ast.parse(path.read_bytes()).body[1].value.keywords} == {
        *kept,
        "deferrable=True",
    }


SAVED = """\
from airflow import DAG  # café
from airflow.sensors.filesystem import FileSensor

with DAG("é", schedule_interval=None):
    FileSensor(
        task_id="é",
        filepath="x",
    )
"""
REWRITTEN = (
    SAVED.replace("from airflow import", "from triggerer import")
    .replace("airflow.sensors.filesystem", "sensors")
    .replace("schedule_interval", "schedule")
    .replace('"x",\n', '"x",\n        deferrable=True,\n')
)
SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "coding": lambda text: text.replace("from", "# coding: latin-1\nfrom", 1).encode("latin-1"),
    "form feed": lambda text: text.replace("\n\n", "\n\f\n").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_saved_another_way_gives_the_same_findings_and_keeps_its_other_bytes(tmp_path, saving):
    path = tmp_path / "dag.py"
    path.write_text(SAVED)
    [expected] = sensors_in(path)
    path.write_bytes(SAVINGS[saving](SAVED))
    assert sensors_in(path) == [expected | {"line": expected["line"] + (saving == "coding")}]
    assert audit(path, "--port", "--fix").exit_code == 0
    assert path.read_bytes() == SAVINGS[saving](REWRITTEN)


def test_a_file_that_cannot_be_read_is_reported_and_the_rest_are_read(tmp_path):
    bad = {
        "syntax.py": (b"x = 1\ndef broken(:\n", "line 2"),
        "utf16.py": (SAVED.encode("utf-16"), "save it as UTF-8"),
        "coding.py": (b"# coding: nonsense\n", "save it as UTF-8"),
        "deep.py": (b"x = " + b"-" * 100_000 + b"1", "nested too deeply"),
        "huge.py": (b"#" * 3_000_000, "over the limit"),
    }
    for name, (content, _) in bad.items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe.py")
    write(tmp_path / "good.py", f"{SAVED}raise SystemExit(open({str(tmp_path / 'ran')!r}, 'w'))\n")
    write(tmp_path / "skipped.py", "?")
    write(tmp_path / ".triggererignore", "skipped.py")
    result = audit(tmp_path, tmp_path / "pipe.py", "--json")
    report = json.loads(result.stdout)
    errors = {os.path.basename(each["file"]): each["error"] for each in report["errors"]}
    assert errors.pop("pipe.py") == "it is not a regular file"
    assert errors.keys() == bad.keys()
    assert all(bad[name][1] in error for name, error in errors.items())
    assert (result.exit_code, [row["task_id"] for row in report["sensors"]]) == (0, ["é"])
    assert not (tmp_path / "ran").exists()


def test_a_file_that_has_no_room_to_grow_is_left_as_it_was(tmp_path):
    file = write(tmp_path / "dag.py", "from sensors import FileSensor\nFileSensor(task_id='a', filepath='/in')\n")
    before = file.read_bytes()
    done = subprocess.run(
        [COMMAND, "audit", file, "--fix"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 4,) * 2),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, file.read_bytes()) == (1, before) and "it cannot be written" in done.stdout


def test_values_that_multiply_themselves_end_quickly(tmp_path):
    doubling = "".join(f"n{n + 1} = n{n} + n{n}\nd{n + 1} = {{**d{n}, **d{n}}}\n" for n in range(35))
    source = f"n0 = 'x'\nd0 = {{}}\n{doubling}FileSensor(task_id='a', timeout=n35, mode='x' * 10**12, **d35)"
    assert found(tmp_path, source, "mode", "timeout") == {"a": ("unknown", None)}


def test_diff_writes_nothing_and_gives_a_patch_and_check_fails_until_the_fix(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "dag.py").write_bytes(SAVINGS["no last newline"](SAVED))
    shown = audit("dag.py", "--port", "--fix", "--diff", "--check")
    assert (shown.exit_code, path.read_text()) == (1, SAVED.rstrip())
    assert "168 slot-hours at risk" in shown.stderr
    subprocess.run([program("git"), "apply", "-p0"], input=shown.stdout_bytes, check=True)
    assert path.read_text() == REWRITTEN.rstrip()
    assert audit("dag.py", "--check").exit_code == 0


def test_default_deferrable_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE", "True")
    source = "FileSensor(task_id='can')\nBaseSensorOperator(task_id='cannot')"
    assert found(tmp_path, source, "mode") == {"can": "deferrable", "cannot": "poke"}


def test_bad_input_is_named(tmp_path):
    for arguments, message in {
        (tmp_path,): "no .py file",
        ("nowhere",): "does not exist",
        (tmp_path, "--diff"): "add --fix",
    }.items():
        result = audit(*arguments)
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_the_default_interval_comes_from_the_class(tmp_path):
    source = """
        from airflow.providers.apache.hive.sensors.hive_partition import HivePartitionSensor
        HivePartitionSensor(task_id="hive")
    """
    assert found(tmp_path, source, "poke_interval") == {"hive": 180}
