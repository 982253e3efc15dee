"""Waits for a named signal."""

from typing import Any

from triggerer import BaseSensorOperator
from triggers.webhook import WebhookTrigger


class WebhookSensor(BaseSensorOperator):
    """Waits for a signal called `name`, which may be a template and is the task's id by default. Returns its payload.

    `POST /api/signals/NAME`, `triggerer signal NAME` and `Client.signal` send one. One that comes early is kept 7 days.
    """

    template_fields = ("name",)

    def __init__(self, *, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.name = name

    def build_trigger(self, context: Any) -> WebhookTrigger:
        return WebhookTrigger(self.task_id if self.name is None else self.name)
