"""The few calls of a Hive metastore's Thrift API that waits need."""

from __future__ import annotations

import asyncio
import functools
import io
import re
import struct
from typing import Any

from triggerer import Connection, PassingFault, UsageError
from triggerer.sdk import Explained, load_driver

from ..clients.extras import host_of, switch
from ..clients.rate import before_request
from ..clients.sessions import OPEN_SECONDS, Sessions
from ..clients.tls import refuse_clear_secret, tls_context

METASTORE_DRIVERS: dict[str, str | None] = {"thriftpy2.contrib.aio.rpc": "hive"}

# Thrift skips the fields that a reader does not name, so this fits every version of the real structures.
INTERFACE = """
struct Column { 1: string name }
struct Table { 8: list<Column> partition_keys }
struct Partition { 1: list<string> values }
struct Capabilities { 1: list<i32> values }
struct TableRequest { 1: string schema, 2: string table, 3: Capabilities capabilities }
struct TableReply { 1: Table table }
exception Refused { 1: string message }
exception Missing { 1: string message }
service Metastore {
    Table get_table(1: string schema, 2: string table) throws (1: Refused refused, 2: Missing missing)
    TableReply get_table_req(1: TableRequest request) throws (1: Refused refused, 2: Missing missing)
    list<Partition> get_partitions_by_filter(1: string schema, 2: string table, 3: string filter, 4: i16 most)
        throws (1: Refused refused, 2: Missing missing)
    list<Partition> get_partitions_by_names(1: string schema, 2: string table, 3: list<string> names)
        throws (1: Refused refused, 2: Missing missing, 3: Refused invalid)
}
"""
_INSERT_ONLY_TABLES = 2  # Hive 3 describes such a table only to a client that claims this.
_SASL_START, _SASL_OK, _SASL_COMPLETE = 1, 2, 5
_SASL_HEADER = struct.Struct(">BI")
# A metastore reports trouble with its own database just as it does a bad filter.
_STORE_TROUBLE = re.compile(
    r"JDO(Fatal)?DataStore|SQL(Transient|NonTransientConnection|Recoverable|Timeout)|Communications? ?(link|Exception)"
    r"|Connection (refused|is not available)|Timeout when executing",
    re.IGNORECASE,
)


@functools.cache
def interface() -> Any:
    return load_driver("thriftpy2", "hive").load_fp(io.StringIO(INTERFACE), "triggerer_metastore_thrift")


class _Wire:
    """A stream as thriftpy2 reads it. Its own socket connects in a thread that cannot be cancelled, on IPv4 only."""

    client: Any

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.write, self.flush, self.close = reader, writer.write, writer.drain, writer.transport.abort

    async def read(self, most: int) -> bytes:
        if not (data := await self._reader.read(most)):
            raise EOFError
        return data

    async def sign_in(self, connection: Connection) -> None:
        """SASL PLAIN (RFC 4616), as a metastore with LDAP or custom authentication takes it."""
        secret = f"\0{connection.login or ''}\0{connection.password}".encode()
        for status, text in ((_SASL_START, b"PLAIN"), (_SASL_OK, secret)):
            self.write(_SASL_HEADER.pack(status, len(text)) + text)
        status, length = _SASL_HEADER.unpack(await self._reader.readexactly(_SASL_HEADER.size))
        words = (await self._reader.readexactly(min(length, 1000))).decode(errors="replace")
        if status != _SASL_COMPLETE:
            raise UsageError(f"the metastore refused the login and password of {connection.conn_id!r}: {words}")


def _address(host: str, connection: Connection) -> tuple[str, int]:
    host = host.strip().removeprefix("thrift://")
    return (own[1], int(own[2])) if (own := re.fullmatch(r"([^:]+):(\d+)", host)) else (host, connection.port or 9083)


