"""`triggerer run`: its output, its exit codes, and continuing a run."""

import asyncio
import contextlib
import json
import os
import pty
import re
import signal
import subprocess

from tests.rig import until
from tests.rig.processes import is_gone
from tests.rig.service import COMMAND

WAITS = """
with DAG("d"):
    @task
    def first():
        mark("first")
        print("hello \\x1b[2J[red]")
        return 41
    @task
    def last(n):
        mark("last")
        return n + 1
    @task.sensor(poke_interval=0.1, deferrable=True)
    def gate():
        mark("checked")
        return flag("open")
    n = first()
    n >> gate() >> last(n)
"""


async def test_results_context_and_templates(service):
    service.write("VALUE = 7", "shared.py")
    file = service.write(
        """
        from datetime import date
        from shared import VALUE

        with DAG("other"):
            EmptyOperator(task_id="t")

        with DAG("d", schedule="@daily", timezone="Asia/Tokyo", params={"n": 1}, user_defined_macros={"up": str.upper}):
            @task
            def makes(ti):
                ti.xcom_push("pushed", {1, 2})
                return {"day": date(2026, 1, 2), "pair": (VALUE, b"x"), "text": "{{ ds }}"}
            @task
            async def takes(pair, text, in_text, ti):
                assert (pair, ti.xcom_pull("makes", key="pushed")) == ((7, b"x"), {1, 2})
                return [text, in_text, ti.xcom_pull(["skips"], default="none")]
            @task(params={"m": 2})
            def sees(**context):
                return {name: context[name] for name in ("run_id", "ds", "ts", "data_interval_start", "conf", "params")}
            made = makes()
            takes(made["pair"], made["text"], f"on {made['day']}")
            sees()
            BashOperator(
                task_id="bash",
                bash_command='a=(1 2); echo "${#a[@]} {{ up(ds_nodash + "z") }} '
                '{{ macros.ds_add(ds, params.n) }} $TEXT"',
                env={"TEXT": "{{ conf.text }}"},
            )
            BashOperator(task_id="skips", bash_command="exit 99")
            task.sensor(lambda: PokeReturnValue(True, 1), task_id="defers")()
        """,
        "team/flow.py",
    )
    conf = {"text": "$(echo no); {{ 1 + 1 }} ü"}
    done = await service.command(
        *("run", file, "d", "--dags", service.dags, "--json", "--conf", json.dumps(conf), "--run-id", "r 1"),
        *("--logical-date", "2026-03-01"),
        TRIGGERER_DEFAULT_DEFERRABLE="True",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert (result["dag_id"], result["run_id"], result["state"]) == ("d", "r 1", "success")
    assert {task["task_id"]: task["result"] for task in result["tasks"]} == {
        "makes": {"day": "2026-01-02", "pair": [7, "eA=="], "text": "{{ ds }}"},
        "takes": ["{{ ds }}", "on 2026-01-02", ["none"]],
        "sees": {
            "run_id": "r 1",
            "ds": "2026-03-01",
            "ts": "2026-03-01T00:00:00+09:00",
            "data_interval_start": "2026-02-28T00:00:00+09:00",
            "conf": conf,
            "params": {"n": 1, "m": 2},
        },
        "bash": f"2 20260301Z 2026-03-02 {conf['text']}",
        "skips": None,
        "defers": 1,
    }
    assert "bash | 2 20260301Z" in done.stderr
    assert re.search(
        r"^\d\d:\d\d:\d\d skips: skipped, flow.py:\d+: the command exited with code 99$", done.stderr, re.MULTILINE
    )
    assert "\x1b" not in done.stderr
    was_deferred = "select name from task where 'deferred' = any((trail).states)"
    assert [row["name"] for row in await service.sql(was_deferred)] == ["defers"]


async def test_a_mistake_found_while_running_fails_its_task_with_the_line(service):
    file = service.write("""
        from triggers import DateTimeTrigger
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(DateTimeTrigger("2026-01-01"), method_name="execute_compete")
            def execute_complete(self, context, event): ...
        with DAG("d"):
            Defers(task_id="method")
            task(lambda: {"f": print}, task_id="value")()
            task(lambda: Connection.get("warehouse"), task_id="connection")()
            task(print, task_id="name")("{{ logical_dat }}")
            task(print, task_id="sandbox")("{{ ds.__class__.__mro__ }}")
            task(lambda ti: ti.xcom_pull("valeu"), task_id="pull")()
            BashOperator(task_id="bash", bash_command="echo no such table; exit 3")
            task(lambda: 1, task_id="fine")()
    """)
    done = await service.command("run", file)
    assert done.returncode == 1
    *failures, summary = done.stdout.splitlines()
    expected = [
        "method failed: dag.py:5: Defers has no method 'execute_compete' to resume in; did you mean 'execute_complete'",
        "value failed: dag.py:9: the result of value['f'] is of type builtin_function_or_method, which cannot",
        "connection failed: dag.py:10: ",
        "name failed: dag.py:11: in the template of `op_args`: 'logical_dat' is undefined; did you mean 'logical_date'",
        "sandbox failed: dag.py:12: in the template of `op_args`: access to attribute '__class__'",
        "pull failed: dag.py:13: this run has no task 'valeu' to pull from; did you mean 'value'?",
        "bash failed: dag.py:14: the command exited with code 3: no such table",
    ]
    assert [line[: len(start)] for line, start in zip(failures, expected, strict=True)] == expected
    assert "TRIGGERER_CONN_WAREHOUSE" in failures[2]
    assert summary.endswith(": failed (7 failed, 1 success)")


async def test_bad_input_gets_one_message_and_exit_code_2(service):
    good = service.write("for name in ('one', 'two'): EmptyOperator('t', dag=DAG(name))")
    cases = {
        (service.write("import pandaz", "broken.py"),): "broken.py:2: ModuleNotFoundError: No module named 'pandaz'",
        (service.write("", "empty.py"),): "defines no DAG",
        (service.dags,): "is not a Python file",
        (good,): "defines several DAGs, so name one: one, two",
        (good, "onne"): "did you mean 'one'?",
        (good, "one", "--conf", "{a: 1}"): "--conf is not JSON",
        (good, "one", "--conf", "[1]"): "conf must be an object",
        (good, "one", "--logical-date", "yesterday"): "ISO text",
        (good, "one", "--database-url", "postgresql://me:hunter22@127.0.0.1:1/x"): "cannot use the database at",
    }
    for arguments, message in cases.items():
        done = await service.command("run", *arguments)
        assert (done.returncode, done.stdout, done.stderr[:7]) == (2, "", "error: "), arguments
        assert message in done.stderr.splitlines()[0]
        assert "hunter22" not in done.stderr and "triggerer/" not in done.stderr


async def test_the_same_run_id_continues_after_ctrl_c_and_a_kill_and_services_leave_it_alone(service):
    command = "run", service.write(WAITS), "--run-id", "mine"
    await service.serve()
    interrupted = service.spawn(*command, "--conf", '{"n": 1}')
    await until(lambda: service.marks("checked"))
    second, other_conf = await asyncio.gather(service.command(*command), service.command(*command, "--conf", "{}"))
    assert (second.returncode, other_conf.returncode) == (2, 2)
    assert f"is being run by process {interrupted.pid}" in second.stderr
    assert "was started with another --conf" in other_conf.stderr
    interrupted.signal(signal.SIGINT)
    assert await interrupted.exited() == 130
    assert "to continue, run the same command with --run-id mine" in interrupted.log
    assert "gate: deferred, waiting for gate to be true" in interrupted.log

    checks = len(service.marks("checked"))
    killed = service.spawn(*command)
    await until(lambda: len(service.marks("checked")) > checks)
    children = killed.tree()[1:]
    killed.signal(signal.SIGKILL)
    await until(lambda: all(map(is_gone, children)))

    service.raise_flag("open")
    await until(lambda: service.sql("select from trigger where node is null"))
    assert (await service.run("d")).state == "success"
    assert (await service.client.result("d", "mine")).task("gate").state == "deferred"

    for _ in range(2):
        done = await service.command(*command, "--json")
        assert done.returncode == 0
        assert [(task["try_number"], task["result"]) for task in json.loads(done.stdout)["tasks"]][::2] == [
            (1, 41),
            (1, 42),
        ]
        assert len(service.marks("first")) == len(service.marks("last")) == 2  # One is the service's own run.


async def test_a_terminal_gets_a_live_table(service):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    environment = service.environment | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    shown = bytearray()

    def shows(pattern):
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(screen, 1 << 16))
        return re.search(pattern, re.sub(rb"\x1b\[[\d;]*m", b"", shown))

    command = [COMMAND, "run", service.write(WAITS)]
    with subprocess.Popen(command, env=environment, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        try:
            await until(lambda: shows(rb"gate +deferred +\d+ s +waiting for gate to be true"))
            service.raise_flag("open")
            await until(lambda: shows(rb": success \(3 success\)") and process.poll() == 0)
        finally:
            process.kill()
    assert shows(rb"first \| hello \\x1b\[2J\[red\]")
    os.close(screen)
    os.close(terminal)
