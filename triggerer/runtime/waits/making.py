"""Turns a stored trigger back into a wait of the right kind."""

import asyncio
import functools

from triggerer.authoring.modules import load_driver
from triggerer.authoring.trigger import BaseTrigger, polls
from triggerer.runtime.airflow import import_class, revived
from triggerer.runtime.specs import Spec
from triggerer.runtime.waits.combined import CombinedWait
from triggerer.runtime.waits.parts import CombinedTrigger
from triggerer.runtime.waits.poller import Poller
from triggerer.runtime.waits.polling import PollingWait
from triggerer.runtime.waits.streaming import StreamingWait
from triggerer.runtime.waits.wait import Wait


def load_drivers(cls: type[BaseTrigger]) -> None:
    for module, extra in cls.drivers.items() if issubclass(cls, BaseTrigger) else ():
        load_driver(module, extra)


def make_wait(poller: Poller, wait_id: int, token: int, spec: Spec) -> Wait:
    """A wait for a stored trigger. Every mode rebuilds its trigger, so that none works only by staying in memory."""
    trigger = revived(spec.classpath, spec.arguments)
    if isinstance(trigger, CombinedTrigger):
        make = functools.partial(_make_part, poller, wait_id, token)
        return CombinedWait(poller.waits, wait_id, token, trigger, spec.terms, make)
    if polls(trigger):
        return PollingWait(poller, wait_id, token, trigger, spec.terms)
    return StreamingWait(poller.waits, wait_id, token, trigger, spec.terms)


async def _make_part(poller: Poller, wait_id: int, token: int, spec: Spec) -> Wait:
    await asyncio.to_thread(lambda: load_drivers(import_class(spec.classpath)))
    return make_wait(poller, wait_id, token, spec)
