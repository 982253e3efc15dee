"""A TCP relay on loopback that can stand for a server that is away."""

import asyncio
import contextlib


class Gate:
    """While `open` is false it drops each new connection. After that it relays them to `target`, a port."""

    def __init__(self, target, open=False):
        self.target, self.open = target, open
        self._writers = set()

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if self.open:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
        self._writers.discard(writer)

    def drop_connections(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        self.drop_connections()


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
