"""A survey as JSON, and as text for a person."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from triggerer.audit.advice import duration, slot_hours
from triggerer.audit.survey import File, Survey
from triggerer.wording import counted

_MODES = ("poke", "reschedule", "deferrable", "unknown")


def _slot_hours(survey: Survey) -> float:
    return round(sum(slot_hours(sensor) for file in survey.files for sensor, _ in file.sensors), 2)


def as_data(survey: Survey) -> dict[str, Any]:
    return {
        "sensors": [
            {
                "file": str(file.path),
                "line": sensor.site.node.lineno,
                "class": sensor.site.name,
                "task_id": sensor.task_id,
                "mode": sensor.mode,
                "advice": advice.text,
                "action": advice.action,
                "warnings": advice.warnings,
                "poke_interval": sensor.interval,
                "timeout": sensor.timeout,
                "copies": sensor.copies,
            }
            for file in survey.files
            for sensor, advice in file.sensors
        ],
        "slot_hours": _slot_hours(survey),
        "errors": [
            {"file": str(file.path), "error": error} for file in survey.files if (error := file.error or file.unwritten)
        ],
        "rewrites": [
            {
                "file": str(file.path),
                "ported": file.ported,
                "fixed": file.fixed,
                "obstacles": [each._asdict() for each in file.obstacles],
                "notes": [each._asdict() for each in file.notes],
                **({} if survey.written else {"diff": file.diff.decode(errors="replace")}),
            }
            for file in survey.files
            if file.ported or file.fixed or file.obstacles
        ],
    }


def _lines(file: File, written: bool) -> Iterator[str]:
    for sensor, advice in file.sensors:
        copies = "" if sensor.copies == 1 else f" (x{'?' if sensor.copies is None else sensor.copies})"
        yield (
            f"{file.path}:{sensor.site.node.lineno}: {sensor.site.name} {sensor.task_id or '(id unknown)'}{copies}: "
            f"mode {sensor.mode}, interval {duration(sensor.interval)}, timeout {duration(sensor.timeout)}"
        )
        yield f"    {advice.text}"
        yield from (f"    warning: {warning}" for warning in advice.warnings)
    if file.error:
        yield f"{file.path}: not read: {file.error}"
    if file.unwritten or file.obstacles:
        yield f"{file.path}: left whole" + (f": {file.unwritten}" if file.unwritten else "")
    if file.ported:
        yield f"{file.path}: {'ported' if written else 'would be ported'}"
    yield from (f"    line {line}: {text}" for line, text in file.obstacles)
    yield from (f"    line {line}: note: {text}" for line, text in file.notes)
    if file.fixed:
        yield f"{file.path}: {counted(file.fixed, 'sensor')} {'set' if written else 'would be set'} to defer"


def as_text(survey: Survey) -> str:
    lines = [line for file in survey.files for line in _lines(file, survey.written)]
    sensors = [sensor for file in survey.files for sensor, _ in file.sensors]
    modes: Counter[str] = Counter()
    for sensor in sensors:
        modes[sensor.mode] += 1 if sensor.copies is None else sensor.copies
    by_mode = ", ".join(f"{modes[mode]:,} {mode}" for mode in _MODES if modes[mode])
    totals = [
        f"{counted(survey.sensor_count, 'sensor')} in {counted(len(survey.files), 'file')}"
        + (f": {by_mode}" if by_mode else "")
    ]
    if sensors:
        unsure = any(s.mode == "unknown" or (s.mode == "poke" and None in (s.timeout, s.copies)) for s in sensors)
        totals.append(
            f"{'at least ' if unsure else ''}{_slot_hours(survey):,.10g} slot-hours at risk, "
            "if each poking sensor runs once and waits until its timeout"
        )
    counts = {
        "ported" if survey.written else "would be ported": sum(file.ported for file in survey.files),
        "left whole": sum(bool(file.obstacles or file.unwritten) for file in survey.files),
        "not read": sum(bool(file.error) for file in survey.files),
    }
    totals += [f"{counted(count, 'file')} {what}" for what, count in counts.items() if count]
    return "\n".join([*lines, *([""] if lines else []), *totals])
