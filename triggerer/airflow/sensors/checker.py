"""A check process: it loads DAG files, and makes one check at a time. Run as a program, it is their parent."""

import contextlib
import copy
import faulthandler
import io
import os
import socket
import sys
import threading
import time
import traceback
from collections import OrderedDict
from pathlib import Path
from typing import Any

import msgspec

from triggerer.airflow.current import version as logs
from triggerer.airflow.sensors.check import PokeRaised, check
from triggerer.airflow.sensors.current import version
from triggerer.airflow.sensors.records import (
    HEADER_BYTES,
    PROGRESS_KEY,
    Check,
    Checked,
    Line,
    Progress,
    Stale,
    decode,
    frame,
    read_progress,
)
from triggerer.airflow.sensors.rules import class_of, uses_its_value
from triggerer.airflow.sensors.state import State, Unstorable, stored
from triggerer.errors import shorten
from triggerer.runtime.hosts.forking import serve_forks

_KEPT_SENSORS = 5000
_EDIT_SECONDS = 2.0


class _Link:
    """The socket to the trigger. Once that is closed, nobody wants this check any more."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._reader, self._lock = connection, connection.makefile("rb"), threading.RLock()

    def send(self, message: msgspec.Struct) -> None:
        with self._lock:
            try:
                self._connection.sendall(frame(message))
            except OSError:
                os._exit(0)

    def receive(self) -> Any:
        with contextlib.suppress(OSError):
            if size := int.from_bytes(self._reader.read(HEADER_BYTES)):
                return decode(self._reader.read(size))
        os._exit(0)

    def ask(self, message: msgspec.Struct) -> Any:
        with self._lock:
            self.send(message)
            return self.receive()

    def log(self, text: str) -> None:
        if text.strip():
            self.send(Line(version.redact(text.rstrip()).encode(errors="replace").decode()))


class _Code:
    """The files that this process has taken from the folders of DAGs."""

    def __init__(self) -> None:
        self._stamps: dict[str, int | None] = {}
        self._folders: set[str] = set()
        self._modules = self._looked_at = 0.0

    def note(self, file: str, folder: Path) -> None:
        self._folders.add(f"{folder}{os.sep}")
        self._stamps.setdefault(file, _stamp(file))
        self.note_imports()

    def note_imports(self) -> None:
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            for module in list(sys.modules.values()):
                path = getattr(module, "__dict__", {}).get("__file__")
                if isinstance(path, str) and path.startswith(tuple(self._folders)) and path not in self._stamps:
                    self._stamps[path] = _stamp(path)

    def is_edited(self) -> bool:
        if time.monotonic() < self._looked_at + _EDIT_SECONDS:
            return False
        self._looked_at = time.monotonic()
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())


def _stamp(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(path).st_mtime_ns
    return None


class _Sensor:
    """A private copy of a task, rendered as a worker renders it."""

    def __init__(self, where: str, code: _Code) -> None:
        self.ti, task, folder = version.load(where)
        code.note(task.dag.fileloc, folder)
        shared = {id(each): each for each in (task.dag, task.task_group, *task.dag.task_dict.values())}
        del shared[id(task)]
        self.ti.task = copy.deepcopy(task, shared).prepare_for_execution()
        self.context = self.ti.get_template_context()
        with version.set_current_context(self.context):
            version.render(self.ti, self.context)
        self.task = self.ti.task
        self.state = State(self.task, class_of(self.task), self.context)
        self.variables = version.context_to_airflow_vars(self.context, in_env_var_format=True)


class _Checker:
    def __init__(self, link: _Link) -> None:
        self._link, self._code = link, _Code()
        self._sensors: OrderedDict[str, _Sensor] = OrderedDict()

    def serve(self) -> None:
        while True:
            request, printed = self._link.receive(), io.StringIO()
            if self._code.is_edited():
                return self._link.send(Stale())
            try:
                with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                    answer = self._answer(request)
            except Unstorable as error:
                version.forget_files()  # Their globals may have changed.
                answer = Checked(error=str(error))
            except BaseException as raised:
                cause = raised.__cause__ if isinstance(raised, PokeRaised) and raised.__cause__ else raised
                self._link.log("".join(traceback.format_exception(cause)))
                text = version.redact(f"{type(cause).__name__}: {cause}").encode(errors="replace").decode()
                answer = Checked(error=f"in the triggerer it raised {shorten(text, 300)}")
            faulthandler.cancel_dump_traceback_later()
            self._code.note_imports()
            self._link.log(printed.getvalue())
            self._link.send(answer)

    def _answer(self, request: Check) -> Checked:
        sensor = self._sensors.pop(request.wait, None) or _Sensor(request.where, self._code)
        progress = request.progress or read_progress(version.own_xcom(sensor.ti, PROGRESS_KEY))
        if progress is None:
            return Checked(error=f"the triggerer cannot find its XCom {PROGRESS_KEY}")
        if progress.passed:
            return Checked(progress)
        pokes = sensor.task.mode == "poke"
        if pokes and (differing := sensor.state.digests(progress.started).items() ^ progress.arguments.items()):
            names = ", ".join(sorted({name for name, _ in differing}))
            return Checked(error=f"its arguments in the triggerer differ from those that it started with: {names}")
        sensor.state.restore(progress.state)
        shared = sensor.state.shared()
        os.environ.update(sensor.variables)
        faulthandler.dump_traceback_later(request.seconds, exit=True, file=2)
        idle_before = time.monotonic() - time.process_time()
        try:
            with version.set_current_context(sensor.context):
                due, value = check(sensor.task, sensor.context, progress.started, on_a_worker=False)
        except (version.exceptions.AirflowSensorTimeout, version.exceptions.AirflowSkipException):
            return Checked(progress)  # Its time is up, which a worker confirms.
        faulthandler.cancel_dump_traceback_later()
        blocked = time.monotonic() - time.process_time() - idle_before
        if due is None:
            return Checked(self._passed(sensor, progress, value, request.finish))
        sensor.state.require_unchanged(shared)
        if pokes:  # In reschedule mode every check has a new sensor.
            if (state := sensor.state.changes(strict=True)) != progress.state:
                progress.state = state
                sensor.ti.xcom_push(PROGRESS_KEY, progress.text())
            self._sensors[request.wait] = sensor
            if len(self._sensors) > _KEPT_SENSORS:
                self._sensors.popitem(last=False)
        return Checked(progress, due, blocked=blocked)

    def _passed(self, sensor: _Sensor, progress: Progress, value: Any, finish: bool) -> Progress:
        """It is stored at once, so that whoever takes the wait next does not repeat the check."""
        if not finish:
            progress.state = sensor.state.changes(strict=False)
        if uses_its_value(sensor.task):
            try:
                progress.value = stored(value)
            except Unstorable as error:
                raise Unstorable(f"it returned {error}, which cannot be passed to a worker") from None
        elif value is not None and sensor.task.do_xcom_push:
            sensor.ti.xcom_push("return_value", value)
        progress.passed = True
        sensor.ti.xcom_push(PROGRESS_KEY, progress.text())
        return progress


def main(control: socket.socket) -> None:
    if forked := serve_forks(control, lambda pid, code: None, {}):
        link = _Link(socket.socket(fileno=forked[1][0]))
        version.become_checker(link.ask)
        logs.log_to(lambda line: link.log(logs.message_of(line)))
        _Checker(link).serve()


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
