"""The Hive sensors against Hive's own metastore. Its jars come from `HIVE_JARS`, a folder, or else from pyspark."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

from sensors import HivePartitionSensor, NamedHivePartitionSensor
from tests import rig
from tests.rig.checks import alone, together
from triggerer import PassingFault
from triggerer.testing import run_task
from triggers import HivePartitionTrigger, NamedHivePartitionTrigger

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture
def add_partition(program, connect, tmp_path):
    spark = importlib.util.find_spec("pyspark")
    jars = os.environ.get("HIVE_JARS") or (spark and Path(spark.origin).with_name("jars"))
    if not jars:
        pytest.skip("install pyspark, or set HIVE_JARS to its folder of jars")
    port, source = rig.free_port(), Path(rig.__file__).with_name("RealMetastore.java")
    command = [program("java"), "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*", source, str(port)]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

        def add(line):
            print(line, file=java.stdin, flush=True)
            assert "ready\n" in java.stdout

        try:
            assert "ready\n" in java.stdout
            connect(f"hive-metastore://127.0.0.1:{port}")
            yield add
        finally:
            java.kill()


async def test_both_sensors_agree_with_a_real_metastore(add_partition):
    def wait(sensor, mode, **options):
        return run_task(sensor(task_id="wait", metastore_conn_id="remote", timeout=200, **mode, **options))

    for day, mode in rig.MODES.items():
        names = [f"sales.orders/ds={day}/region=a%2Fb%3Ac %25%3D%5B%5D%7B}}é", f"sales.orders/ds={day}/region=eu"]
        by_filter = {"table": "sales.orders", "partition": f"ds='{day}' and region >= 'a'"}
        assert "no partition of sales.orders" in wait(HivePartitionSensor, mode, **by_filter).error
        add_partition(f"{day} eu")
        assert "1 of 2 partitions found" in wait(NamedHivePartitionSensor, mode, partition_names=names).error
        add_partition(f"{day} a/b:c %=[]{{}}é")
        assert wait(HivePartitionSensor, mode, **by_filter).result == names
        assert wait(NamedHivePartitionSensor, mode, partition_names=names).result == names

    for table in ("sales.absent", "absent.orders"):
        assert await alone(HivePartitionTrigger(table, "ds='1'", "x", "remote")) == f"there is no table {table}"
    for bad in ("ds ==", "colour = 'red'"):
        error = await alone(HivePartitionTrigger("sales.orders", bad, "x", "remote"))
        assert isinstance(error, Exception) and not isinstance(error, PassingFault) and "says" in str(error), error
    waits = [NamedHivePartitionTrigger([f"Sales.Orders/region=eu/DS={day}"], "remote") for day in [*range(700), "poke"]]
    assert [answer for answer in await together(waits) if isinstance(answer, list)] == [
        ["sales.orders/ds=poke/region=eu"]
    ]
