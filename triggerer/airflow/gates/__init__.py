"""Cheap checks in front of Airflow's commonest triggers.

A gate only says when to look. The provider's own trigger then runs and makes the event, and it also gets a look now and
then while the gate stays shut. So a gate that is wrong can delay a task, and cannot change its result.
"""
