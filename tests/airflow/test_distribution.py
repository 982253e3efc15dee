"""The distribution for Airflow's environment."""

import subprocess
import sys
import zipfile

import pytest
import yaml
from click.testing import CliRunner

from tests.rig.airflow import REQUIREMENTS
from tests.rig.environments import ROOT, uv
from triggerer.cli import main

FOLDER = ROOT / "deploy/airflow"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    uv("build", "--wheel", "--python", sys.executable, "-o", folder := tmp_path_factory.mktemp("wheel"), FOLDER)
    return next(folder.glob("*.whl"))


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, cwd="/")
    return done.returncode, done.stdout + done.stderr


def test_it_has_one_top_level_package_and_brings_no_database(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"triggerer"}
    assert not any(word in metadata for word in ("pgserver", "asyncpg", "psycopg", "apache-airflow", "cryptography"))


def test_it_refuses_the_standalone_commands_and_a_standalone_neighbour(wheel, tmp_path):
    uv("venv", "--python", sys.executable, tmp_path)
    uv("pip", "install", "--python", tmp_path / "bin/python", wheel)
    program = tmp_path / "bin/triggerer"
    assert run(program, "--version")[0] == 0
    code, text = run(program, "status")
    assert code == 2 and "only the `triggerer airflow`" in text
    code, text = run(program, "airflow", "serve")
    assert code == 2 and "Airflow is not installed here" in text
    uv("pip", "install", "--no-deps", "--python", tmp_path / "bin/python", ROOT)
    code, text = run(program, "airflow", "doctor")
    assert code == 2 and "both installed" in text


def test_the_charts_values_start_a_command_that_exists():
    *_, line = yaml.safe_load((FOLDER / "values.yaml").read_text())["triggerer"]["args"]
    assert CliRunner().invoke(main, [*line.removeprefix("exec triggerer ").split(), "--help"]).exit_code == 0


@pytest.mark.slow
def test_installing_it_from_git_changes_nothing_that_airflow_has(major, tmp_path):
    def installed():
        return {path.name for path in tmp_path.glob("lib/*/site-packages/*.dist-info")}

    uv("venv", "--python", sys.executable, tmp_path)
    uv("pip", "install", "--python", tmp_path / "bin/python", *REQUIREMENTS[major])
    before = installed()
    uv("pip", "install", "--python", tmp_path / "bin/python", f"git+file://{ROOT}#subdirectory=deploy/airflow")
    assert before < installed()
    assert run(tmp_path / "bin/triggerer", "airflow", "serve", "--help")[0] == 0
