"""The commands for contributors, and those that give the manual's figures."""

import json
import os
import re
import shlex
import sys

import pytest

from tests.manual.pages import ROOT, named
from tests.manual.reader import Reader
from tests.manual.test_following import newcomer  # noqa: F401
from tests.upgrade.release import COMMIT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.fixture
async def contributor(tmp_path):
    """In this checkout, with the environments that it has installed."""
    async with Reader(tmp_path, dict(os.environ)) as reader:
        await reader.type(f"cd {shlex.quote(str(ROOT))}")
        yield reader


@pytest.fixture
async def cloned(newcomer, program):  # noqa: F811
    """In a copy of this checkout, with its history and nothing installed."""
    program("make")
    await newcomer.check_out()
    await newcomer.type(f"git clone -q --bare {shlex.quote(str(ROOT))} .git && git config core.bare false")
    await newcomer.type("unset PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    return newcomer


async def test_make_installs_what_its_targets_need(cloned):
    # The suite cannot run all of itself, so one test of each kind stands for it.
    tests = "tests/manual/test_generated.py", "tests/airflow/test_distribution.py", "-k", "generated or from_git and 3"
    await cloned.type(f"export PYTEST_ADDOPTS={shlex.quote(shlex.join(tests) + ' --color=no')} BENCHMARKS=idle")
    shown = await cloned.follow("README.md#demo-and-tests")
    assert "5 success" in shown and "1 passed" in shown
    assert b"1 passed" in await cloned.type(named("make test-slow"))
    assert b"no issues found" in await cloned.type(named("make lint"))
    cloned.skipped = ["make bench"]  # The last test here has it.
    assert "Idle service: memory" in await cloned.follow("docs/explanation/benchmarks.md#benchmarks")
    assert "Burst" in (cloned.folder / "build/benchmarks/table.md").read_text()  # Of the last command.
    if os.geteuid() == 0:
        await cloned.type(named(".ci/azurite"))
        assert b"1 passed" in await cloned.type(named(".ci/run"))

    await cloned.type("sed -i /^...LEASE/d docs/reference/settings.md && . .venv/bin/activate")
    assert b"settings.md" in await cloned.type(named(".venv/bin/python -m tests.manual"))
    assert not await cloned.type(named("python -m tests.manual"))

    await cloned.type(f"rm tests/upgrade/{COMMIT}.* && {named('python -m tests.upgrade.dump')}")
    await cloned.type("PYTEST_ADDOPTS= pytest tests/upgrade/test_dump.py")


async def test_the_long_fault_test_finds_nothing(contributor):
    shown = await contributor.type(named("python -m tests.faults --seed 7 --waits 20000 --faults 200"))
    assert json.loads(shown[shown.index(b"{") :])["violations"] == 0


@pytest.mark.parametrize(
    "command",
    [
        named("python -m benchmarks waits"),
        named("python -m benchmarks heavy leak"),
        named("python -m benchmarks s3"),
        named("python -m benchmarks modes"),
        named("python -m benchmarks bulk"),
        named("python -m benchmarks inside_airflow"),
        named("python -m benchmarks airflow_sensors"),
    ],
    ids=lambda command: command.split()[-1],
)
async def test_a_single_benchmark_writes_its_figures(contributor, command, tmp_path):
    await contributor.type(f"{command} --quick --out ~/figures")
    assert re.search(r"\| [\d.,]+ \|", (tmp_path / "figures/table.md").read_text())


@pytest.mark.timeout(7200)
async def test_the_benchmarks_run_whole_with_the_peers(contributor, program):
    program("make")
    if sys.prefix != str(ROOT / ".venv"):
        pytest.skip("make would install another environment")
    await contributor.type("unset BENCHMARKS")
    (chart := ROOT / "build/benchmarks/chart.svg").unlink(missing_ok=True)
    shown = (await contributor.type(named("make bench"))).decode()
    assert all(f"Burst [{system}]" in shown for system in ("triggerer", "DBOS", "Airflow", "floor"))
    assert "DBOS" in chart.read_text()
