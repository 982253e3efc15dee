"""BashSensor: what exit codes mean, and that a command that hangs is killed."""

import psutil
import pytest

from sensors import BashSensor
from tests.rig import MODES, until
from triggerer import BashOperator
from triggerer.testing import run_task


def run(command, conf=None, **settings):
    return run_task(BashSensor(task_id="t", bash_command=command, timeout=120, **settings), conf=conf)


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_with_a_retry_exit_code_any_other_fails_at_once(mode):
    waits, fails = (run(f"echo no lock; exit {code}", retry_exit_code=3, **mode) for code in (3, 4))
    assert waits.checks == 3 and waits.error.endswith("the command exited with code 3: no lock")
    assert (fails.checks, fails.retryable) == (1, False) and "code 4: no lock" in fails.error


def test_text_from_outside_enters_only_through_env():
    conf = {"name": "$(exit 1); '"}
    assert run('echo "$NAME"', conf, env={"NAME": "{{ conf.name }}"}).result == conf["name"]
    assert "pass it through `env`" in run("echo {{ conf.name }}", conf).error


@pytest.mark.parametrize("kind", [BashSensor, BashOperator])
@pytest.mark.parametrize("chatter", ["", "echo -n .;"], ids=["silent", "talking"])
def test_the_commands_exit_decides_though_a_child_holds_its_output(tmp_path, kind, chatter):
    child = f"for n in $(seq 200); do [ -e go ] && exit; {chatter} sleep 0.05; done; touch waited"
    outcome = run_task(kind(task_id="t", bash_command=f"echo started; ({child}) & exit 0", cwd=str(tmp_path)))
    (tmp_path / "go").touch()
    assert outcome.state == "success" and not (tmp_path / "waited").exists()
    assert chatter or outcome.result == "started"


def test_all_that_a_command_wrote_is_read(capsys):
    assert run("seq 100000; sleep 3 &").result == "100000"
    assert run("exec > >(cat); printf 'one\\r\\ntwo\\rcaf\\xc3'; sleep 0.2; printf '\\xa9'").result == "café"
    assert run("exec >&- 2>&-; sleep 0.3; exit 4", retry_exit_code=3).error.count("code 4") == 1


async def test_a_command_that_hangs_is_killed_with_its_children(service):
    service.write(f"""
        from sensors import BashSensor
        with DAG("d"):
            for mode, settings in {MODES!r}.items():
                BashSensor(task_id=mode, bash_command='sleep 500 & echo $! > "$FLAGS/$!"; wait', timeout=0,
                           check_timeout=3, **settings)
    """)
    await service.serve()
    assert all("was cut" in task.error for task in (await service.run("d")).tasks)

    def gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    pids = [int(path.name) for path in service.flags.iterdir()]
    assert pids
    await until(lambda: all(map(gone, pids)))
