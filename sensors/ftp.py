"""Sensors for a file on an FTP or FTPS server."""

from typing import Any, ClassVar

from triggerer import BaseSensorOperator
from triggers.ftp import FTPTrigger
from triggers.listings.remote_folder import read_path


class FTPSensor(BaseSensorOperator):
    """Waits for the file at one exact `path`. Returns `[path]`.

    A 4xx reply is a passing fault, unless `fail_on_transient_errors` is set.
    """

    template_fields = ("path",)
    secure: ClassVar[bool] = False

    def __init__(
        self, *, path: str, ftp_conn_id: str = "ftp_default", fail_on_transient_errors: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.path, self.ftp_conn_id, self.fail_on_transient_errors = path, ftp_conn_id, fail_on_transient_errors

    def build_trigger(self, context: Any) -> FTPTrigger:
        return FTPTrigger(
            read_path(self.path, "path"),
            self.ftp_conn_id,
            secure=self.secure,
            fail_on_transient_errors=bool(self.fail_on_transient_errors),
        )


class FTPSSensor(FTPSensor):
    """`FTPSensor` over TLS, which starts before the login. The server's certificate is verified."""

    secure = True
