"""Users' code that is odd rather than hostile: each case ends as its own task's outcome, in every mode."""

import os
import signal

import pytest

from tests.rig import MODES, until
from triggerer import BashOperator, UsageError


async def test_odd_attributes_exceptions_and_threads_harm_no_other_task(service):
    service.write(f"""
        from datetime import timedelta
        from sensors import PythonSensor
        class SetsLate(BaseSensorOperator):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
                self.poke_interval, self.soft_fail, self.do_xcom_push = timedelta(seconds=1), None, 1
            def poke(self, context):
                return True
        class Throttled(Exception):
            retry_after = "soon"
        def throttled():
            raise Throttled("slow down")
        def unreadable():
            raise SyntaxError("token \\0", ("in.csv", 1, 1, ""))
        async def hangs_in_a_thread():
            await asyncio.to_thread(time.sleep, 600)
        async def answers_from_a_thread(state):
            state["n"] = await asyncio.to_thread(lambda: state.get("n", 0) + 1)
            return state["n"] == 20
        def unstorable():
            return False
        unstorable.__qualname__ = "no\\0name"
        with DAG("d", default_args=dict(poke_interval=0.1)):
            PythonSensor(task_id="refused", python_callable=unstorable, deferrable=True)
            for name, mode in {MODES}.items():
                SetsLate(task_id=f"late-{{name}}", **mode)
                PythonSensor(task_id=f"throttled-{{name}}", python_callable=throttled, **mode)
                PythonSensor(task_id=f"nul-{{name}}", python_callable=unreadable, **mode)
                PythonSensor(task_id=f"hangs-{{name}}", python_callable=hangs_in_a_thread, check_timeout=0.1,
                             timeout=4, **mode)
                PythonSensor(task_id=f"answers-{{name}}", python_callable=answers_from_a_thread,
                             on_execute_callback=lambda context: mark("execute"), **mode)
    """)
    await service.serve()
    result = await service.run("d")
    assert "cannot be stored" in result.task("refused").error
    for mode in MODES:
        assert result.task(f"late-{mode}").state == result.task(f"answers-{mode}").state == "success"
        assert "Throttled: slow down" in result.task(f"throttled-{mode}").error
        assert "SyntaxError: token" in result.task(f"nul-{mode}").error
        assert "was cut" in result.task(f"hangs-{mode}").error
    assert len(service.marks("execute")) == len(MODES)


async def test_on_kill_runs_and_a_blocked_wait_times_out_in_every_mode(service):
    service.write(f"""
        class Job(PollingTrigger):
            def __init__(self, name):
                self.name = name
            async def check(self):
                mark("check", name=self.name)
            async def on_kill(self, reason):
                mark("kill", name=self.name, reason=reason)
        class JobSensor(BaseSensorOperator):
            def build_trigger(self, context):
                return Job(self.task_id)
        with DAG("d"):
            for name, mode in {MODES}.items():
                JobSensor(task_id=f"timeout-{{name}}", timeout=1, **mode)
                JobSensor(task_id=f"try-{{name}}", execution_timeout=5, **mode)
                JobSensor(task_id=f"cancel-{{name}}", **mode)
            @task.sensor(timeout=1, check_timeout=0.1)
            async def blocks():
                time.sleep(600)
            blocks()
    """)
    await service.serve()
    run = await service.client.start("d")
    await service.reach("failed", 7)
    assert "blocks blocked its process" in (await service.client.result(run)).task("blocks").error
    await service.client.cancel(run)
    await until(lambda: len(service.marks("kill")) >= 9)
    reasons = {"timeout": "timeout", "try": "timeout", "cancel": "cancelled"}
    assert {mark["name"]: mark["reason"] for mark in service.marks("kill")} == {
        f"{case}-{mode}": reason for case, reason in reasons.items() for mode in MODES
    }


async def test_waiting_for_a_process_does_not_count_against_a_check(service):
    service.write("""
        with DAG("d"):
            @task.sensor(deferrable=True, soft_fail=True, timeout=1, check_timeout=4)
            def looks():
                time.sleep(0.5)
            for _ in range(20):
                looks()
    """)
    await service.serve("--check-processes", 2)
    assert {task.state for task in (await service.run("d")).tasks} == {"skipped"}


async def test_state_survives_a_replaced_loop_and_a_blocking_cleanup_is_named(service):
    service.write("""
        class Untidy(PollingTrigger):
            async def check(self):
                return True
            async def cleanup(self):
                time.sleep(600)
        class UntidySensor(BaseSensorOperator):
            def build_trigger(self, context):
                return Untidy()
        with DAG("untidy"):
            UntidySensor(task_id="t", deferrable=True)
        with DAG("counts"):
            @task.sensor(deferrable=True, poke_interval=0.3)
            async def counts(state):
                state["n"] = state.get("n", 0) + 1
                mark("count", n=state["n"])
            counts()
    """)
    node = await service.serve()
    await service.client.start("counts")
    [fourth] = await until(lambda: service.marks("count", n=4))
    os.kill(fourth["pid"], signal.SIGKILL)
    await until(lambda: service.marks("count", n=6))
    assert len(service.marks("count", n=2)) == 1
    assert (await service.run("untidy")).state == "success"
    assert (await until(lambda: node.events("blocks its event loop")))[-1]["trigger"] == "Untidy"


async def test_code_that_was_missing_long_ago_gets_its_full_time_again(service):
    await service.client.database()
    ages = "select now() - missing_from(now() - interval '1 hour', now() - make_interval(secs => $1), 300)"
    assert [(await service.sql(ages, lull))[0][0].total_seconds() for lull in (3.0, 600.0)] == [3600, 0]


def test_a_misspelt_required_parameter_gets_the_nearest_name():
    with pytest.raises(UsageError, match="no parameter 'bash_comand'; did you mean 'bash_command'"):
        BashOperator(task_id="t", bash_comand="true")
    with pytest.raises(UsageError, match=r"BashOperator is missing 1 required .* 'bash_command'"):
        BashOperator(task_id="t")


async def test_the_log_of_a_failed_try_ends_with_its_error(service):
    service.write("""
        with DAG("d"):
            @task(retries=1, retry_delay=0)
            def fails(try_number):
                print("working")
                raise ValueError(f"in try {try_number}")
            fails()
    """)
    await service.serve()
    await service.run("d")
    for flags, words in ((["--try", 1], "in try 1"), (["--follow"], "in try 2")):
        shown = await service.command("logs", "d", "latest", "fails", *flags)
        assert shown.stdout == "working\n" and shown.stderr.count(f"dag.py:6: ValueError: {words}") == 1


async def test_a_node_that_cannot_fork_keeps_its_work_until_it_can(service):
    (service.folder / "lib" / "sitecustomize.py").write_text(
        "import errno, os, marks\n"
        "def fork(real=os.fork):\n"
        "    if marks.flag('full') and not marks.flag('room'):\n"
        "        raise OSError(errno.EAGAIN, 'no more processes')\n"
        "    return real()\n"
        "os.fork = fork\n"
    )
    service.write("with DAG('d'): PythonOperator(task_id='t', python_callable=lambda: 7)")
    node = await service.serve()
    service.raise_flag("full")
    run = await service.client.start("d")
    await until(lambda: node.events("cannot start a process"))
    service.raise_flag("room")
    [task] = (await service.client.wait(run, timeout=60)).tasks
    assert (task.result, task.try_number) == (7, 1)
