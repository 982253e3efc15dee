"""Imports users' code from the DAG folder."""
