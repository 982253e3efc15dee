"""Reads DAG files: their outlines for the scheduler, and their tasks for a step."""
