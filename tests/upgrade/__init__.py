"""Upgrades from the last release: what it left in the database, today's code finishes.

Each class of scenes has a `write` for its DAG files, a `leave` that the release plays, and a `finish` for today's code.
"""
