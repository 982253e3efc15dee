"""Connections from Airflow's own engine, so that its URL, TLS, schema and credentials all apply."""

from typing import Any

from airflow import settings
from sqlalchemy import text


class Connections:
    """For single statements. They are kept out of the pool, whose ping, `begin` and `commit` would triple the load."""

    def __init__(self) -> None:
        self.dialect: str = settings.engine.dialect.name
        self._idle: list[Any] = []
        self._name = ""

    def go_by(self, name: str) -> None:
        """Show this name in PostgreSQL's list of sessions."""
        if name != self._name and self.dialect == "postgresql":
            self._name = name
            self._close_idle()

    def rows(self, statement: Any, **parameters: Any) -> list[Any]:
        return list(self._run(statement, parameters, lambda result: result.all()))

    def changed(self, statement: Any, **parameters: Any) -> int:
        return int(self._run(statement, parameters, lambda result: result.rowcount))

    def _run(self, statement: Any, parameters: dict[str, Any], read: Any) -> Any:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            result = read(connection.execute(statement, parameters))
        except BaseException:
            connection.invalidate()
            connection.close()
            self._close_idle()  # After a restart of the database they are all broken.
            raise
        self._idle.append(connection)
        return result

    def _connect(self) -> Any:
        connection = settings.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        if self._name:
            connection.execute(text("select set_config('application_name', :name, false)"), {"name": self._name})
        return connection

    def _close_idle(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.invalidate()
            connection.close()
