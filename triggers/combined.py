"""Waits for several triggers as one."""

from triggerer.sdk import CombinedTrigger


class AnyOfTrigger(CombinedTrigger):
    """Takes a dict of triggers by name, and fires with the first of them. Gives `{name: payload}` of that one."""

    needs_all = False


class AllOfTrigger(CombinedTrigger):
    """Takes a dict of triggers by name, and fires once each has. Gives `{name: payload}` of them all."""

    needs_all = True
