"""Waits for a file on an FTP or FTPS server (RFC 959, 2428, 3659 and 4217)."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import posixpath
import re
import ssl
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from triggerer import Connection, NotYet, PassingFault, UsageError
from triggerer.sdk import Explained, is_local, load_driver

from .clients.extras import host_of, switch
from .clients.rate import before_request
from .clients.sessions import Sessions
from .clients.tls import no_tls, tls_context
from .listings.remote_folder import Entry, RemoteFileTrigger, Visit, read_path
from .listings.stillness import QUIET_SECONDS

if TYPE_CHECKING:
    import aioftp

_IMPLICIT_PORT = 990
_ANY_END = ("2xx", "5xx")
_NOT_KNOWN = ("500", "502")
_TRUSTED_ENTRIES = 1990  # Pure-FTPd cuts a listing off at a limit, which has been as low as 2,000 by default.


class _Transient(PassingFault):
    """A 4xx reply."""


class _Abandoned(Exception):
    """A listing was cut short. Servers differ in how many replies follow that, so its session is not used again."""


class _Ftp(Sessions["aioftp.Client"]):
    title = "FTP"

    async def prepare(self) -> None:
        connection = self.connection
        self._implicit = switch(connection, "implicit_tls", connection.port == _IMPLICIT_PORT)
        self._insists = self._implicit or "ftps" in (self.title.lower(), connection.conn_type)
        has_secret = bool(connection.password) and (connection.login or "anonymous").lower() != "anonymous"
        if self._insists or switch(connection, "ssl", has_secret and not is_local(host_of(connection))):
            self.tls = await tls_context(connection.extra)

    async def open(self) -> aioftp.Client:
        connection, implicit = self.connection, self._implicit
        # Latin-1 passes any byte through, so a greeting in another encoding is no error.
        client: aioftp.Client = load_driver("aioftp", "ftp").Client(
            encoding="latin-1", ssl=self.tls if implicit else None
        )
        try:
            await client.connect(host_of(connection), connection.port or (_IMPLICIT_PORT if implicit else 21))
            if self.tls and not implicit:
                if (await client.command("AUTH TLS", ("234", "5xx")))[0] != "234":
                    more = ", with FTPSensor and the type ftp" if self._insists else ""
                    raise no_tls(self.where, f"ssl=false{more}")
                await client.stream.start_tls(sslcontext=self.tls, server_hostname=host_of(connection))
            credentials = connection.login or "anonymous", connection.password or ""
            await client.login(*(_on_wire(text, connection, "the login or password") for text in credentials))
            for command in ("PBSZ 0", "PROT P") if self.tls else ():
                await client.command(command, _ANY_END)  # Only listings need these, and a check can do without.
        except BaseException:
            client.close()
            raise
        return client

    async def close(self, session: aioftp.Client) -> None:
        if not (writer := session.stream.writer).is_closing():
            writer.write(b"QUIT\r\n")
        writer.transport.abort()

    def translate(self, error: Exception) -> Exception:
        if not isinstance(error, load_driver("aioftp", "ftp").StatusCodeError):
            return super().translate(error)
        code = error.received_codes[-1]
        words = f"{self.where} says: {code} {' '.join(line.strip('- ') for line in error.info):.300}"
        # ProFTPD and FileZilla answer 530 also when they are only full.
        if code.startswith("4") or (code == "530" and re.search(r"too many|maximum number", words, re.IGNORECASE)):
            return _Transient(words)
        if not code.isdigit():
            return UsageError(f"{self.where} does not speak FTP; check its port, and for SFTP use SFTPSensor")
        return UsageError(f"{words}; check the connection's login and password" if code == "530" else words)


class _Ftps(_Ftp):
    title = "FTPS"


def _on_wire(text: str, connection: Connection, what: str) -> str:
    encoding = connection.extra.get("encoding") or "utf-8"
    try:
        raw = text.encode(encoding)
    except (UnicodeError, LookupError):
        raise UsageError(f"{what} cannot be written in {encoding!r}; see the connection's extra `encoding`") from None
    if re.search(b"[\0\r\n]", raw):
        raise UsageError(f"{what} must not hold a line break or NUL")
    return raw.decode("latin-1")


def as_argument(path: str) -> str:
    """A path that no server reads as anything else: "MDTM 20270101000000 a" would set the time of the file a."""
    return f"./{path}" if re.match(r"\d.*\s|[-\s]", path, re.DOTALL) else path


def _read_time(reply: str) -> float | None:
    try:
        return datetime.strptime(reply.strip()[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


class FTPTrigger(RemoteFileTrigger):
    """Fires when the file at `path` is there and still, and gives `[path]`. `secure` asks for TLS."""

    drivers = {"aioftp": "ftp"}  # noqa: RUF012
    listing_cost, entries_per_check = 5, 50

    def __init__(
        self,
        path: str,
        ftp_conn_id: str = "ftp_default",
        *,
        secure: bool = False,
        fail_on_transient_errors: bool = False,
        poke_interval: float | timedelta = 60,
        quiet_period: float | timedelta = QUIET_SECONDS,
    ) -> None:
        folder, name = posixpath.split(read_path(path, "path"))
        super().__init__(ftp_conn_id, folder, name, False, poke_interval, quiet_period, fail_on_transient_errors)
        self._sessions, self._strict = _Ftps if secure else _Ftp, fail_on_transient_errors

    def batch_key(self) -> tuple[object, ...]:
        return self._sessions.title, super().batch_key()

    async def look(self) -> list[Entry] | NotYet:
        try:
            entry = await self._sessions.run(Connection.get(self.conn_id), self._entry)
        except _Transient as fault:
            raise Explained(str(fault)) if self._strict else fault from None
        return [entry] if entry else self.absent()

    async def _entry(self, client: aioftp.Client, connection: Connection) -> Entry | None:
        argument = _on_wire(as_argument(self.path), connection, "path")
        await before_request("ftp", connection)
        code, lines = await client.command(f"MDTM {argument}", ("213", "550", *_NOT_KNOWN))
        if code == "550":
            return None
        exists = code == "213"
        entry = Entry(self.folder, self.name, None, _read_time(lines[-1]) if exists else None)
        if exists and not self.quiet_period:
            return entry
        # A time has whole seconds at best, so growth shows in the size.
        await client.command("TYPE I", _ANY_END)  # Some servers answer 550 to any SIZE in text mode.
        code, lines = await client.command(f"SIZE {argument}", ("213", "5xx" if exists else "550"))
        if code == "213" and (size := re.search("[0-9]{1,20}", lines[-1])):
            return entry._replace(size=int(size[0]))
        return entry if exists else None

    async def walk(self, visit: Visit) -> bool:
        if not re.search(r"[][*?{~\s]", self.folder):  # NLST would take it for a pattern, or for two arguments.
            with contextlib.suppress(_Abandoned):
                return await self._sessions.run(Connection.get(self.conn_id), functools.partial(self._list, visit))
        return False

    async def _list(self, visit: Visit, client: aioftp.Client, connection: Connection) -> bool:
        argument = _on_wire(as_argument(self.folder), connection, "path")
        await before_request("ftp", connection)
        code, lines = await client.command("EPSV", ("229", "5xx"))
        if code == "229":
            port = client.parse_epsv_response(lines[-1])[1]
        else:
            port = client.parse_pasv_response((await client.command("PASV", "227"))[1][-1])[1]
        # Always the control connection's own peer, whatever address the server names.
        control, count = client.stream.writer, 0
        reader, writer = await asyncio.open_connection(control.get_extra_info("peername")[0], port)
        with contextlib.closing(writer):
            if not (await client.command(f"NLST {argument}".rstrip(), ("1xx", "450", "5xx")))[0].startswith("1"):
                return False
            if tls := control.get_extra_info("ssl_object"):  # Only now: vsftpd does not shake hands before the command.
                resumed = load_driver("aioftp.common", "ftp").SSLSessionBoundContext(
                    ssl.PROTOCOL_TLS_CLIENT, context=tls.context, session=tls.session
                )
                await writer.start_tls(resumed, server_hostname=host_of(connection))
            async for line in reader:
                text = line.decode(connection.extra.get("encoding") or "utf-8", "replace")
                name = text.rstrip("\r\n/").rpartition("/")[2]
                # vsftpd lists a folder that may not be read as empty, or as its own name alone.
                count += name not in ("", ".", "..", posixpath.basename(self.folder))
                if not visit(Entry(self.folder, name)) or count > _TRUSTED_ENTRIES:
                    raise _Abandoned
        code, _ = await client.command(None, ("2xx", "4xx", "5xx"))
        return code.startswith("2") and count > 0
