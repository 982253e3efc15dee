"""What a Celery fleet runs: `celery -A triggerer.celery worker`, or this module in the `include` of its own app."""

import functools
import sys
from typing import Any

from triggerer import remote
from triggerer.errors import UsageError
from triggerer.loading.modules import load_driver
from triggerer.roles.worker.celery import TASK_NAME, make_app

# Acknowledged at the start, whatever the app's defaults: the node, not the broker, decides on a second try.
run_step = load_driver("celery", "celery").shared_task(
    remote.run_step, name=TASK_NAME, ignore_result=True, acks_late=False
)


@functools.cache
def __getattr__(name: str) -> Any:
    """`app` is made on use, since a team with an app of its own needs no broker URL of ours."""
    if name != "app":
        raise AttributeError(name)
    try:
        return make_app(remote.read_environment()[0])
    except UsageError as error:
        sys.exit(f"error: {error}")
