"""The gate of `HttpSensorTrigger`: equal requests are made once, and all go over shared connections."""

import contextlib
from collections.abc import AsyncIterator, Hashable, Sequence
from typing import Any, Self

import aiohttp
from airflow.exceptions import AirflowException

from triggerer.airflow.current import version
from triggerer.authoring.trigger import NotYet, PollingTrigger
from triggerer.connections.clients import shared_client

ARGUMENTS = {"endpoint", "data", "method", "headers", "extra_options", "http_conn_id", "poke_interval"}
_SOCKETS = 32


def gate_of(trigger: Any) -> "HttpGate | None":
    """The trigger repeats the request that opened the gate, so that request must only read."""
    return HttpGate(trigger) if trigger.method.upper() in ("GET", "HEAD") else None


@contextlib.asynccontextmanager
async def _connector() -> AsyncIterator[aiohttp.BaseConnector]:
    async with aiohttp.TCPConnector(limit=_SOCKETS) as connector:
        yield connector


class HttpGate(PollingTrigger):
    checks_at_once = _SOCKETS

    def __init__(self, trigger: Any) -> None:
        self._trigger, self.conn_id = trigger, trigger.http_conn_id

    def batch_key(self) -> Hashable:
        return repr(self._trigger.serialize()[1])

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        return [await triggers[0].check()] * len(triggers)

    async def check(self) -> Any:
        trigger = self._trigger
        async with (
            shared_client((HttpGate, self.conn_id), _connector) as connector,
            aiohttp.ClientSession(connector=connector, connector_owner=False) as session,  # Cookies are not shared.
        ):
            request = trigger._get_async_hook().run(
                session=session,
                endpoint=trigger.endpoint,
                data=trigger.data,
                headers=trigger.headers,
                extra_options=dict(trigger.extra_options),
            )
            try:
                (await request).release()
            except AirflowException as error:  # The trigger goes on after any of these, too.
                return NotYet(version.redact(str(error)))
        return True
