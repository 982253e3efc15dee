"""Waits for a Python function. The class lives beside `@task.sensor`, which makes it."""

from triggerer.sdk import PythonSensor

__all__ = ["PythonSensor"]
