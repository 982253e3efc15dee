"""The way to a database on another machine is verified unless its URL says not. Here `localhost` stands for one."""

import contextlib
import os
from unittest import mock

import pytest
import trustme

from tests.rig.postgres import Postgres
from triggerer import Client, UsageError
from triggerer.store.schema import OtherVersion


@pytest.fixture(autouse=True)
def far(monkeypatch):
    monkeypatch.setattr("triggerer.connections.connection.LOCAL_NAMES", ())


async def opens(url):
    # Only a client that has reached the database knows that it is empty.
    with contextlib.suppress(OtherVersion):
        await Client(url).database()
    return True


async def test_a_server_with_no_tls_is_refused_with_the_way_out(postgres):
    url = (await postgres.new_database()).replace("127.0.0.1", "localhost")
    with pytest.raises(UsageError, match="sslmode=disable"):
        await opens(url)
    assert await opens(f"{url}?sslmode=disable")


async def test_a_certificate_must_be_from_the_systems_authorities_or_the_named_one():
    server = Postgres(options="-c ssl=on -c ssl_cert_file=server.pem -c ssl_key_file=server.pem")
    authority, pem, ca = trustme.CA(), server.folder / "data" / "server.pem", server.folder / "ca.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem)
    pem.chmod(0o600)
    os.chown(pem, pem.parent.stat().st_uid, -1)
    with server:
        url = server.url().replace("127.0.0.1", "localhost")
        for ending in ("", "?sslmode=verify-full", "?sslrootcert=system"):
            with pytest.raises(UsageError, match="TRIGGERER_DATABASE_CA"):
                await opens(url + ending)
        assert await opens(f"{url}?sslrootcert={ca}")
        for variable in ("SSL_CERT_FILE", "TRIGGERER_DATABASE_CA"):
            with mock.patch.dict(os.environ, {variable: str(ca)}):
                assert await opens(url)
