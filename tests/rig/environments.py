"""Virtual environments for earlier releases and for programs that the project never depends on, made on first use."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
AIRFLOW = ("apache-airflow==3.3.2", "apache-airflow-providers-http", "apache-airflow-providers-amazon[aiobotocore]")


def environment(name, *requirements, compiled=True):
    """The `bin` folder of `.tools/NAME`, or of the existing environment that the variable `NAME_VENV` names."""
    if existing := os.environ.get(f"{name.upper().replace('-', '_')}_VENV"):
        return Path(existing).absolute() / "bin"
    folder = ROOT / ".tools" / name
    stamp, wanted = folder / ".installed", "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        uv("venv", "--allow-existing", "--python", sys.executable, folder)
        uv("pip", "install", *["--compile-bytecode"] * compiled, "--python", folder / "bin/python", *requirements)
        stamp.write_text(wanted)
    return folder / "bin"


def release(commit):
    """The `bin` folder of triggerer as it was at `commit`, with the dependencies and extras that it had locked."""
    folder = ROOT / ".tools" / f"release-{commit}"
    source, venv, stamp = folder / "source", folder / "venv", folder / ".installed"
    source.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests in several processes may ask at once.
        if not stamp.exists():
            archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
            if archive.returncode:
                pytest.skip(f"git cannot read {commit}; try `git fetch --unshallow`: {archive.stderr.decode().strip()}")
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
            options = "--frozen", "--all-extras", "--no-dev", "--no-editable", "--compile-bytecode"
            uv("sync", *options, "--python", sys.executable, "--project", source, UV_PROJECT_ENVIRONMENT=str(venv))
            stamp.touch()
    return venv / "bin"


def uv(*arguments, **variables):
    program = shutil.which("uv", path=f"{ROOT / '.tools/bin'}:{os.environ['PATH']}")
    if program is None:
        raise RuntimeError("uv is needed to make an environment; run `make .tools/bin/uv`")
    subprocess.run([program, "--quiet", *arguments], env=os.environ | {"UV_SYSTEM_CERTS": "1", **variables}, check=True)
