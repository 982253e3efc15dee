import asyncio
import os
from datetime import UTC, datetime
from urllib.parse import quote

import asyncssh
import pytest

from sensors import SFTPSensor
from tests.rig import MODES, until
from tests.rig.checks import alone
from tests.rig.file_servers import LOGIN, PASSWORD
from triggerer import DAG, FailTask, UsageError
from triggerer.testing import run_task
from triggers import SFTPTrigger
from triggers.clients import sessions
from triggers.listings import remote_folder
from triggers.sftp.ssh import read_host_key

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()


def trigger(path, pattern="", **options):
    return SFTPTrigger(path, pattern, "remote", **options)


@pytest.fixture(autouse=True)
def _empty_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


async def test_sessions_stay_within_the_pool_and_close_when_idle(sftp, connect, monkeypatch):
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0.5)
    connect(sftp.connection(max_sessions="3"))

    async def poll(number):
        while True:
            assert not await trigger(f"/{number}/a").check()

    waits = [asyncio.create_task(poll(number)) for number in range(20)]
    await until(lambda: sftp.count("stat") >= 200)
    assert 1 <= sftp.most_sessions <= 3 and sftp.logins <= 3
    assert all(wait.cancel() for wait in waits)
    await until(lambda: sftp.sessions == 0)


async def test_a_session_that_the_server_dropped_is_replaced_within_the_check(sftp):
    sftp.put("a")
    for _ in range(3):
        assert await alone(trigger("/a")) == ["/a"]
        sftp.call(sftp.hang_up())


@pytest.mark.parametrize("mode", MODES)
def test_python_callable_runs_once_with_every_match(sftp, mode):
    calls = []

    async def load(label, files_found, ds):
        calls.append(files_found)
        return f"{label} {ds}"

    for name in ("b.csv", "a.csv", "a.tmp"):
        sftp.put(f"in/{name}")
    sensor = SFTPSensor(
        task_id="wait", path="/in/", file_pattern="*.csv", sftp_conn_id="remote", python_callable=load,
        op_args=["loaded"], **MODES[mode],
    )  # fmt: skip
    result = run_task(sensor, logical_date="2027-03-01").result
    assert calls == [["/in/a.csv", "/in/b.csv"]]
    assert result == {"files_found": calls[0], "decorator_return_value": "loaded 2027-03-01"}


def test_a_poke_that_drops_the_paths_is_told_so(sftp):
    class Own(SFTPSensor):
        def poke(self, context):
            return bool(super().poke(context))

    sftp.put("in/a")
    sensor = Own(task_id="wait", path="/in/a", sftp_conn_id="remote", python_callable=print)
    assert "return the answer of `super().poke`" in run_task(sensor).error


def test_newer_than_is_inclusive_in_the_dags_zone_and_follows_links(sftp):
    sftp.put("in/old", modified=NOON - 1)
    sftp.put("in/new", modified=NOON)
    for link, target in (("to-old", "old"), ("to-new", "new"), ("to-nothing", "gone")):
        os.symlink(target, sftp.folder / "in" / link)

    def wait(**options):
        with DAG("zone", timezone="Europe/Berlin"):
            return run_task(SFTPSensor(task_id="wait", sftp_conn_id="remote", timeout=0, **options))

    assert wait(path="/in", file_pattern="*", newer_than="2027-01-01 13:00").result == ["/in/new", "/in/to-new"]
    assert wait(path="/in/new", newer_than="2027-01-01T12:00Z").result == ["/in/new"]
    assert "before newer_than" in wait(path="/in/old", newer_than="2027-01-01T12:00Z").error
    assert "no match is ready (1 seen)" in wait(path="/in", file_pattern="o*", newer_than="2027-01-01T12:00Z").error
    assert "is a folder" in wait(path="/in").error
    assert "put the folders" in wait(path="/", file_pattern="in/*").error


async def test_too_many_matches_fail_and_are_never_returned_in_part(sftp, monkeypatch):
    monkeypatch.setattr(remote_folder, "MAX_MATCHES", 3)
    for number in range(4):
        sftp.put(f"in/{number}")
    assert len(await alone(trigger("/in", "[012]"))) == 3
    assert isinstance(await alone(trigger("/in", "*")), FailTask)


