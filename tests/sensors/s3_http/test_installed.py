"""The product as a user gets it: installed outside the checkout, with 1,000 sensors on 4 slots."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import until

CHECKOUT = Path(__file__).parents[3]
SENSORS = 1000
DAG = """
from triggerer import DAG, task
from sensors import S3KeySensor

with DAG("landing"):
    landed = [
        S3KeySensor(task_id=f"key_{{n}}", bucket_key=f"s3://{bucket}/in/{{n}}.csv", deferrable=True, poke_interval=2)
        for n in range({sensors})
    ]

    @task
    def load(objects):
        import sensors
        return objects[0]["Key"], sensors.__file__

    landed >> load(landed[-1].output)
"""


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_installed_copy_waits_for_1000_keys_on_4_slots(source, service, moto, program, tmp_path):
    def uv(*arguments):
        subprocess.run([program("uv"), "--quiet", *arguments], cwd=tmp_path, check=True)

    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    uv("venv", "--python", sys.executable, venv := tmp_path / "venv")
    uv("pip", "install", "--python", venv, package)

    bucket = moto.new_bucket()
    (service.dags / "landing.py").write_text(DAG.format(bucket=bucket, sensors=SENSORS))
    command = [venv / "bin" / "triggerer", "run", "landing.py", "--slots", "4", "--json"]
    environment = service.environment | {"TRIGGERER_CONN_AWS_DEFAULT": moto.connection()}
    with (tmp_path / "out").open("w") as out:
        run = subprocess.Popen(command, cwd=service.dags, env=environment, stdout=out)

    async def has_schema():
        assert run.poll() is None
        return (await service.sql("select to_regclass('triggerer.task')"))[0][0]

    try:
        await until(has_schema, 300)
        for arrived in (0, SENSORS // 2):
            await service.reach("success", arrived, timeout=300)
            await service.reach("deferred", SENSORS - arrived, timeout=300)
            for _ in range(20):  # Through two rounds of checks.
                [counts] = await service.sql(
                    "select count(*) filter (where holds or state = 'running'), "
                    "count(*) filter (where state = 'deferred') from task"
                )
                assert tuple(counts) == (0, SENSORS - arrived)
                await asyncio.sleep(0.2)
            for number in range(arrived, arrived + SENSORS // 2):
                await asyncio.to_thread(moto.put, bucket, f"in/{number}.csv")
        assert await asyncio.to_thread(run.wait, 300) == 0
    finally:
        run.terminate()
        run.wait()
    tasks = {task["task_id"]: task for task in json.loads((tmp_path / "out").read_text())["tasks"]}
    key, imported_from = tasks.pop("load")["result"]
    assert key == f"in/{SENSORS - 1}.csv"
    assert Path(imported_from).is_relative_to(venv)
    assert [(task["state"], task["try_number"]) for task in tasks.values()] == [("success", 1)] * SENSORS
