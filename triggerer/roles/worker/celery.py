"""The `celery` executor: the node's side. The broker gets only tickets, as JSON, and no result backend is used."""

from __future__ import annotations

import functools
from typing import Any

import anyio.to_thread

from triggerer.authoring.errors import UsageError
from triggerer.authoring.modules import load_driver
from triggerer.settings import Settings

TASK_NAME = "triggerer.run_step"
QUEUE_PREFIX = "triggerer."  # Queues of our own, since a worker without our task would throw a ticket away.

_SOCKET_SECONDS = 10


def make_app(settings: Settings) -> Any:
    """A Celery app on the configured broker."""
    celery = load_driver("celery", "celery")
    if "://" not in settings.celery_broker_url:  # Celery would fall back on a broker of its own choice.
        raise UsageError("the celery executor needs TRIGGERER_CELERY_BROKER_URL, such as redis://host:6379/0")
    app = celery.Celery("triggerer", broker=settings.celery_broker_url, set_as_current=False)
    app.conf.update(
        # CELERY_BROKER_URL in the environment, which may be another app's, would win over `broker` alone.
        broker_read_url=settings.celery_broker_url,
        broker_write_url=settings.celery_broker_url,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        task_default_queue=QUEUE_PREFIX + "default",
        worker_prefetch_multiplier=1,  # A step may be long, and a ticket must not wait behind it.
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    return app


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
