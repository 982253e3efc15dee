import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensors import FTPSensor, FTPSSensor
from tests.rig import MODES
from tests.rig.checks import alone, together
from tests.rig.file_servers import FTP, certificate
from triggerer import PassingFault, UsageError
from triggerer.testing import run_task
from triggers import FTPTrigger
from triggers.ftp import as_argument


def wait(sensor=FTPSensor, path="/in/a.csv", conf=None, **options):
    return run_task(sensor(task_id="wait", path=path, ftp_conn_id="remote", timeout=600, **options), conf=conf)


@pytest.mark.parametrize("mode", MODES)
def test_550_with_any_text_keeps_waiting_and_530_fails(ftp, mode):
    ftp.put("in/a.csv")
    ftp.replies["MDTM"] = [
        "550 Permission denied",
        "550 Datei übrigens nicht da",
        "550-Two\r\n550 lines",
        "213 20010101000000.5",
    ]
    found = wait(**MODES[mode])
    assert (found.result, found.checks) == (["/in/a.csv"], 4)
    ftp.replies["MDTM"] = "530 Not logged in"
    refused = wait(**MODES[mode], soft_fail=True)
    assert (refused.state, refused.checks) == ("failed", 1) and "530 Not logged in" in refused.error


def test_a_4xx_reply_is_a_passing_fault_unless_asked_otherwise(ftp):
    ftp.replies["MDTM"] = "450 Busy"
    assert "the last check faulted" in wait(poke_interval=300).error
    strict = wait(fail_on_transient_errors=True)
    assert strict.checks == 1 and "450 Busy" in strict.error


async def test_a_full_server_is_a_passing_fault_even_if_it_says_530(ftp):
    ftp.replies["PASS"] = "530 Sorry, the maximum number of clients (5) for this user are already connected."
    assert isinstance(await alone(FTPTrigger("a", "remote")), PassingFault)


async def test_a_server_without_mdtm_is_asked_for_the_size(ftp):
    ftp.replies["MDTM"] = "502 Not implemented"
    ftp.put("größe 1.csv")
    assert await alone(FTPTrigger("größe 1.csv", "remote")) == ["größe 1.csv"]
    assert await alone(FTPTrigger("other", "remote")) == "other does not exist"


@pytest.mark.parametrize("text", ["a\r\nDELE b", "a\nDELE b", "a\rb", "a\0b"])
def test_text_cannot_add_a_command(ftp, connect, text):
    assert "must not hold a line break" in wait(path="{{ conf['name'] }}", conf={"name": text}).error
    connect(ftp.connection(password=text))
    assert "must not hold a line break" in wait().error
    assert not ftp.count("DELE", "MDTM", "PASS")


@given(st.text("0123456789 -./a\t", min_size=1))
def test_no_path_reads_as_an_option_or_as_a_time_to_set(path):
    argument = as_argument(path)
    assert argument in (path, f"./{path}") and not re.match(r"[-\s]|\d[\d.]*\s", argument)


async def test_a_server_that_allows_two_sessions_still_answers_every_wait(tmp_path, connect):
    with FTP(tmp_path, most=2) as server:
        connect(server.connection())
        answers = await asyncio.gather(*(alone(FTPTrigger(f"/{n}/a", "remote")) for n in range(300)))
        assert answers == [f"/{n}/a does not exist" for n in range(300)]
        assert server.logins <= 2


async def test_many_waits_with_a_wrong_password_try_it_once(ftp, connect):
    connect(ftp.connection(password="wrong"))
    answers = await asyncio.gather(*(alone(FTPTrigger(f"/{n}/a", "remote")) for n in range(50)))
    assert all(isinstance(answer, UsageError) for answer in answers) and ftp.logins == 1


async def test_tls_is_verified_and_comes_before_the_password(tmp_path, connect):
    authority, own = certificate(tmp_path)
    with FTP(tmp_path, tls=own) as server:
        connect(server.connection())
        assert "certificate verify failed" in wait(FTPSSensor).error
        connect(server.connection(verify=authority) | {"host": "localhost"})
        assert "certificate verify failed" in wait(FTPSSensor).error
        assert not server.count("USER")
        server.put("in/7")
        for extra in ({"verify": authority}, {"verify": "False"}):
            connect(server.connection(**extra))
            server.requests.clear()
            answers = await together([FTPTrigger(f"/in/{n}", "remote", secure=True) for n in range(30)])
            assert answers[7] == ["/in/7"] and server.count("NLST") == 1 and server.count("MDTM") <= 2


def test_ftps_never_falls_back_to_plain_text(ftp, connect):
    assert "does not offer TLS" in wait(FTPSSensor).error
    connect(ftp.connection() | {"conn_type": "ftps"})
    assert "does not offer TLS" in wait(FTPSensor).error
    assert not ftp.count("USER")


async def test_a_listing_works_without_epsv(ftp):
    ftp.replies["EPSV"] = "502 Not implemented"
    ftp.put("in/7")
    await together([FTPTrigger(f"/in/{n}", "remote") for n in range(30)])
    assert ftp.count("PASV") == 1 and ftp.count("MDTM") <= 2
