"""Waits for a key in Redis. All the waits on a connection that are due together go in one pipeline."""

from __future__ import annotations

import contextlib
import functools
import ssl
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Self

from triggerer import Connection, NotYet, PassingFault, PollingTrigger, TriggerEvent, UsageError
from triggerer.sdk import Explained, load_driver

from .clients.extras import host_of, switch
from .clients.rate import before_request
from .clients.sessions import Sessions
from .clients.tls import refuse_clear_secret, tls_context

MAX_KEY_CHARS = 64 * 1024
_KEYS_PER_WRITE = 1000
_AIRFLOW_NAMES = {"ssl_ca_certs": "verify", "ssl_certfile": "cert", "ssl_keyfile": "key"}


def _driver() -> Any:
    return load_driver("redis.asyncio", "redis")


class _Redis(Sessions[Any]):
    title = "Redis"

    async def prepare(self) -> None:
        connection = self.connection
        if switch(connection, "ssl", connection.conn_type == "rediss"):
            self.tls = await _tls_context(connection)
        elif connection.password:
            refuse_clear_secret(connection, host_of(connection), "write rediss://")

    async def open(self) -> Any:
        connection = self.connection
        database = str(connection.extra.get("db") or connection.schema or 0).strip()
        if not database.isdecimal():
            raise UsageError(f"the database of {self.where} must be a number; got {database!r}")
        link = (_driver().SSLConnection if self.tls else _driver().Connection)(
            host=host_of(connection),
            port=connection.port or 6379,
            db=int(database),
            username=connection.login,
            password=connection.password,
            protocol=2,
            socket_timeout=None,  # The check has its own limit.
            socket_connect_timeout=None,
        )
        if self.tls:  # Else redis-py would read the CA files on the event loop.
            link.ssl_context.context = self.tls
        try:
            await link.connect()
        except BaseException:
            await self.close(link)
            raise
        return link

    async def close(self, session: Any) -> None:
        with contextlib.suppress(Exception):
            await session.disconnect(nowait=True)

    def translate(self, error: Exception) -> Exception:
        return _translate(super().translate(error), self.connection.conn_id)


async def _tls_context(connection: Connection) -> ssl.SSLContext:
    extra = {_AIRFLOW_NAMES.get(name, name): value for name, value in connection.extra.items() if value is not None}
    if str(extra.get("ssl_cert_reqs", "")).lower() in ("none", "cert_none", "0"):
        extra["verify"] = False
    context = await tls_context(extra)
    context.check_hostname &= switch(connection, "ssl_check_hostname", True)
    return context


def _translate(error: Exception, conn_id: str) -> Exception:
    errors, where = load_driver("redis.exceptions", "redis"), f"Redis ({conn_id})"
    if not isinstance(error, errors.RedisError):
        return error
    # A refused password is a kind of ConnectionError, so it comes first.
    if isinstance(error, errors.AuthenticationError | errors.AuthenticationWrongNumberOfArgsError):
        return UsageError(f"{where} says: {str(error).rstrip('.')}; check the connection's login and password")
    if isinstance(error, errors.AskError):
        return Explained(f"{where} is a node of a cluster, and another has this key; Redis Cluster is not offered")
    if isinstance(error, errors.InvalidResponse):
        return UsageError(f"{where} does not speak Redis's protocol; check the connection's port and its extra `ssl`")
    away = errors.ConnectionError | errors.TimeoutError | errors.ClusterDownError | errors.TryAgainError
    if isinstance(error, away) or str(error).startswith(("BUSY", "MASTERDOWN")):
        return PassingFault(f"{where} is not available: {error}")
    return Explained(f"{where} says: {error}")


class RedisKeyTrigger(PollingTrigger):
    """Fires when `key` exists, and gives the key."""

    drivers = {"redis.asyncio": "redis"}  # noqa: RUF012

    def __init__(
        self, key: str | bytes, redis_conn_id: str = "redis_default", poke_interval: float | timedelta = 60
    ) -> None:
        super().__init__(poke_interval=poke_interval)
        if not isinstance(key, str | bytes) or not 0 < len(key) <= MAX_KEY_CHARS:
            raise UsageError(f"key must be text or bytes of 1 to {MAX_KEY_CHARS:,} characters; got {key!r:.200}")
        self.key, self.conn_id = key, redis_conn_id
        self._raw = key.encode(errors="surrogateescape") if isinstance(key, str) else key

    def describe(self) -> str:
        return f"the key {self.key!r:.200} in {self.conn_id}"

    def batch_key(self) -> str:
        return self.conn_id

    @classmethod
    async def check_many(cls, triggers: Sequence[Self]) -> Sequence[Any]:
        keys = list({each._raw: None for each in triggers})
        replies: dict[bytes, Any] = {}
        for start in range(0, len(keys), _KEYS_PER_WRITE):
            replies |= await _Redis.run(
                Connection.get(triggers[0].conn_id), functools.partial(_exist, keys[start : start + _KEYS_PER_WRITE])
            )
        return [each._answer(replies[each._raw]) for each in triggers]

    def _answer(self, reply: Any) -> Any:
        if isinstance(reply, Exception):
            return _translate(reply, self.conn_id)
        return TriggerEvent(self.key) if reply else NotYet(f"there is no key {self.key!r:.200}")


async def _exist(keys: list[bytes], link: Any, connection: Connection) -> dict[bytes, Any]:
    """One EXISTS for each key: with several it gives only a count, and an ACL may refuse just one."""
    await before_request("redis", connection)
    await link.send_packed_command(link.pack_commands([("EXISTS", key) for key in keys]))
    replies, refusal = {}, _driver().ResponseError
    for key in keys:
        try:
            replies[key] = await link.read_response()
        except refusal as error:
            replies[key] = error
    return replies
