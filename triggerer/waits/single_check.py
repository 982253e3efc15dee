"""One check of a trigger, for a `poke` that builds on a built-in sensor's."""

import math
from typing import Any

from triggerer.authoring.context import Context
from triggerer.authoring.functions import PokeReturnValue
from triggerer.authoring.parameters import seconds
from triggerer.authoring.trigger import BaseTrigger, NotYet, PollingTrigger, Taker, current_wait, read_answer
from triggerer.errors import UsageError
from triggerer.host import host


class _SingleCheck:
    """Stands for the task's wait, which may be in another process."""

    watcher = None

    def __init__(self, context: Context) -> None:
        job = context.job
        self.id, self.try_number, self._signals = job.id, job.try_number, context.signals
        self.taker = Taker(job.id, job.token, job.waits + 1, tentative=context.signals is not None)
        self.state: dict[str, Any] = context["state"]
        self.is_last_check = host().now() >= (job.deadline or math.inf)

    def took_signal(self, name: str) -> None:
        if self._signals is not None:
            self._signals.append(name)

    def note(self, reason: str, fault: bool = False) -> None:
        """A check gives its reason in its answer."""


async def poke(trigger: BaseTrigger, context: Context, interval: float) -> PokeReturnValue | NotYet:
    name = type(trigger).__name__
    if not isinstance(trigger, PollingTrigger):
        raise UsageError(f"{name} waits for an event, so it cannot be poked")
    takes_messages = UsageError(
        f"{name} takes messages, which a `poke` cannot acknowledge; choose them with the sensor's parameters, "
        "and use them in `execute_complete`"
    )
    if trigger.source():
        raise takes_messages
    outer = current_wait.set(_SingleCheck(context))
    try:
        answer = read_answer(await trigger.check())
    finally:
        current_wait.reset(outer)
    if isinstance(answer, NotYet):  # The subclass may have a condition of its own, so its pace is never slowed.
        return NotYet(answer.reason) if (answer.check_in or 0) > seconds(interval, "poke_interval") else answer
    if answer.ack is not None:
        raise takes_messages
    return PokeReturnValue(True, answer.payload)
