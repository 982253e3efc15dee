"""What a trigger row stores of a trigger and its terms."""

from typing import Any

from triggerer.authoring import modules, values
from triggerer.authoring.errors import CodeMissing, UsageError
from triggerer.authoring.trigger import BaseTrigger
from triggerer.runtime.messages import Spec, pack
from triggerer.runtime.waits.terms import Terms

MAX_ABOUT_CHARS = 500


def spec_of(trigger: Any, terms: Terms, try_number: int = 0, memory: str | None = None) -> bytes:
    """What a trigger row stores. An error here is the author's to fix, so it is raised before anything waits."""
    name = type(trigger).__name__
    if not isinstance(trigger, BaseTrigger):
        raise UsageError(f"{name} is not a subclass of BaseTrigger")
    try:
        classpath, arguments = trigger.serialize()
        modules.resolve(classpath)
    except CodeMissing as error:
        raise UsageError(f"{name}.serialize() must give a class path that can be imported; {error}") from None
    text = values.encode(arguments, f"{name}: the argument ", objects=True)
    return pack(Spec(classpath, text, terms, try_number, memory))


def about(trigger: BaseTrigger) -> bytes:
    return str(type(trigger).describe(trigger))[:MAX_ABOUT_CHARS].encode(errors="replace")
