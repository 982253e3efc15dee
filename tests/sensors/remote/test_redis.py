import pytest

from tests.rig import free_port
from tests.rig.checks import alone, together
from tests.rig.file_servers import certificate
from tests.rig.redis import Redis
from triggerer import PassingFault, UsageError
from triggers import RedisKeyTrigger


@pytest.fixture
async def server(program, connect, tmp_path):
    authority, own = certificate(tmp_path)
    port = free_port()
    tls = ["--tls-port", port, "--tls-cert-file", own, "--tls-key-file", own, "--tls-auth-clients", "no"]
    async with Redis(program("redis-server"), *tls) as started:
        started.tls_port, started.authority = port, authority
        connect(started.url)
        yield started


def key(name):
    return RedisKeyTrigger(name, "remote")


async def test_the_waits_on_a_connection_share_one_session_and_equal_keys_one_command(server):
    await server.client.rpush("7", "a list")
    await server.client.set(b"\xff\r\nFLUSHALL *", "")
    before = (await server.client.info("stats"))["total_connections_received"]
    answers = await together(
        [*(key(str(number % 1500)) for number in range(3000)), key(b"\xff\r\nFLUSHALL *"), key("*")]
    )
    assert [answer for answer in answers if answer[:8] != "there is"] == ["7", "7", b"\xff\r\nFLUSHALL *"]
    assert (await server.client.info("stats"))["total_connections_received"] == before + 1
    assert (await server.client.info("commandstats"))["cmdstat_exists"]["calls"] == 1502


async def test_a_key_that_the_login_may_not_read_fails_only_its_own_wait(server, connect):
    await server.client.execute_command("ACL", "SETUSER", "narrow", "on", ">word", "~open:*", "+exists")
    await server.client.set("open:a", 1)
    connect(f"redis://narrow:word@127.0.0.1:{server.port}")
    closed, found = await together([key("closed"), key("open:a")])
    assert found == "open:a" and "permissions" in str(closed) and not isinstance(closed, PassingFault)
    connect(f"redis://127.0.0.1:{server.port}")
    assert isinstance(await alone(key("open:a")), UsageError)


async def test_the_database_comes_from_the_path_or_from_airflows_extra(server, connect):
    await server.client.set("a", 1)
    await server.client.move("a", 3)
    for ending, answer in (("/0", "there is no key 'a'"), ("/3", "a"), ("?db=3", "a")):
        connect(server.url.removesuffix("/0") + ending)
        assert await alone(key("a")) == answer


async def test_a_restart_is_at_most_a_passing_fault(server):
    assert await alone(key("a")) == "there is no key 'a'"
    await server.client.client_kill_filter(_type="normal", skipme=True)
    assert await alone(key("a")) == "there is no key 'a'"
    await server.stop()
    assert isinstance(await alone(key("a")), PassingFault)


async def test_tls_is_verified(server, connect):
    await server.client.set("a", 1)
    address = f"://:{server.password}@127.0.0.1:{server.tls_port}"
    connect(f"rediss{address}")
    error = await alone(key("a"))
    assert isinstance(error, UsageError) and "certificate verify failed" in str(error)
    for uri in (f"redis{address}?ssl=true&ssl_ca_certs={server.authority}", f"rediss{address}?ssl_cert_reqs=none"):
        connect(uri)
        assert await alone(key("a")) == "a"
