"""Looks at processes that may end at any moment, as a node's idle children do."""

import contextlib

import psutil


def of_living(ask, processes):
    """What `ask` gives for each process that is still there."""
    answers = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            answers.append(ask(process))
    return answers


def is_gone(process):
    return not any(of_living(lambda it: it.is_running() and it.status() != psutil.STATUS_ZOMBIE, [process]))
