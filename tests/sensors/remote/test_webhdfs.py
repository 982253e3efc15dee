import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensors import WebHdfsSensor
from tests.rig import MODES, free_port
from tests.rig.checks import alone
from tests.rig.file_servers import LOGIN, NameNode
from triggerer import Connection, PassingFault, UsageError
from triggerer.testing import run_task
from triggers import WebHdfsTrigger
from triggers.webhdfs.name_nodes import addresses
from triggers.webhdfs.trigger import glob_regex


def wait(filepath, **options):
    return run_task(WebHdfsSensor(task_id="wait", filepath=filepath, hdfs_conn_id="remote", **{"timeout": 0} | options))


@pytest.mark.parametrize("mode", MODES)
def test_the_file_is_found_when_the_name_nodes_swap(tmp_path, connect, mode):
    class Swaps(NameNode):
        async def _answer(self, request):
            answer = await super()._answer(request)
            if self.trouble is None and len(self.requests) == 3:
                self.trouble, second.trouble = self.STANDBY, None
                self.put("in/a")
            return answer

    with Swaps(tmp_path) as first, NameNode(tmp_path) as second:
        second.trouble = second.STANDBY
        hosts = ", ".join(f"127.0.0.1:{port}" for port in (free_port(), second.port, first.port))
        connect({"host": hosts, "login": LOGIN})
        result = wait("/in/a", timeout=3600, **MODES[mode])
    assert (result.result, result.checks) == (["/in/a"], 4)
    assert second.count("GETFILESTATUS") == 2, "the standby is not asked while the active one answers"


@pytest.mark.parametrize(
    ("trouble", "passes"),
    [
        (NameNode.STANDBY, True),
        ((403, "RetriableException", "NameNode still not started"), True),
        ((403, "SecurityException", "Failed to obtain user group information: InvalidToken: StandbyException"), True),
        ((500, "RuntimeException", "no"), True),
        ((403, "AccessControlException", "Permission denied"), False),
        ((401, "SecurityException", "no"), False),
    ],
)
async def test_only_what_waiting_can_mend_is_a_passing_fault(hdfs, trouble, passes):
    hdfs.trouble = trouble
    error = await alone(WebHdfsTrigger("/a", "remote"))
    assert isinstance(error, PassingFault) == passes and trouble[1] in str(error)


def test_a_file_that_its_writer_has_open_does_not_count_however_still_it_looks(hdfs):
    hdfs.put("in/a")
    hdfs.put("in/b")
    hdfs.unclosed = {"b"}
    assert all("/in/b is still open for writing" in wait(path).error for path in ("/in/b", "/in/*", "/in"))
    assert wait("/in/b", quiet_period=0).result == ["/in/b"]
    hdfs.unclosed = None  # A gateway that does not tell.
    assert wait("/in/*").result == ["/in/a", "/in/b"]


def test_a_404_of_some_other_web_server_is_not_absent_data(hdfs, connect):
    connect(hdfs.connection() | {"schema": "wrong"})
    assert "no answer of WebHDFS" in wait("/a", soft_fail=True).error


def test_a_path_stays_a_path(hdfs):
    odd = "/in/a b+c%20#&op=DELETE;é"
    hdfs.put(odd[1:])
    assert wait(odd).result == wait(f"hdfs://{odd}").result == [odd]
    assert wait("/in/x?op=DELETE").state == wait("//127.0.0.1:9/a").state == "failed"
    assert {request[0] for request in hdfs.requests} == {"GETFILESTATUS", "LISTSTATUS_BATCH", "GET_BLOCK_LOCATIONS"}
    assert "must not have . or .." in wait("/../../jmx").error
    assert "the connection has the host" in wait("hdfs://127.0.0.1:9/a").error
    hdfs.put(f"user/{LOGIN}/own")
    assert wait("own").result == ["own"]


@pytest.mark.parametrize("pages", [True, False])
def test_it_does_what_hdfs_sensor_did(hdfs, pages):
    hdfs.pages = pages
    for number in range(120):
        hdfs.put(f"d/2027-01/{number:03}.tmp")
    hdfs.put("d/2027-01/z.csv", 2**20)
    hdfs.put("d/2027-02/y.csv", 2**20 - 1)
    hdfs.put("d/2027-02/x.csv._COPYING_", 2**20)
    assert wait("/d/2027-{01,02}/*.csv*").result == ["/d/2027-01/z.csv", "/d/2027-02/y.csv"]
    assert wait("/d/*/*", file_size=1).result == wait("/d/2027-01/", file_size=1).result == ["/d/2027-01/z.csv"]
    assert wait("/d/2027-02/x*", ignore_copying=False).result == ["/d/2027-02/x.csv._COPYING_"]
    assert wait("/d/2027-01/*", ignored_ext=["tmp"]).result == ["/d/2027-01/z.csv"]
    assert "has 1,048,575 bytes of 1,048,576" in wait("/d/2027-02/y.csv", file_size=1).error
    assert "nothing matches" in wait("/d/2027-01/z.csv/*").error
    assert wait("/d").result == ["/d"]


@given(st.text("ab*?[]^!{},-\\", max_size=12))
def test_any_name_fits_its_own_spelling(name):
    assert re.match(glob_regex(name), name)


def test_braces_that_multiply_are_refused():
    with pytest.raises(UsageError, match="more than 256"):
        WebHdfsTrigger("/" + "{a,b}" * 500)


@pytest.mark.parametrize(
    ("fields", "roots"),
    [
        ({"host": "a, b:1"}, ["http://a:9870", "http://b:1"]),
        ({"host": "a", "port": 2, "extra": {"use_ssl": "True"}}, ["https://a:2"]),
        ({"host": "https://a,b"}, ["https://a:9871", "https://b:9871"]),
        ({"host": "https://knox/", "schema": "gateway/default/webhdfs/v1"}, ["https://knox/gateway/default"]),
    ],
)
def test_a_connection_gives_each_name_nodes_address(fields, roots):
    assert addresses(Connection("remote", **fields)) == [f"{root}/webhdfs/v1" for root in roots]
