"""Settings from files, and variables with our prefix that are no setting."""

import json
import os
import subprocess
import sys

import pytest

from triggerer import UsageError, remote, settings

URL = "postgresql://me:hunter22@127.0.0.1:9/waits"
#: What Kubernetes sets for the Services triggerer, triggerer-web and triggerer-database.
SERVICE_LINKS = {
    f"TRIGGERER_{service}{name}": value
    for service in ("", "WEB_", "DATABASE_")
    for name, value in {
        "SERVICE_HOST": "10.0.0.7",
        "SERVICE_PORT": "80",
        "SERVICE_PORT_HTTP": "80",
        "PORT": "tcp://10.0.0.7:80",
        "PORT_80_TCP": "tcp://10.0.0.7:80",
        "PORT_80_TCP_ADDR": "10.0.0.7",
        "PORT_80_TCP_PORT": "80",
        "PORT_80_TCP_PROTO": "tcp",
    }.items()
}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {name: text for name, text in os.environ.items() if "TRIGGERER_" not in name})
    yield os.environ
    settings.from_environment.cache_clear()


@pytest.fixture
def secret(tmp_path):
    def write(text):
        (tmp_path / "secret").write_text(text)
        return str(tmp_path / "secret")

    return write


def test_a_setting_is_read_from_its_file_and_a_flag_wins(environment, secret):
    environment["TRIGGERER_DATABASE_URL_FILE"] = secret(f"{URL}\n")
    assert settings.load().database_url == URL
    assert settings.load(database_url="postgresql:///other").database_url == "postgresql:///other"


def test_child_processes_get_a_files_value_and_not_its_path(environment, secret):
    environment["TRIGGERER_SECRET_KEY_FILE"] = secret("from-a-file")
    settings.export(settings.load())
    assert settings.from_environment().secret_key == "from-a-file" and "TRIGGERER_SECRET_KEY_FILE" not in environment


def test_a_fleets_secrets_from_files_are_where_masking_finds_them(environment, secret, tmp_path):
    environment.update(TRIGGERER_SECRET_KEY_FILE=secret("k"), TRIGGERER_DATABASE_URL=URL, TRIGGERER_DAGS=str(tmp_path))
    assert remote.read_environment()[0].secret_key == environment["TRIGGERER_SECRET_KEY"] == "k"


@pytest.mark.parametrize(
    ("text", "more", "words"),
    [
        (None, {}, "cannot be read"),
        (" \n", {}, "is empty"),
        ("a\0b", {}, "cannot be read"),
        (URL, {"TRIGGERER_DATABASE_URL": URL + "2"}, "both set"),
    ],
)
def test_a_file_that_gives_no_clear_value_is_refused(environment, secret, tmp_path, text, more, words):
    environment.update(more, TRIGGERER_DATABASE_URL_FILE=secret(text) if text else str(tmp_path / "none"))
    with pytest.raises(UsageError, match=f"TRIGGERER_DATABASE_URL_FILE.*{words}") as raised:
        settings.load()
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        *((name, "1", "DATABASE_URL") for name in ("DATABSE_URL", "DB_URL", "DATABASE_URI", "database_url")),
        *((name, URL, "DATABASE_URL") for name in ("DATABASE", "POSTGRES_URL", "DSN")),
        ("DATABSE_URL_FILE", "/run/url", "DATABASE_URL_FILE"),
        ("SLOT", "1", "SLOTS"),
        ("READTOKEN", "1", "READ_TOKEN"),
        ("RETENTION", "365", "RETENTION_DAYS"),
        ("LEASE_SECONDS", "9", "LEASE"),
    ],
)
def test_a_slip_for_a_setting_that_is_unset_is_refused(environment, name, value, meant):
    environment[f"TRIGGERER_{name}"] = value
    with pytest.raises(UsageError, match=rf"TRIGGERER_{name} is no setting; did you mean TRIGGERER_{meant}\?"):
        settings.load()


@pytest.mark.parametrize("name", ["RELEASE", "REPO_TOKEN", "DB_PORT", "WORKERS", "DAGS_REPO"])
def test_any_other_unknown_name_is_only_reported(environment, name):
    environment[f"TRIGGERER_{name}"] = "1"
    assert settings.load() == settings.Settings()
    [report] = settings.unknown_variables()
    assert report.startswith(f"TRIGGERER_{name} is no setting") and "nearest is TRIGGERER_" in report


def test_a_misspelt_connection_is_reported_with_its_right_name(environment):
    environment["TRIGGERER_CONNECTION_WAREHOUSE"] = URL
    assert settings.load() == settings.Settings()
    assert settings.unknown_variables()[0].endswith("TRIGGERER_CONN_WAREHOUSE")


def test_the_variables_of_kubernetes_and_our_other_ones_pass_in_silence(environment):
    environment.update(SERVICE_LINKS)
    environment.update({f"TRIGGERER_{name}": "1" for name in ("ROLES", "DAGS", "CONN_TOKEN", "DATABASE_SECRET")})
    assert settings.load() == settings.Settings()
    assert settings.unknown_variables() == []


def test_a_child_process_does_not_refuse_what_its_node_accepted(environment):
    environment["TRIGGERER_SLOT"] = "1"
    settings.export(settings.load(slots=32))
    assert settings.from_environment().slots == 32


async def test_doctor_finds_the_database_through_a_file_and_reports_an_unknown_name(service, secret):
    variables = service.environment | {"TRIGGERER_WORKERS": "4", "TRIGGERER_PRIVATE_DATABASE": "false"}
    variables["TRIGGERER_DATABASE_URL_FILE"] = secret(variables.pop("TRIGGERER_DATABASE_URL"))
    done = subprocess.run([sys.executable, "-m", "triggerer", "doctor", "--json"], env=variables, capture_output=True)
    levels = {each["check"]: each["level"] for each in reversed(json.loads(done.stdout)["findings"])}
    assert (levels["database"], levels["settings"]) == ("ok", "warning")
    assert b"TRIGGERER_WORKERS is no setting" in done.stderr


def test_the_default_port_is_none_of_airflows():
    assert settings.Settings().port not in (8080, 8793, 8794, 8974, 5555)
