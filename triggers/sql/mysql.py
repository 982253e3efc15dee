"""Runs a sensor's query on MySQL or MariaDB."""

import asyncio
import json
import ssl
from typing import Any

from triggerer import Connection, PassingFault, UsageError
from triggerer.sdk import Explained, is_local, load_driver, one_of

from ..clients.extras import read_switch, switch
from ..clients.sessions import OPEN_SECONDS, Sessions
from ..clients.tls import TLS_EXTRAS, no_tls, tls_context
from .text import Query, Row

_SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_OFFERS_TLS = 1 << 11  # Among the capabilities in a server's greeting.
_LOST = {1053, 1152, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 2055, 4031}
# Too many connections, a node that is not ready, a lock, a deadlock, a quota, and a query killed or out of time.
_BUSY = {1040, 1203, 1047, 1205, 1213, 1226, 1317, 1969, 3024}


class _Session:
    """It can only read, and is in no transaction between queries."""

    def __init__(self, link: Any) -> None:
        self.link, self.is_running = link, False


class MySqlSessions(Sessions[_Session]):
    title, default_size = "MySQL", 10

    @classmethod
    async def first_row(cls, connection: Connection, query: Query) -> Row | None:
        async def ask(session: _Session, _: Connection) -> Row | None:
            text = query.written(session.link.escape)
            # Unbuffered, so that the rows after the first are dropped as they come.
            cursor = session.link.cursor(load_driver("asyncmy.cursors", "mysql").SSCursor)
            try:
                await cursor.execute(text)
                row: Row | None = await cursor.fetchone()
                await cursor.close()
            except asyncio.CancelledError:
                session.is_running = True
                raise
            return row

        return await cls.run(connection, ask)

    async def prepare(self) -> None:
        await asyncio.to_thread(load_driver, "asyncmy", "mysql")  # Only the connection tells that it is needed.
        self._mode, extra = _tls_settings(self.connection)
        if self._mode != "disabled":
            self.tls = await tls_context(extra)
            self.tls.check_hostname &= self._mode != "verify_ca"

    async def open(self) -> _Session:
        return _Session(await self._connect(self.tls))

    async def _connect(self, tls: ssl.SSLContext | None) -> Any:
        connection = self.connection
        link = load_driver("asyncmy", "mysql").Connection(
            host=connection.host,
            port=connection.port or 3306,
            unix_socket=connection.extra.get("unix_socket"),
            user=connection.login,
            password=(connection.password or "").encode(),  # The driver would encode text as Latin-1.
            database=connection.schema,
            charset="utf8mb4",
            autocommit=True,  # In one long transaction, every check would see the data as the first one did.
            connect_timeout=OPEN_SECONDS,
            ssl=tls,
            **{name: True for name in ["allow_public_key_retrieval"] if switch(connection, name)},
        )
        try:
            await link.connect()
            await link.query("set session transaction read only")
            await link.query("set session sql_select_limit = 1")
            return link
        except BaseException as error:
            link.close()
            # The driver starts TLS whatever the greeting says, and the server then only hangs up.
            offered = getattr(link, "server_capabilities", None) or _OFFERS_TLS
            if not tls or offered & _OFFERS_TLS or not isinstance(error, Exception):
                raise
        if self._mode != "preferred":
            raise no_tls(self.where, "ssl_mode=disabled")
        return await self._connect(None)

    async def close(self, session: _Session) -> None:
        if not session.is_running:
            await _hang_up(session.link)
            return
        session.link.close()
        # The server notices a closed socket only when it next writes to it.
        other = await self._connect(self.tls)
        try:
            await other.query(f"kill {session.link.thread_id():d}")
        finally:
            await _hang_up(other)

    def was_dropped(self, session: _Session, error: Exception) -> bool:
        return _is_lost(error)

    def translate(self, error: Exception) -> Exception:
        words = str(error.args[-1]) if error.args else type(error).__name__
        if _is_lost(error) or _code(error) in _BUSY:
            return PassingFault(f"{self.where} is not available: {words}")
        return Explained(f"{self.where} says: {words}") if _code(error) else error


async def _hang_up(link: Any) -> None:
    try:
        await link.ensure_closed()
    finally:
        link.close()


def _tls_settings(connection: Connection) -> tuple[str, dict[str, Any]]:
    """The mode and the extras for TLS, from our own extras or from Airflow's `ssl` and `ssl_mode`."""
    extra = dict(connection.extra)
    given = extra.get("ssl")
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = json.loads(given)
        except ValueError:
            raise UsageError(f"the extra `ssl` of the connection {connection.conn_id!r} is not valid JSON") from None
    if isinstance(given, dict):
        authority = given.get("ca") or given.get("capath")
        extra = {"verify": authority, "cert": given.get("cert"), "key": given.get("key")} | extra
    asked = read_switch(given) or extra.keys() & TLS_EXTRAS
    spared = read_switch(given) is False or extra.get("unix_socket") or is_local(connection.host)
    mode = one_of(extra.get("ssl_mode") or ("disabled" if spared and not asked else "required"), "ssl_mode", _SSL_MODES)
    if mode == "preferred":
        return ("required", extra) if asked else (mode, {"verify": False})
    return mode, extra


def _code(error: Exception) -> int | None:
    return error.args[0] if error.args and isinstance(error.args[0], int) else None


def _is_lost(error: Exception) -> bool:
    interface_error = load_driver("asyncmy.errors", "mysql").InterfaceError
    if isinstance(error, RuntimeError):  # The server hung up before the driver had set its socket's options.
        return "transport" in str(error).lower()
    return _code(error) in _LOST or isinstance(error, OSError | EOFError | interface_error)
