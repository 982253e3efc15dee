"""Waits for several sensors as one task."""

from triggerer.sdk import CombinedSensor
from triggers.combined import AllOfTrigger, AnyOfTrigger


class AnyOf(CombinedSensor):
    """Waits until one of `sensors` passes, and stops the others. Returns `{task_id: value}` of that one.

    A part that fails or is skipped drops out, and the others go on.
    """

    trigger_class = AnyOfTrigger


class AllOf(CombinedSensor):
    """Waits until each of `sensors` has passed once. Returns `{task_id: value}` of them all.

    A part that has passed is not checked again. One that fails or is skipped ends the whole.
    """

    trigger_class = AllOfTrigger
