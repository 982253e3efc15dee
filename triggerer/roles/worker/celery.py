"""The `celery` executor: the node's side. The broker gets only tickets, as JSON, and no result backend is used."""

from __future__ import annotations

import functools
import ssl
from typing import Any
from urllib.parse import unquote

import anyio.to_thread

from triggerer.errors import UsageError
from triggerer.loading.modules import load_driver
from triggerer.settings import Settings

TASK_NAME = "triggerer.run_step"
QUEUE_PREFIX = "triggerer."  # Queues of our own, since a worker without our task would throw a ticket away.

_SOCKET_SECONDS = 10
_VERIFY_MODES = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}


def make_app(settings: Settings) -> Any:
    """A Celery app on the configured broker."""
    celery = load_driver("celery", "celery")
    if "://" not in settings.celery_broker_url:  # Celery would fall back on a broker of its own choice.
        raise UsageError("the celery executor needs TRIGGERER_CELERY_BROKER_URL, such as redis://host:6379/0")
    url, tls = _take_tls(settings.celery_broker_url)
    app = celery.Celery("triggerer", broker=url, set_as_current=False)
    app.conf.update(
        # CELERY_BROKER_URL in the environment, which may be another app's, would win over `broker` alone.
        broker_read_url=url,
        broker_write_url=url,
        broker_use_ssl=tls,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        task_default_queue=QUEUE_PREFIX + "default",
        # A step may be long, and a ticket must not wait behind it. Celery can turn prefetch off only on Redis.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=url.lower().startswith(("redis", "sentinel")),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    return app


def _take_tls(urls: str) -> tuple[str, dict[str, Any] | None]:
    """A broker's URLs without their `ssl_` options, and `broker_use_ssl` from those. It verifies unless they say not.

    Celery's own default is not to verify, and any such option in a URL would replace all of `broker_use_ssl`.
    """
    if (scheme := urls.partition("://")[0].lower()) not in ("rediss", "amqps"):
        return urls, None
    bare, given = [], dict[str, str]()
    for url in urls.split(";"):
        address, _, query = url.partition("?")
        pairs = [pair.partition("=") for pair in query.split("&") if pair]
        given |= {name.removeprefix("ssl_"): unquote(value) for name, _, value in pairs if name.startswith("ssl_")}
        others = "&".join("".join(pair) for pair in pairs if not pair[0].startswith("ssl"))
        bare.append(f"{address}?{others}" if others else address)
    if (mode := _VERIFY_MODES.get(given.get("cert_reqs", "required").lower().removeprefix("cert_"))) is None:
        raise UsageError("ssl_cert_reqs in TRIGGERER_CELERY_BROKER_URL must be required, optional or none")
    checks_name = given.pop("check_hostname", "").lower() != "false" and mode != ssl.CERT_NONE
    options: dict[str, Any] = given | {"cert_reqs": mode}
    if scheme == "amqps":  # None stands for the URL's host.
        return ";".join(bare), options | ({"server_hostname": None} if checks_name else {})
    options |= {
        "check_hostname": checks_name,
        # The same rules on every Python, as for a sensor's connection.
        "include_verify_flags": [ssl.VERIFY_X509_PARTIAL_CHAIN],
        "exclude_verify_flags": [ssl.VERIFY_X509_STRICT],
    }
    return ";".join(bare), {f"ssl_{name}": value for name, value in options.items()}


class CeleryExecutor:
    def __init__(self, settings: Settings) -> None:
        self._app = make_app(settings)
        # The node tries again by itself, and says so in the task's log.
        self._app.conf.broker_transport_options = {
            "max_retries": 0,
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
        }
        try:
            self._app.connection_for_write().transport  # noqa: B018 - loads the driver, and does not connect
        except (KeyError, ValueError, ImportError) as error:
            raise UsageError(
                f"Celery cannot use TRIGGERER_CELERY_BROKER_URL ({type(error).__name__}); it must be like "
                "redis://:password@host:6379/0, with any of /?#@ in the password percent-encoded, and with the "
                "broker's client library installed"
            ) from None
        self._turns = anyio.CapacityLimiter(4)

    async def submit(self, ticket: str, queue: str) -> None:
        send = functools.partial(
            self._app.send_task, TASK_NAME, [ticket], queue=QUEUE_PREFIX + queue, ignore_result=True, retry=False
        )
        await anyio.to_thread.run_sync(send, abandon_on_cancel=True, limiter=self._turns)
