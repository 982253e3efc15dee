"""A TCP relay in front of PostgreSQL, which can cut connections, swallow replies or add a delay."""

import asyncio
import contextlib
import re


class Proxy:
    def __init__(self, url, delay=0):
        self._url, self._delay = url, delay
        self._target = int(re.search(r":(\d+)/", url)[1])
        self._writers = set()
        self.refusing = False
        self.lose_reply_to = (
            None  # Bytes: the next request that holds them is delivered, and then its connection is cut.
        )

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = self._url.replace(f":{self._target}/", f":{self._server.sockets[0].getsockname()[1]}/")
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        self.cut()

    def cut(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def _relay(self, from_client, to_client):
        writers, doomed = [to_client], []

        async def pump(reader, writer):
            with contextlib.suppress(OSError):
                while data := await reader.read(1 << 16):
                    if writer is to_client and doomed:
                        break
                    if writer is not to_client and self.lose_reply_to and self.lose_reply_to in data:
                        self.lose_reply_to = None
                        doomed.append(True)
                    if writer is to_client and self._delay:
                        await asyncio.sleep(self._delay)
                    writer.write(data)
                    await writer.drain()
            for each in writers:
                each.close()

        with contextlib.suppress(OSError):
            if not self.refusing:
                from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target)
                writers.append(to_server)
                self._writers.update(writers)
                await asyncio.gather(pump(from_client, to_server), pump(from_server, to_client))
        self._writers.difference_update(writers)
        to_client.close()
