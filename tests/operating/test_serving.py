"""What `serve` refuses to start with, and which port answers what."""

import contextlib
import socket

import aiohttp
import pytest

from tests.operating.conftest import TOKEN
from tests.rig import free_port
from triggerer import UsageError, settings
from triggerer.web.access import Access


@pytest.mark.parametrize("name", ["token", "read_token", "signal_token"])
def test_a_token_that_could_be_guessed_is_refused_beyond_loopback(name):
    given = {"token": TOKEN, name: "x" * 19}
    assert Access(settings.load(**given)).open_session(given["token"])
    with pytest.raises(UsageError, match=f"TRIGGERER_{name.upper()} must hold at least 20 characters"):
        Access(settings.load(host="0.0.0.0", **given))


def test_a_short_token_in_the_home_folder_is_named(tmp_path):
    (tmp_path / "token").write_text("admin\n")
    with pytest.raises(UsageError, match="/token must hold at least 20 characters"):
        Access(settings.load(host="0.0.0.0", home=tmp_path))


def test_equal_tokens_are_refused_since_the_weaker_would_be_no_limit():
    with pytest.raises(UsageError, match="must all differ"):
        Access(settings.load(token=TOKEN, read_token=TOKEN))


async def test_a_web_port_has_the_api_and_the_pages_but_no_metrics(service):
    web_port, headers = free_port(), {"Authorization": f"Bearer {TOKEN}"}
    node = await service.serve("--roles", "web", "--web-port", web_port, TRIGGERER_TOKEN=TOKEN)
    paths = ("/", "/api/status", "/metrics", "/healthz")
    async with aiohttp.ClientSession(f"http://127.0.0.1:{web_port}", headers=headers) as http:
        assert [(await http.get(path)).status for path in paths] == [200, 200, 404, 404]
    assert [(await node.get(path, headers=headers))[0] for path in paths] == [404, 404, 200, 200]


async def test_only_a_port_that_nobody_asked_for_gives_way_to_a_free_one(service):
    default = settings.Settings.port
    del service.environment["TRIGGERER_PORT"]
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Then it is taken already.
            stack.enter_context(socket.create_server(("127.0.0.1", default)))
        assert (await service.serve("--roles", "web")).port != default
        for flags, variables in ((["--port", default], {}), ([], {"TRIGGERER_PORT": str(default)})):
            done = await service.command("serve", "--roles", "web", *flags, **variables)
            assert done.returncode == 2 and f"cannot listen on 127.0.0.1:{default}" in done.stderr
