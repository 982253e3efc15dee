"""Queries on PostgreSQL, MySQL, MariaDB and SQLite."""