class _Metastores(Sessions[_Wire]):
    title = "the Hive metastore"
    _first = 0

    async def prepare(self) -> None:
        connection = self.connection
        mechanism = connection.extra.get("auth_mechanism") or connection.extra.get("authMechanism")
        if str(mechanism).upper() in ("GSSAPI", "KERBEROS"):
            raise UsageError(f"{self.where} is set up for Kerberos, which is not offered")
        self._hosts = [_address(host, connection) for host in host_of(connection).split(",")]
        if switch(connection, "ssl"):
            self.tls = await tls_context(connection.extra)
        elif connection.password:
            for name, _ in self._hosts:
                refuse_clear_secret(connection, name, "set its extra ssl=true")

    async def open(self) -> _Wire:
        connection = self.connection
        service = (await asyncio.to_thread(interface)).Metastore
        wire = await self._connect()
        try:
            if connection.password:
                await wire.sign_in(connection)
        except BaseException:
            wire.close()
            raise
        thrift = load_driver("thriftpy2.contrib.aio.rpc", "hive")
        frames = load_driver("thriftpy2.contrib.aio.transport", "hive").TAsyncFramedTransportFactory
        kind = frames if connection.password or switch(connection, "framed") else thrift.TAsyncBufferedTransportFactory
        protocol = thrift.TAsyncBinaryProtocolFactory().get_protocol(kind().get_transport(wire))
        wire.client = thrift.TAsyncClient(service, protocol)
        return wire

    async def _connect(self) -> _Wire:
        hosts = self._hosts
        for left in reversed(range(len(hosts))):
            try:
                async with asyncio.timeout(OPEN_SECONDS / (len(hosts) + 1)):
                    streams = await asyncio.open_connection(*hosts[self._first % len(hosts)], ssl=self.tls)
                break
            except OSError:
                self._first += 1
                if not left:
                    raise
        return _Wire(*streams)

    async def close(self, session: _Wire) -> None:
        session.close()
        self._first += 1  # It may have hung, and any of the hosts will do.

    def translate(self, error: Exception) -> Exception:
        thrift = load_driver("thriftpy2.thrift", "hive")
        if not isinstance(error, thrift.TException):
            return super().translate(error)
        words = f"{self.where} says: {getattr(error, 'message', None) or error!s:.500}"
        if isinstance(error, interface().Refused):
            return PassingFault(words) if _STORE_TROUBLE.search(words) else Explained(words)
        if isinstance(error, thrift.TApplicationException):
            return PassingFault(words) if error.type == error.INTERNAL_ERROR else Explained(words)
        return UsageError(f"{self.where} does not answer like a metastore; check its port, which is not HiveServer2's")


async def _call(wire: _Wire, connection: Connection, method: str, *arguments: Any) -> Any:
    """A call's result, or None if the table is not there."""
    await before_request("hive", connection)
    try:
        return await getattr(wire.client, method)(*arguments)
    except interface().Missing:
        return None


async def partition_keys(conn_id: str, schema: str, table: str) -> list[str] | None:
    """A table's partition columns, or None if there is no such table."""

    async def ask(wire: _Wire, connection: Connection) -> Any:
        request = interface().TableRequest(schema, table, interface().Capabilities([_INSERT_ONLY_TABLES]))
        try:
            reply = await _call(wire, connection, "get_table_req", request)
        except load_driver("thriftpy2.thrift", "hive").TApplicationException as error:
            if error.type != error.UNKNOWN_METHOD:
                raise
            return await _call(wire, connection, "get_table", schema, table)  # Before Hive 2.3. Hive 4 has dropped it.
        return reply and reply.table

    if (found := await _Metastores.run(Connection.get(conn_id), ask)) is None:
        return None
    if not found.partition_keys:
        raise UsageError(f"the table {schema}.{table} has no partition columns")
    return [column.name.lower() for column in found.partition_keys]


async def partitions(conn_id: str, method: str, *arguments: Any) -> list[tuple[str, ...]]:
    """The values of each partition that one of the `get_partitions` calls gives."""
    found = await _Metastores.run(
        Connection.get(conn_id), lambda wire, connection: _call(wire, connection, method, *arguments)
    )
    return [tuple(each.values) for each in found or ()]
