"""Writes triggers' logs where Airflow's UI finds them, away from the loops: a disk or a bucket may be slow."""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from airflow.configuration import conf

from triggerer.airflow.current import version
from triggerer.airflow.records import LogBatch


class Logs:
    threads = 1

    def __init__(self) -> None:
        os.nice(10)
        self._open: dict[int, Any] = {}
        self._uploads = ThreadPoolExecutor(4)

    def write(self, batches: list[Any]) -> None:
        for batch in msgspec.convert(batches, list[LogBatch]):
            try:
                if batch.lines:
                    if batch.id not in self._open:
                        self._open[batch.id] = version.TriggerLog(batch.task, batch.job)
                    self._open[batch.id].write(batch.lines)
            except Exception as error:
                _complain(batch.id, error)
            if batch.ended and (log := self._open.pop(batch.id, None)):
                self._uploads.submit(_close, batch.id, log)

    def finish(self) -> None:
        """Upload what is left, also of triggers whose loop died."""
        while self._open:
            self._uploads.submit(_close, *self._open.popitem())
        self._uploads.shutdown()


def _close(trigger_id: int, log: Any) -> None:
    try:
        log.close()
    except Exception as error:
        _complain(trigger_id, error)


def _complain(trigger_id: int, error: Exception) -> None:
    print(version.redact(f"cannot store the log of trigger {trigger_id}: {error!r}"), file=sys.stderr)


class LogServer:
    threads = 1

    def run(self, host: str) -> None:
        """Return when Airflow's log server ends. It needs a main thread, so it gets a process."""
        port = conf.getint("logging", "trigger_log_server_port", fallback=8794)
        server = multiprocessing.get_context("fork").Process(target=version.log_server, args=(host, port))
        server.start()
        server.join()
