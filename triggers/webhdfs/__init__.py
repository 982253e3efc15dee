"""Paths in HDFS, through its REST API."""
