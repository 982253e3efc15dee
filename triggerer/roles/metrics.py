"""What a node counts as it works."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

MAX_LABELS = 100

registry = CollectorRegistry()
ProcessCollector(registry=registry)

running_triggers = Gauge("triggerer_running_triggers", "Waits and watchers on this node.", registry=registry)
capacity_left = Gauge("triggerer_capacity_left", "Waits that this node has room for.", registry=registry)
running_tasks = Gauge("triggerer_running_tasks", "Tasks that hold one of this node's slots.", registry=registry)
database_up = Gauge("triggerer_database_up", "1 while this node reaches the database.", registry=registry)
loop_lag = Gauge(
    "triggerer_loop_lag_seconds",
    "How late the shared loop's timers were, at worst, in the last second.",
    registry=registry,
)
check_delay = Gauge(
    "triggerer_check_delay_seconds", "How late blocking checks began, at worst, in the last seconds.", registry=registry
)
check_processes = Gauge("triggerer_check_processes", "Processes for blocking checks.", registry=registry)
events = Counter(
    "triggerer_events", "Ends of waits and events of watchers, by outcome.", ["outcome"], registry=registry
)
steps = Counter("triggerer_task_steps", "Steps of tasks run on this node, by outcome.", ["outcome"], registry=registry)
callbacks = Counter(
    "triggerer_callbacks", "Attempts at callbacks and on_kill on this node, by outcome.", ["outcome"], registry=registry
)
blocked = Counter(
    "triggerer_blocked_seconds", "Time for which triggers blocked a loop.", ["trigger"], registry=registry
)
last_block = Gauge(
    "triggerer_last_block_timestamp_seconds",
    "When each kind of trigger last blocked a loop, with the task and the line.",
    ["trigger", "task", "line"],
    registry=registry,
)
loop_restarts = Counter("triggerer_loop_restarts", "Loops replaced because they hung or died.", registry=registry)
checks = Counter("triggerer_checks", "Checks made, by kind of trigger.", ["trigger"], registry=registry)
requests = Counter("triggerer_requests", "Requests sent to outside systems, by system.", ["system"], registry=registry)
wake_latency = Histogram(
    "triggerer_wake_latency_seconds",
    "From the storing of an event until its task is handed to a process.",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10, 60),
    registry=registry,
)
_LOCK_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10)
lock_wait = Histogram(
    "triggerer_lock_wait_seconds",
    "For how long this node's writes waited for the lock that orders all changes of state.",
    buckets=_LOCK_BUCKETS,
    registry=registry,
)
lock_hold = Histogram(
    "triggerer_lock_hold_seconds",
    "For how long they then held it, with the round trip.",
    buckets=_LOCK_BUCKETS,
    registry=registry,
)

_labels: set[str] = set()


def bounded(label: str) -> str:
    """Labels come from users' class names, so past a number of them the rest share one."""
    if len(_labels) < MAX_LABELS:
        _labels.add(label)
    return label if label in _labels else "other"
