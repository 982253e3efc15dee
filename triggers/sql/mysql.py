"""Runs a sensor's query on MySQL or MariaDB."""

import json
import ssl
from typing import Any, ClassVar, Self

from triggerer import Connection, PassingFault, UsageError
from triggerer.authoring.errors import Explained
from triggerer.authoring.modules import load_driver
from triggerer.authoring.parameters import one_of
from triggers.clients.tls import TLS_EXTRAS, read_switch, tls_context, untrusted
from triggers.sql.sessions import Row
from triggers.sql.text import Query

CONNECT_SECONDS = 30
_SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_LOST = {1053, 1152, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 2055, 4031}
# Too many connections, a node that is not ready, a lock, a deadlock, a quota, and a query killed or out of time.
_BUSY = {1040, 1203, 1047, 1205, 1213, 1226, 1317, 1969, 3024}


class MySqlSession:
    driver: ClassVar[tuple[str, str | None]] = ("asyncmy", "mysql")

    def __init__(self, connection: Connection, link: Any) -> None:
        self._connection, self._link = connection, link
        self._running = self.closed = False

    @classmethod
    async def open(cls, connection: Connection) -> Self:
        return cls(connection, await _connect(connection))

    async def first_row(self, query: Query) -> Row | None:
        text = query.written(self._link.escape)
        self._running = True
        try:
            # Unbuffered, so that the rows after the first are dropped as they come.
            cursor = self._link.cursor(load_driver("asyncmy.cursors", "mysql").SSCursor)
            await cursor.execute(text)
            row: Row | None = await cursor.fetchone()
            await cursor.close()
        except Exception as error:
            self._running, self.closed = False, _is_lost(error)
            raise _translate(error, self._connection) from None
        self._running = False
        return row

    async def close(self) -> None:
        if not self._running:
            await _hang_up(self._link)
            return
        self._link.close()
        # The server notices a closed socket only when it next writes to it.
        other = await _connect(self._connection)
        try:
            await other.query(f"kill {self._link.thread_id():d}")
        finally:
            await _hang_up(other)


async def _hang_up(link: Any) -> None:
    try:
        await link.ensure_closed()
    finally:
        link.close()


async def _connect(connection: Connection) -> Any:
    extra = connection.extra
    link = load_driver(*MySqlSession.driver).Connection(
        host=connection.host,
        port=connection.port or 3306,
        unix_socket=extra.get("unix_socket"),
        user=connection.login,
        password=(connection.password or "").encode(),  # The driver would encode text as Latin-1.
        database=connection.schema,
        charset="utf8mb4",
        autocommit=True,  # In one long transaction, every check would see the data as the first one did.
        connect_timeout=CONNECT_SECONDS,
        ssl=await _tls(connection),
        **{name: True for name in ["allow_public_key_retrieval"] if read_switch(extra.get(name))},
    )
    try:
        await link.connect()
        await link.query("set session transaction read only")
        await link.query("set session sql_select_limit = 1")
    except BaseException as error:
        link.close()
        raise _translate(error, connection) if isinstance(error, Exception) else error from None
    return link


async def _tls(connection: Connection) -> ssl.SSLContext | None:
    """From our own extras, or from Airflow's `ssl` and `ssl_mode`."""
    extra = dict(connection.extra)
    given = extra.get("ssl")
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = json.loads(given)
        except ValueError:
            raise UsageError(f"the extra `ssl` of the connection {connection.conn_id!r} is not valid JSON") from None
    if isinstance(given, dict):
        extra = {
            "verify": given.get("ca") or given.get("capath"),
            "cert": given.get("cert"),
            "key": given.get("key"),
        } | extra
    wanted = isinstance(given, dict) or read_switch(given) or extra.keys() & TLS_EXTRAS
    mode = one_of(extra.get("ssl_mode") or "preferred", "ssl_mode", _SSL_MODES)
    if mode == "disabled" or (mode == "preferred" and not wanted):
        return None
    context = await tls_context(extra)
    context.check_hostname &= mode != "verify_ca"
    return context


def _code(error: Exception) -> int | None:
    return error.args[0] if error.args and isinstance(error.args[0], int) else None


def _is_lost(error: Exception) -> bool:
    interface_error = load_driver("asyncmy.errors", "mysql").InterfaceError
    if isinstance(error, RuntimeError):  # The server hung up before the driver had set its socket's options.
        return "transport" in str(error).lower()
    return _code(error) in _LOST or isinstance(error, OSError | EOFError | interface_error)


def _translate(error: Exception, connection: Connection) -> Exception:
    where = f"MySQL ({connection.conn_id})"
    words = str(error.args[-1]) if error.args else type(error).__name__
    for cause in (error, error.__cause__, error.__context__):
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            return untrusted(where, cause)
    if _is_lost(error) or _code(error) in _BUSY:
        return PassingFault(f"{where} is not available: {words}")
    return Explained(f"{where} says: {words}") if _code(error) else error
