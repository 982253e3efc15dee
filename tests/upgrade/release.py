"""The released version, on a test's DAG folder and database."""

import asyncio
import json
import re

from tests.rig.environments import release
from triggerer import UsageError

COMMIT = "0a3a843"
# For a busy machine, and for many sensors that poke.
ROOMY = {"TRIGGERER_IMPORT_TIMEOUT": "150", "TRIGGERER_LEASE": "20", "TRIGGERER_SLOTS": "64"}

# The release's forks close their wake-up socket before they unset it. One that is stopped in between prints this.
_KNOWN_FAULT = re.compile(
    r"Exception ignored when trying to write to the signal wakeup fd:\n"
    r"Traceback \(most recent call last\):\n"
    rf'  File ".*/release-{COMMIT}/.*/hosts/zygote\.py", line 107, in <lambda>\n'
    r"    signal\.signal\(number, lambda \*_: None\)\n[ ^]*\n"
    r"OSError: \[Errno 9\] Bad file descriptor\n"
)

_CLIENT = """
import asyncio, json, sys
import msgspec
from triggerer import Client

async def main():
    async with Client() as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            name, arguments, keywords = json.loads(line)
            try:
                answer = {"value": await getattr(client, name)(*arguments, **keywords)}
            except Exception as error:
                answer = {"error": repr(error)}
            print(msgspec.json.encode(answer).decode(), flush=True)

asyncio.run(main())
"""


class Release:
    """`call` runs a method of the release's `Client`, in the release's Python, and returns its answer as JSON."""

    def __init__(self, service):
        self.service, self.bin = service, release(COMMIT)
        self._turn = asyncio.Lock()

    def spawn(self, *arguments, **environment):
        # Else its child processes could import today's code from the working directory.
        return self.service.spawn(*arguments, command=self.bin / "triggerer", PYTHONSAFEPATH="1", **environment)

    async def serve(self, *flags, **environment):
        return await self.spawn("serve", "--dags", self.service.dags, *flags, **environment).ready()

    async def python(self, source):
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(
            self.bin / "python", "-P", "-c", source, stdin=pipe, stdout=pipe, env=self.service.environment, limit=2**24
        )

    async def call(self, name, *arguments, **keywords):
        async with self._turn:
            self._client.stdin.write(json.dumps([name, arguments, keywords]).encode() + b"\n")
            answer = json.loads(await self._client.stdout.readline())
        if "error" in answer:
            raise UsageError(f"{COMMIT}: {answer['error']}")
        return answer["value"]

    async def __aenter__(self):
        self._client = await self.python(_CLIENT)
        await self.call("status")  # By now it has made its schema.
        return self

    async def __aexit__(self, *exception):
        self._client.kill()
        await self._client.wait()


def lines_of(process):
    """Its log without the release's known fault. The JSON records come first, since one may interrupt that."""
    lines = sorted(process.log.splitlines(keepends=True), key=lambda line: not line.startswith("{"))
    return _KNOWN_FAULT.sub("", "".join(lines)).splitlines()


def has_traceback(process):
    return any("Traceback" in line for line in lines_of(process))


async def made_way(node):
    """Wait for a node of the release to exit, and check that it did so with its one line."""
    assert await node.exited(120) == 2, node.log
    lines = [line for line in lines_of(node) if not line.startswith("{")]
    assert len(lines) == 1 and lines[0].startswith("error: ") and "upgrade" in lines[0], node.log
    assert not has_traceback(node), node.log
