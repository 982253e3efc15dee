"""Works out how many processes the blocking checks of a node's waits keep busy, if each is to keep its pace."""

from dataclasses import dataclass

Key = tuple[int, str]  # A task, and the path of its function.

_GRACE_SECONDS = 60  # After its next check was due, until a wait is taken to have ended.


@dataclass(slots=True)
class _Use:
    label: str
    pace: float
    asked_at: float
    seconds: float = 0  # That its last call took.


class Demand:
    def __init__(self) -> None:
        self._uses: dict[Key, _Use] = {}

    def asked(self, key: Key, label: str, pace: float, now: float) -> None:
        self._uses[key] = _Use(label, pace, now, self.seconds(key))

    def took(self, key: Key, seconds: float) -> None:
        if use := self._uses.get(key):
            use.seconds = seconds

    def seconds(self, key: Key) -> float:
        return use.seconds if (use := self._uses.get(key)) else 0

    def processes(self, now: float) -> float:
        """A wait needs one for the share of its time that it spends in checks. A new one counts as its like do."""
        total, of_kind, unknown = 0.0, dict[str, float](), []
        for key, use in list(self._uses.items()):
            if use.asked_at + use.seconds + 2 * use.pace + _GRACE_SECONDS < now:
                del self._uses[key]
            elif use.seconds:
                of_kind[use.label] = use.seconds
                total += use.seconds / (use.seconds + use.pace)
            else:
                unknown.append(use)
        return total + sum(seconds / (seconds + use.pace) for use in unknown if (seconds := of_kind.get(use.label)))
