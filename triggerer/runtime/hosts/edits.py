"""Brings an edit of a trigger's code to the waits that are running it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from triggerer.authoring.trigger import polls
from triggerer.errors import CodeChanged, CodeMissing, explain
from triggerer.loading import modules
from triggerer.runtime.dag_files.finding import follow_move
from triggerer.waits.airflow_triggers import revived
from triggerer.waits.loop import WaitLoop
from triggerer.waits.records import Outcome
from triggerer.waits.specs import stored_form
from triggerer.waits.wait import Wait


class Edits:
    """A wait starts again only once the new code is known to load it. Until then it goes on with the old."""

    def __init__(self, driver: WaitLoop, renew: Callable[[list[int]], None]) -> None:
        self._driver, self._renew = driver, renew
        self._looking: asyncio.Task[None] | None = None
        self._refused: set[int] = set()

    def look(self) -> None:
        if self._looking:
            self._looking.cancel()
        self._looking = self._driver.spawn(self._look(), 0)

    async def _look(self) -> None:
        by_class: defaultdict[type, list[Wait]] = defaultdict(list)
        for whole in self._driver.waits.live.values():
            for wait in whole.with_parts() if whole.watcher is None else ():  # The scheduler restarts a watcher.
                by_class[type(getattr(wait.trigger, "inner", wait.trigger))].append(wait)
        edited = await asyncio.to_thread(lambda: set(filter(modules.was_edited, by_class)))
        waits = [wait for cls in by_class for wait in by_class[cls] if cls in edited or wait.token in self._refused]
        problems, unknown = await asyncio.to_thread(_try_new_code, waits)
        for wait in waits:
            if wait.token in problems or wait.token in self._refused - unknown:
                self._driver.outcome(Outcome(wait.id, wait.token, "loadable", "running", problems.get(wait.token)))
        self._refused = (self._refused & unknown) | problems.keys()
        # A `run` is left to go on, since starting it again would lose its place.
        if tokens := {wait.token for wait in waits if polls(wait.trigger)} - problems.keys() - unknown:
            self._renew(sorted(tokens))


def _try_new_code(waits: list[Wait]) -> tuple[dict[int, str], set[int]]:
    """Why it cannot load some of them; and those whose file is broken, which shows by itself."""
    problems, unknown, broken = {}, set(), set()
    for wait in waits:
        if type(wait.trigger) not in broken:
            try:
                classpath, arguments = stored_form(wait.trigger)
                follow_move(classpath, wait.id)
                revived(classpath, arguments)
            except Exception as error:
                if isinstance(error, CodeChanged) or not isinstance(error, CodeMissing):
                    problems[wait.token] = explain(error)
                else:
                    broken.add(type(wait.trigger))
        if type(wait.trigger) in broken:
            unknown.add(wait.token)
    return problems, unknown
