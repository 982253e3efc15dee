"""A stand-in that speaks the Hive metastore's Thrift protocol. `test_real_metastore.py` holds it to the real one."""

import asyncio
import contextlib
import re
import struct

from thriftpy2.contrib.aio.processor import TAsyncProcessor
from thriftpy2.contrib.aio.protocol import TAsyncBinaryProtocol
from thriftpy2.contrib.aio.socket import StreamHandler
from thriftpy2.contrib.aio.transport import TAsyncBufferedTransportFactory, TAsyncFramedTransportFactory
from thriftpy2.thrift import TApplicationException
from thriftpy2.transport import TTransportException

from tests.rig.file_servers import LOGIN, PASSWORD, Served
from triggers.hive.metastore import interface


class Metastore(Served):
    """`tables` maps "schema.table" to its partition columns, and `partitions` to each stored name's values."""

    def __init__(self, sasl=False):
        super().__init__()
        self.sasl, self.tables, self.partitions = sasl, {}, {}
        self.trouble, self.is_old, self.most_names = None, False, 1000

    def add(self, table, name, *values):
        self.partitions.setdefault(table, {})[name] = list(values)

    async def serve(self, stack):
        server = await asyncio.start_server(self._session, "127.0.0.1", 0)
        self.port = server.sockets[0].getsockname()[1]
        stack.callback(server.close)

    async def _session(self, reader, writer):
        self.opened()
        ends = (TTransportException, OSError, EOFError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ends):
            if not self.sasl or await self._admits(reader, writer):
                factory = TAsyncFramedTransportFactory if self.sasl else TAsyncBufferedTransportFactory
                protocol = TAsyncBinaryProtocol(factory().get_transport(StreamHandler(reader, writer)))
                processor = TAsyncProcessor(interface().Metastore, self)
                while True:
                    try:
                        await processor.process(protocol, protocol)
                    except TApplicationException as error:
                        await processor.send_exception(protocol, "get_table_req", error, 0)
        self.sessions -= 1

    async def _admits(self, reader, writer):
        said = [await reader.readexactly(struct.unpack(">BI", await reader.readexactly(5))[1]) for _ in range(2)]
        right = said == [b"PLAIN", f"\0{LOGIN}\0{PASSWORD}".encode()]
        words = b"" if right else b"Error validating the login"
        writer.write(struct.pack(">BI", 5 if right else 3, len(words)) + words)
        return right

    def _table(self, method, schema, table):
        self.requests.append((method,))
        if self.trouble:
            raise interface().Refused(self.trouble)
        if (name := f"{schema}.{table}") not in self.tables:
            raise interface().Missing(f"{name} table not found")
        return self.tables[name], self.partitions.get(name, {})

    async def get_table(self, schema, table):
        return interface().Table([interface().Column(key) for key in self._table("table", schema, table)[0]])

    async def get_table_req(self, request):
        if self.is_old:
            raise TApplicationException(TApplicationException.UNKNOWN_METHOD, "Invalid method name: 'get_table_req'")
        return interface().TableReply(await self.get_table(request.schema, request.table))

    async def get_partitions_by_names(self, schema, table, names):
        stored = self._table("names", schema, table)[1]
        if len(names) > self.most_names:
            raise interface().Refused(f"Number of partitions scanned (={len(names)}) exceeds limit")
        return [interface().Partition(stored[name]) for name in names if name in stored]

    async def get_partitions_by_filter(self, schema, table, text, most):
        keys, stored = self._table("filter", schema, table)
        terms = [re.fullmatch(r"(\w+) *= *'([^']*)'", term) for term in re.split(" (?:and|AND) ", text)]
        if not all(terms):
            raise interface().Refused("Error parsing partition filter")
        passing = [row for row in list(stored.values()) if all(row[keys.index(term[1])] == term[2] for term in terms)]
        return [interface().Partition(row) for row in passing[:most]]

    def connection(self, port=None, password=PASSWORD):
        credentials = {"login": LOGIN, "password": password} if self.sasl else {}
        return {"host": "127.0.0.1", "port": port or self.port, **credentials}
