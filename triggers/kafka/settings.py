"""A Kafka connection's extras, which have librdkafka's names as in Airflow, turned into aiokafka's options."""

from typing import Any, NamedTuple

from triggerer import Connection, UsageError
from triggerer.sdk import one_of

from ..clients.extras import read_switch
from ..clients.tls import tls_context

# A group has one offset for a partition, so it takes two to show the lag of both kinds.
WAITS_GROUP, WATCHERS_GROUP = "triggerer", "triggerer-watchers"

_FROM_THE_START = ("earliest", "smallest", "beginning")
_FROM_THE_END = ("latest", "largest", "end")
_TLS_NAMES = {
    "ssl.ca.location": "verify",
    "ssl.certificate.location": "cert",
    "ssl.key.location": "key",
}
_SECURITY = {
    *_TLS_NAMES,
    *("ssl.endpoint.identification.algorithm", "sasl.mechanism", "sasl.mechanisms", "sasl.username", "sasl.password"),
}


class Settings(NamedTuple):
    conn_id: str
    servers: tuple[str, ...]
    group: str
    from_the_start: bool
    extra: dict[str, Any]

    @staticmethod
    def of(conn_id: str, default_group: str) -> "Settings":
        connection = Connection.get(conn_id)
        extra = {"sasl.username": connection.login, "sasl.password": connection.password}
        extra |= {name.strip().lower().replace("_", "."): value for name, value in connection.extra.items()}
        for name in extra:
            # Tuning for librdkafka does no harm when it is passed over. A security setting would.
            if name.startswith(("ssl.", "sasl.")) and name not in _SECURITY:
                raise UsageError(f"the connection {conn_id!r} has the setting {name!r}, which is not offered")
        servers: Any = extra.get("bootstrap.servers") or (
            connection.host and f"{connection.host}:{connection.port or 9092}"
        )
        if not servers:
            raise UsageError(f"the connection {conn_id!r} needs a host, or the extra bootstrap.servers")
        listed = servers.split(",") if isinstance(servers, str) else servers
        reset = one_of(extra.get("auto.offset.reset") or "latest", "auto.offset.reset", _FROM_THE_START + _FROM_THE_END)
        return Settings(
            conn_id,
            tuple(sorted(str(each).strip().rpartition("://")[2] for each in listed if str(each).strip())),
            str(extra.get("group.id") or default_group),
            reset in _FROM_THE_START,
            extra,
        )

    def _choice(self, name: str, *choices: str) -> str:
        return one_of(self.extra.get(name) or choices[0], name, choices)

    @property
    def isolation_level(self) -> str:
        return self._choice("isolation.level", "read_committed", "read_uncommitted")

    async def socket_options(self) -> dict[str, Any]:
        """What both a consumer and a single connection take."""
        extra = self.extra
        protocol = self._choice("security.protocol", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
        options = {"security_protocol": protocol.upper(), "client_id": str(extra.get("client.id") or "triggerer")}
        if protocol.startswith("sasl"):
            if not extra["sasl.username"] or not extra["sasl.password"]:
                raise UsageError(f"the connection {self.conn_id!r} needs sasl.username and sasl.password")
            name = "sasl.mechanisms" if "sasl.mechanisms" in extra else "sasl.mechanism"
            options["sasl_mechanism"] = self._choice(name, "plain", "scram-sha-256", "scram-sha-512").upper()
            options["sasl_plain_username"] = str(extra["sasl.username"])
            options["sasl_plain_password"] = str(extra["sasl.password"])
        if not protocol.endswith("ssl"):
            return options
        tls = {_TLS_NAMES.get(name, name): value for name, value in extra.items()}
        if read_switch(extra.get("enable.ssl.certificate.verification")) is False:
            tls["verify"] = False
        context = await tls_context(tls)
        context.check_hostname &= self._choice("ssl.endpoint.identification.algorithm", "https", "none") == "https"
        return {**options, "ssl_context": context}
