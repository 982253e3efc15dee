"""What people and programs do to a service. The CLI and the HTTP API both go through `Client`."""

from triggerer.client.doctor import Doctor
from triggerer.client.runs import Run, RunResult, TaskResult
from triggerer.client.session import NotFound


class Client(Doctor):
    """Talks to a service through its database.

    ```python
    async with Client() as client:
        run = await client.start("orders", conf={"region": "eu"})
        result = await client.wait(run)
    ```
    """


__all__ = ["Client", "NotFound", "Run", "RunResult", "TaskResult"]
