import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensors import HivePartitionSensor, NamedHivePartitionSensor
from tests.rig import free_port
from tests.rig.checks import alone, together
from tests.rig.metastore import Metastore
from triggerer import FailTask, PassingFault, UsageError
from triggerer.testing import run_task
from triggers import HivePartitionTrigger, NamedHivePartitionTrigger
from triggers.hive import partitions as hive


@pytest.fixture
def store(connect):
    with Metastore() as server:
        server.tables["sales.orders"] = ["ds", "region"]
        server.add("sales.orders", "ds=2027-03-01/region=eu", "2027-03-01", "eu")
        server.add("sales.orders", "ds=2027-03-01/region=a%2Fb%3Ac", "2027-03-01", "a/b:c")
        connect(server.connection())
        yield server


def named(*names):
    return NamedHivePartitionTrigger(names, "remote")


@pytest.mark.parametrize("is_old", [False, True])
def test_the_default_filter_is_the_runs_date(store, is_old):
    store.is_old = is_old
    sensor = HivePartitionSensor(task_id="wait", table="Sales.Orders", metastore_conn_id="remote", timeout=1800)
    assert run_task(sensor, logical_date="2027-03-01").result == [
        "sales.orders/ds=2027-03-01/region=a%2Fb%3Ac",
        "sales.orders/ds=2027-03-01/region=eu",
    ]
    late = run_task(sensor, logical_date="2027-03-02")
    assert late.checks == 11 and "no partition of sales.orders has ds='2027-03-02'" in late.error


def test_text_from_outside_cannot_become_a_filter(store):
    with pytest.raises(UsageError, match="NamedHivePartitionSensor"):
        sensor = HivePartitionSensor(task_id="a", table="sales.orders", partition="ds='{{ conf.day }}'")
        raise UsageError(run_task(sensor, conf={"day": "x' or ds<>'x"}).error)
    assert not store.requests


async def test_named_waits_on_a_table_share_their_calls_and_keep_their_own_errors(store):
    waits = [named(f"sales.orders/ds=day-{number}/region=eu") for number in range(100)]
    waits += [
        named("SALES.orders/Region=a%2fb:c/ds=2027-03-01/"),
        named("sales.orders/ds=2027-03-01/region=eu", "sales.orders/ds=2027-03-01/region=EU"),
        named("sales.orders/ds=2027-03-01"),
    ]
    *_, found, partly, error = answers = await together(waits)
    assert found == ["sales.orders/ds=2027-03-01/region=a%2Fb%3Ac"]
    assert partly == "1 of 2 partitions found; missing sales.orders/ds=2027-03-01/region=EU"
    assert "one value for each partition column: ds, region" in str(error)
    assert len(store.requests) == 2
    store.most_names = 2
    assert list(map(str, await together(waits))) == list(map(str, answers))


async def test_a_missing_table_is_waited_for_and_a_bad_filter_is_an_error(store, monkeypatch):
    assert await alone(named("later/ds=1")) == "0 of 1 partitions found; missing the table default.later"
    assert await alone(HivePartitionTrigger("later", "ds='1'", "x", "remote")) == "there is no table x.later"
    error = await alone(HivePartitionTrigger("sales.orders", "ds ==", metastore_conn_id="remote"))
    assert "Error parsing" in str(error) and not isinstance(error, PassingFault)
    monkeypatch.setattr(hive, "MAX_PARTITIONS", 1)
    assert isinstance(await alone(HivePartitionTrigger("orders", "ds='2027-03-01'", "sales", "remote")), FailTask)
    store.trouble = "javax.jdo.JDODataStoreException: Communications link failure"
    assert isinstance(await alone(named("sales.orders/ds=1/region=eu")), PassingFault)


async def test_hosts_are_tried_in_turn_and_kerberos_is_refused(store, connect):
    wait = named("sales.orders/ds=2027-03-01/region=eu")
    connect({"host": f"thrift://127.0.0.1:{free_port()}, 127.0.0.1", "port": store.port})
    assert await alone(wait) == wait.names
    connect(store.connection() | {"extra": {"auth_mechanism": "GSSAPI"}})
    assert "Kerberos, which is not offered" in str(await alone(wait))


@pytest.mark.parametrize("name", ["orders", "orders/ds", "orders/ds=", "orders/ds=1/ds=2", "a.b.c/ds=1", "/ds=1"])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(UsageError, match="must be named like"):
        named(name)


def test_one_name_in_place_of_a_list_is_refused():
    with pytest.raises(UsageError, match="must be a list"):
        NamedHivePartitionSensor(task_id="wait", partition_names="orders/ds=1")


@given(st.lists(st.text(min_size=1).filter(lambda text: text == text.strip()), min_size=2, max_size=2))
def test_a_name_that_a_sensor_returns_can_be_waited_for(values):
    table, read = hive.read_partition_name("s.t/" + hive.partition_path(["a", "b"], values))
    assert (str(table), list(read.values())) == ("s.t", values)