async def test_the_host_key_is_verified_before_the_password_is_sent(sftp, connect, tmp_path):
    sftp.put("a")
    right, other = (key.export_public_key().decode() for key in (sftp.key, sftp.client_key))
    for extra in ({"host_key": None}, {"host_key": other}, {"host_key": other, "no_host_key_check": "true"}):
        connect(sftp.connection(**extra))
        assert "is not known, or has changed" in str(await alone(trigger("/a")))
    assert sftp.logins == 0

    (tmp_path / "hosts").write_text(f"[127.0.0.1]:{sftp.port} {right}")
    for connection in (
        sftp.connection(host_key=None, known_hosts=str(tmp_path / "hosts")),
        sftp.connection(host_key=None, no_host_key_check="True"),
        f"sftp://{LOGIN}:{PASSWORD}@127.0.0.1:{sftp.port}?host_key={quote(right.strip(), safe='+/')}",
    ):
        connect(connection)
        assert await alone(trigger("/a")) == ["/a"]
    (tmp_path / ".ssh").mkdir()
    (tmp_path / "hosts").rename(tmp_path / ".ssh" / "known_hosts")
    connect(sftp.connection(host_key=""))
    assert await alone(trigger("/a")) == ["/a"]


def test_a_host_key_is_read_however_it_was_pasted():
    for algorithm in ["ssh-ed25519"] * 30 + ["ecdsa-sha2-nistp256", "ssh-rsa"]:
        key = asyncssh.generate_private_key(algorithm)
        kind, encoded = key.export_public_key().decode().split()
        spaced = encoded.replace("+", " ")
        for text in (encoded, f"{kind} {spaced}", f"\ufeffhost {kind} {encoded} me@there\r\n", f"{kind}\t{encoded}\n"):
            assert read_host_key(text, "remote").public_data == key.public_data
    with pytest.raises(UsageError, match="must be a public key"):
        read_host_key("SHA256:abcd", "remote")


async def test_a_private_key_signs_in_from_text_or_from_a_file(sftp, connect, tmp_path):
    sftp.put("a")
    sftp.client_key.write_private_key(tmp_path / "key", "pkcs8-pem", passphrase="open up")
    text = sftp.client_key.export_private_key().decode()
    for extra in (
        {"private_key": text},
        {"private_key": text.replace("\n", "\r\n")},
        {"key_file": "~/key", "private_key_passphrase": "open up"},
    ):
        connect(sftp.connection(password=None, **extra))
        assert await alone(trigger("/a")) == ["/a"]
    connect(sftp.connection(password=None, key_file="~/key", private_key_passphrase="wrong"))
    assert "private key of the connection 'remote' cannot be read" in str(await alone(trigger("/a")))


async def test_a_certificate_beside_the_key_signs_in(sftp, connect, tmp_path):
    sftp.put("a")
    key = asyncssh.generate_private_key("ssh-ed25519")
    key.write_private_key(tmp_path / "id")
    sftp.authority.generate_user_certificate(key, "me", principals=[LOGIN]).write_certificate(tmp_path / "id-cert.pub")
    connect(sftp.connection(password=None, key_file="~/id"))
    assert await alone(trigger("/a")) == ["/a"]


async def test_an_encrypted_key_in_opensshs_format_signs_in(sftp, connect, tmp_path):
    sftp.put("a")
    locked = sftp.client_key.export_private_key("openssh", "open up", rounds=1, ignore_few_rounds=True)
    (tmp_path / "id").write_bytes(locked)
    for extra in ({"key_file": "~/id"}, {"private_key": locked.decode()}):
        connect(sftp.connection(password=None, private_key_passphrase="open up", **extra))
        assert await alone(trigger("/a")) == ["/a"]
        for passphrase in ("wrong", None):
            connect(sftp.connection(password=None, private_key_passphrase=passphrase, **extra))
            assert "private key of the connection 'remote' cannot be read" in str(await alone(trigger("/a")))

    (tmp_path / ".ssh").mkdir()  # Among the account's own keys, one that is locked is passed over.
    (tmp_path / ".ssh" / "id_ed25519").write_bytes(locked)
    sftp.client_key.write_private_key(tmp_path / ".ssh" / "id_rsa")
    connect(sftp.connection(password=None))
    assert await alone(trigger("/a")) == ["/a"]


@pytest.mark.parametrize("text", ["", "no key", "ssh-ed25519 AAAA"])
async def test_a_key_file_that_holds_no_key_is_named(sftp, connect, tmp_path, text):
    (tmp_path / "id").write_text(text)
    connect(sftp.connection(password=None, key_file="~/id"))
    assert "private key of the connection 'remote' cannot be read" in str(await alone(trigger("/a")))
