"""What stands for Airflow 3's `SUPERVISOR_COMMS` in a process that runs users' code."""

import asyncio
import time
from typing import Any

import greenback
import msgspec
from airflow.jobs import triggerer_job_runner
from airflow.sdk._shared.secrets_masker import _secrets_masker
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms

from triggerer.authoring.trigger import current_wait
from triggerer.host import host

#: For how long one answer about a connection serves every trigger. After a restart they all ask at once.
_CONNECTION_SECONDS = 2.0


class Comms:
    """It may be used from any thread and any event loop."""

    def __init__(self) -> None:
        self._encoder = comms._new_encoder()
        self._connections: dict[str, tuple[float, Any]] = {}
        self._asking: dict[tuple[object, str], asyncio.Future[Any]] = {}

    def send(self, msg: Any) -> Any:
        if type(msg) is comms.MaskSecret:  # This process masks its own logs, and has been told already.
            return None
        if greenback.has_portal():
            return greenback.await_(self.asend(msg))
        return _read(self._recent(msg) or self._remember(msg, host().ask("answer", *self._request(msg))[0][0]))

    async def asend(self, msg: Any) -> Any:
        if type(msg) is comms.MaskSecret:
            return None
        if type(msg) is not comms.GetConnection:
            return _read(await self._query(msg))
        if reply := self._recent(msg):
            return _read(reply)
        if (key := (asyncio.get_running_loop(), msg.conn_id)) not in self._asking:
            self._asking[key] = asyncio.ensure_future(self._query(msg))
            self._asking[key].add_done_callback(lambda _: self._asking.pop(key))
        return _read(await asyncio.shield(self._asking[key]))

    async def _query(self, msg: Any) -> Any:
        return self._remember(msg, (await host().query("answer", *self._request(msg)))[0][0])

    def _request(self, msg: Any) -> tuple[bytes, str | None]:
        task = getattr(getattr(current_wait.get(None), "trigger", None), "task_instance", None)
        return self._encoder.encode(msg.model_dump()), task and str(task.id)

    def _recent(self, msg: Any) -> Any:
        until, reply = self._connections.get(msg.conn_id, (0, None)) if type(msg) is comms.GetConnection else (0, None)
        return reply if time.monotonic() < until else None

    def _remember(self, msg: Any, reply: Any) -> Any:
        if type(msg) is comms.GetConnection and reply[0] == "ConnectionResult":
            self._connections[msg.conn_id] = time.monotonic() + _CONNECTION_SECONDS, reply
        return reply


def _read(reply: Any) -> Any:
    if reply is None:
        return None
    name, fields, raised = reply
    kind = getattr(triggerer_job_runner, name, None) or getattr(comms, name)
    message = kind.model_validate(msgspec.msgpack.decode(fields))
    if raised:
        raise AirflowRuntimeError(error=message)
    if kind is comms.ConnectionResult:
        for secret in filter(None, (message.password, message.extra)):
            _secrets_masker().add_mask(secret)
    elif kind is comms.VariableResult and message.value:
        _secrets_masker().add_mask(message.value, message.key)
    return message
