"""Reads the files under some paths, rewrites them if asked, and gathers what was found."""

import difflib
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from triggerer.audit import edits
from triggerer.audit.advice import Advice, advise
from triggerer.audit.findings import Finder, Sensor
from triggerer.audit.fix import fixes
from triggerer.audit.port import plan_ports
from triggerer.audit.port.plan import Remark
from triggerer.audit.project import Project, read_file
from triggerer.audit.script import Script
from triggerer.audit.tasks import Tasks
from triggerer.errors import UsageError
from triggerer.roles.folder import list_folder
from triggerer.roles.ignore_file import ignore_rule


@dataclass
class File:
    path: Path
    before: bytes = b""
    after: bytes = b""
    error: str | None = None  # Why it could not be read.
    unwritten: str | None = None  # Why its rewrite could not be made or saved.
    ported: bool = False
    fixed: int = 0
    obstacles: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    sensors: list[tuple[Sensor, Advice]] = field(default_factory=list)

    @property
    def diff(self) -> bytes:
        name = os.fsencode(self.path)
        before, after = (io.BytesIO(side).readlines() for side in (self.before, self.after))
        lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
        return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)

    def rewrite(self, script: Script, changes: edits.Edits) -> bool:
        try:
            self.after = edits.apply(script, changes)
        except UsageError as error:
            self.unwritten = str(error)
        return not self.unwritten

    def save(self) -> None:
        try:
            _overwrite(self.path, self.before, self.after)
        except OSError as error:
            self.unwritten = f"it cannot be written: {error.strerror}"
            self.after, self.ported, self.fixed = self.before, False, 0


def _overwrite(path: Path, before: bytes, after: bytes) -> None:
    """In place, so that its owner, mode and links stay. It grows first, so that a full disk leaves it as it was."""
    try:
        with path.open("ab") as file:
            file.write(after[len(before) :])
    except OSError:
        os.truncate(path, len(before))
        raise
    with path.open("r+b") as file:
        file.write(after)
        file.truncate()


@dataclass
class Survey:
    files: list[File]
    written: bool
    sensor_count: int  # With those that loops make.

    @property
    def unwritten(self) -> bool:
        return any(file.unwritten for file in self.files)

    @property
    def needs_work(self) -> bool:
        actions = {advice.action for file in self.files for _, advice in file.sensors}
        return bool(actions & {"defer", "events"}) or any(file.error or file.obstacles for file in self.files)


def _python_files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            ignored = ignore_rule(path)
            names = [name for name in sorted(list_folder(path)) if name.lower().endswith(".py")]
            yield from (path / name for name in names if not ignored(name))
        else:
            yield path


def survey(
    paths: Sequence[Path],
    *,
    fix: bool = False,
    port: bool = False,
    write: bool = True,
    default_deferrable: bool = False,
) -> Survey:
    """The sensors are those of the files as they are on disk when this returns."""
    by_target: dict[Path, Path] = {}
    for path in _python_files(paths):
        by_target.setdefault(path.resolve(), path)
    files = {path: File(path) for path in by_target.values()}
    if not files:
        raise UsageError(f"there is no .py file under {', '.join(map(str, paths))}")
    for file in files.values():
        try:
            file.before = file.after = read_file(file.path)
        except UsageError as error:
            file.error = str(error)
    roots = [(path if path.is_dir() else path.parent).absolute() for path in paths]

    def read() -> Tasks:
        return Tasks(Project({path: file.after for path, file in files.items() if not file.error}, roots))

    tasks = original = read()
    if port:
        for script, plan in plan_ports(tasks).items():
            file = files[script.path]
            file.obstacles, file.notes = sorted(plan.obstacles), sorted(plan.notes)
            file.ported = not plan.obstacles and file.rewrite(script, plan.edits)
        tasks = read()
    if fix:
        finder = Finder(tasks, default_deferrable)
        for script in tasks.project.scripts:
            file, changes = files[script.path], fixes(finder.sensors(script))
            if not (file.obstacles or file.unwritten) and file.rewrite(script, changes):
                file.fixed = len(changes.entries)
    changed = [file for file in files.values() if write and file.after != file.before]
    for file in changed:
        file.save()
    return _advised(files, read() if changed else original, write, default_deferrable)


def _advised(files: dict[Path, File], tasks: Tasks, written: bool, default_deferrable: bool) -> Survey:
    finder = Finder(tasks, default_deferrable)
    found = {script.path: finder.sensors(script) for script in tasks.project.scripts}
    count = sum(1 if sensor.copies is None else sensor.copies for sensors in found.values() for sensor in sensors)
    for path, file in files.items():
        file.error = file.error or tasks.project.errors.get(path)
        file.sensors = [(sensor, advise(sensor, count)) for sensor in found.get(path, ())]
    return Survey(list(files.values()), written, count)
