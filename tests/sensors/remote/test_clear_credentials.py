"""Credentials go to another machine without TLS only if the connection says so. Here `localhost` stands for one."""

import pytest

from tests.rig.checks import alone
from tests.rig.file_servers import FTP, certificate
from tests.rig.metastore import Metastore
from tests.rig.redis import Redis
from triggerer import Connection, UsageError
from triggerer.connections.connection import is_local
from triggers import FTPTrigger, HivePartitionTrigger, RedisKeyTrigger
from triggers.http.request import build_request
from triggers.webhdfs.name_nodes import addresses

FAR = {"host": "localhost"}


@pytest.fixture
def far(monkeypatch):
    monkeypatch.setattr("triggerer.connections.connection.LOCAL_NAMES", ())


def test_only_loopback_and_unix_sockets_are_local():
    assert all(map(is_local, [None, "LocalHost", "127.0.0.2", "::1", "[::1]", "/run/postgresql"]))
    assert not any(map(is_local, ["db", "10.0.0.1", "127.0.0.1.example", "localhost,db", "/run/postgresql,db"]))


async def test_ftp_starts_verified_tls_for_a_password(far, ftp, connect, tmp_path):
    connect(ftp.connection() | FAR)
    error = await alone(FTPTrigger("a", "remote"))
    assert isinstance(error, UsageError) and "ssl=false" in str(error) and not ftp.count("USER")
    connect(ftp.connection(ssl="false") | FAR)
    assert await alone(FTPTrigger("a", "remote")) == "a does not exist"
    (folder := tmp_path / "secure").mkdir()
    authority, own = certificate(folder, "localhost")
    with FTP(folder, tls=own) as server:
        connect(server.connection() | FAR)
        assert "certificate verify failed" in str(await alone(FTPTrigger("a", "remote")))
        connect(server.connection(verify=authority) | FAR)
        assert await alone(FTPTrigger("a", "remote")) == "a does not exist"


async def test_redis_keeps_its_password(far, program, connect):
    async with Redis(program("redis-server")) as server:
        connect(url := server.url.replace("127.0.0.1", "localhost"))
        error = await alone(RedisKeyTrigger("a", "remote"))
        assert isinstance(error, UsageError) and "rediss://" in str(error) and "ssl=false" in str(error)
        connect(f"{url}?ssl=false")
        assert await alone(RedisKeyTrigger("a", "remote")) == "there is no key 'a'"


async def test_hive_keeps_its_password(far, connect):
    trigger = HivePartitionTrigger("orders", "ds='1'", metastore_conn_id="remote")
    with Metastore(sasl=True) as server:
        connect(server.connection() | {"host": "127.0.0.1,localhost"})
        error = await alone(trigger)
        assert isinstance(error, UsageError) and "to localhost in the clear" in str(error)
        connect(server.connection() | FAR | {"extra": {"ssl": False}})
        assert await alone(trigger) == "there is no table default.orders"


def url_for(headers=None, **fields):
    return str(build_request(Connection("api", **FAR | fields), "", "GET", None, headers or {}, {}, "basic").url)


@pytest.mark.parametrize(
    "secret",
    [
        {"password": "p"},
        {"extra": {"X-Api-Key": "k"}},
        {"headers": {"X-Token": "t"}},
        {"headers": {"X-Signature": "s"}},
    ],
)
def test_http_keeps_passwords_and_secret_headers(far, secret):
    with pytest.raises(UsageError, match="ssl=false"):
        url_for(conn_type="http", **secret)
    assert url_for(conn_type="https", **secret).startswith("https://")
    assert url_for(schema="http", **secret) == url_for(host="http://localhost", **secret) == "http://localhost"


def test_http_needs_no_choice_without_a_secret_and_takes_it_from_the_extra(far):
    assert url_for(extra={"X-Team": "data"}) == url_for(password="p", extra={"ssl": "false"}) == "http://localhost"
    assert url_for(password="p", extra={"ssl": "true"}) == "https://localhost"


def test_webhdfs_keeps_passwords_and_tokens(far):
    def schemes(**fields):
        return [root.partition(":")[0] for root in addresses(Connection("hdfs", **FAR | fields))]

    for secret in ({"password": "p"}, {"extra": {"delegation_token": "t"}}):
        with pytest.raises(UsageError, match="use_ssl=false"):
            schemes(**secret)
    assert schemes(login="etl") == schemes(password="p", extra={"use_ssl": False}) == ["http"]
    assert schemes(password="p", host="http://localhost,localhost") == ["http", "http"]
    assert schemes(password="p", host="http://localhost,localhost", extra={"use_ssl": True}) == ["http", "https"]
