import pytest

from tests.rig import file_servers
from tests.rig.checks import connect  # noqa: F401
from triggers.listings import remote_folder


@pytest.fixture(autouse=True)
def _no_folder_is_known(monkeypatch):
    monkeypatch.setattr(remote_folder, "_unlisted", {})
    monkeypatch.setattr(remote_folder, "LISTING_SECONDS", 60)  # The machine may be busy.


def _serving(kind):
    @pytest.fixture
    def server(tmp_path, connect):  # noqa: F811
        with kind(tmp_path) as started:
            connect(started.connection())
            yield started

    return server


ftp, sftp, hdfs = map(_serving, (file_servers.FTP, file_servers.SFTP, file_servers.NameNode))
