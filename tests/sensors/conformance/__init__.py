"""One suite that takes every built-in sensor through all three modes, on a real node and against a real server.

To add a sensor, put a subclass of `Case` in a file under `cases/`. It is found by itself, and
`pytest tests/sensors/conformance -k YourCase` starts only its servers:

    class RedisKey(Case):
        sensor = "RedisKeySensor"
        arguments = 'key=name, redis_conn_id=conn_id'
        refusal = "invalid password"

        async def start(self):
            self.server = await self.enter(Redis(self.program("redis-server"), password="right"))
            self.port = self.server.port

        def connection(self, port, wrong):
            return f"redis://:{'wrong' if wrong else 'right'}@127.0.0.1:{port}"

        async def make_ready(self, name):
            await self.server.set(name, "1")

        def expected(self, name):
            return name

Each case becomes one DAG with a task for each scene in each mode. Every task waits for a thing of its own, which is
called `name`: lower-case letters and underscores, unique in the suite, and never the start of another name.

    at_once  `make_ready` comes before the run, and the task returns `expected`
    later    `make_ready` comes after a check has said "not yet", and the task returns `expected`
    never    nothing comes, and the task times out within 7 checks
    fault    it is ready, but connections drop until a fault is on record; the first try returns `expected`
    down     connections always drop, and the task fails in spite of `soft_fail`, within 7 checks
    denied   it uses `connection(port, wrong=True)`, and fails with `refusal` before its timeout

The suite makes the faults itself, with a gate in front of `port`. A case with no `port` has only the first three
scenes, unless it names more in `scenes` and writes `begin_fault` and `end_fault`.
"""

import contextlib

SCENES = ("at_once", "later", "never", "fault", "down", "denied")


class Case:
    #: The class's name in `sensors`.
    sensor = ""
    #: Source text of its own arguments. It may use `name`, `conn_id`, `scene`, `FOLDER` (`self.folder`, as text),
    #: the authoring API, every module in `prelude`, and `mark` and `flag` from the rig.
    arguments = ""
    #: Source text for the top of the DAG file.
    prelude = ""
    #: Words, in any letter case, of the error that wrong credentials give. None if the system has no credentials.
    refusal = None
    #: The server's port on loopback, set by `start`.
    port = None
    #: False for a sensor that listens for events, and so leaves no "not yet" on record.
    polls = True
    #: How many conditions it polls, each at its own pace.
    paces = 1
    #: True if "later" needs no `make_ready`, and so may come before the suite has seen the wait.
    comes_by_itself = False
    #: Source text of more arguments of the DAG.
    dag_arguments = ""

    def __init__(self, service, postgres, program, stack):
        self.service, self.postgres, self.program = service, postgres, program
        self.folder = service.folder / type(self).__name__
        self.folder.mkdir()
        self.environment = {}  # More variables for the node, which all the cases share.
        self._stack = stack

    @property
    def scenes(self):
        return SCENES[: 3 if self.port is None else 5 if self.refusal is None else 6]

    async def enter(self, manager):
        """Enter a context manager, plain or async, until the suite ends."""
        if isinstance(manager, contextlib.AbstractAsyncContextManager):
            return await self._stack.enter_async_context(manager)
        return self._stack.enter_context(manager)

    async def start(self):
        """Start the server, and set `port`. `self.program(name)` skips the case if the machine lacks a program."""

    def connection(self, port, wrong):
        """The connection, as a URI or a dict, to the server at this port; with wrong credentials if `wrong`."""

    async def prepare(self, name):
        """Make what must exist before the wait for `name` starts, such as its queue. The node is running by now."""

    async def make_ready(self, name):
        raise NotImplementedError

    def expected(self, name):
        """The sensor's value once `name` is ready, as `comparable` leaves it."""
        raise NotImplementedError

    def comparable(self, value):
        """A sensor's value without what cannot be known in advance, such as times and message ids."""
        return value

    async def begin_fault(self, name):
        """For a case with no `port`: make the checks for `name` meet a passing fault."""

    async def end_fault(self, name):
        """Undo `begin_fault`."""
