"""Turns a stored trigger back into a wait of the right kind."""

import asyncio
import functools

from triggerer.authoring.trigger import BaseTrigger, polls
from triggerer.loading.modules import load_driver
from triggerer.waits.airflow_triggers import import_class, revived
from triggerer.waits.combined import CombinedWait
from triggerer.waits.parts import CombinedTrigger
from triggerer.waits.poller import Poller
from triggerer.waits.polling import PollingWait
from triggerer.waits.specs import Spec
from triggerer.waits.streaming import StreamingWait
from triggerer.waits.wait import Wait


def load_drivers(cls: type[BaseTrigger]) -> None:
    for module, extra in cls.drivers.items() if issubclass(cls, BaseTrigger) else ():
        load_driver(module, extra)


def make_wait(poller: Poller, wait_id: int, token: int, spec: Spec) -> Wait:
    """A wait for a stored trigger. Every mode rebuilds its trigger, so that none works only by staying in memory."""
    trigger = revived(spec.classpath, spec.arguments)
    if isinstance(trigger, CombinedTrigger):
        make = functools.partial(_make_part, poller, wait_id, token)
        return CombinedWait(poller.waits, wait_id, token, trigger, spec.options, make)
    if polls(trigger):
        return PollingWait(poller, wait_id, token, trigger, spec.options)
    return StreamingWait(poller.waits, wait_id, token, trigger, spec.options)


async def _make_part(poller: Poller, wait_id: int, token: int, spec: Spec) -> Wait:
    await asyncio.to_thread(lambda: load_drivers(import_class(spec.classpath)))
    return make_wait(poller, wait_id, token, spec)
