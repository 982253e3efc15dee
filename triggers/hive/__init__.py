"""Partitions in a Hive metastore."""
