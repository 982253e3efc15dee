"""Where things go in a run's graph and timeline. Pure geometry; the templates make the SVG."""

import graphlib
import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

from triggerer.client.records import ENDED_STATES, Span, TaskInfo

BOX_WIDTH, BOX_HEIGHT = 196, 54
_COLUMN, _GAP, _LANE, _MARGIN = BOX_WIDTH + 56, 16, 4, 4
_MAX_POINTS = 3000


@dataclass
class Graph:
    width: int
    height: int
    boxes: list[tuple[TaskInfo, int, int]]  # In reading order: column by column.
    edges: list[str]  # SVG paths.


def lay_out(tasks: Sequence[TaskInfo]) -> Graph | None:
    """Columns from left to right, or None if there are too many links to read.

    A link that skips columns gets a lane in each, so that it never passes behind a box.
    """
    names = {task.task_id for task in tasks}
    upstream = {task.task_id: [name for name in task.upstream if name in names] for task in tasks}
    depth: dict[str, int] = {}
    for name in graphlib.TopologicalSorter(upstream).static_order():
        depth[name] = max((depth[each] + 1 for each in upstream[name]), default=0)
    links = [(source, name) for name, sources in upstream.items() for source in sources]
    if sum(depth[target] - depth[source] for source, target in links) > _MAX_POINTS:
        return None
    routes: list[list[Hashable]] = [
        [source, *((source, column) for column in range(depth[source] + 1, depth[target])), target]
        for source, target in links
    ]
    columns: defaultdict[int, dict[Hashable, list[Hashable]]] = defaultdict(dict)
    for name in upstream:
        columns[depth[name]][name] = []
    for (source, _), route in zip(links, routes, strict=True):
        for column, (before, point) in enumerate(itertools.pairwise(route), depth[source] + 1):
            columns[column].setdefault(point, []).append(before)

    def size(point: Hashable) -> int:
        return BOX_HEIGHT if point in upstream else _LANE

    heights = {column: sum(size(point) + _GAP for point in points) - _GAP for column, points in columns.items()}
    height = max(heights.values(), default=0)
    at: dict[Hashable, tuple[int, int]] = {}  # The middle of each left side.
    for column, points in sorted(columns.items()):
        top = _MARGIN + (height - heights[column]) // 2
        for point in sorted(
            points, key=lambda point: sum(at[each][1] for each in points[point]) / (len(points[point]) or 1)
        ):
            at[point] = _MARGIN + column * _COLUMN, top + size(point) // 2
            top += size(point) + _GAP
    in_order = sorted(tasks, key=lambda task: at[task.task_id])
    return Graph(
        2 * _MARGIN + (len(columns) - 1) * _COLUMN + BOX_WIDTH,
        2 * _MARGIN + height,
        [(task, at[task.task_id][0], at[task.task_id][1] - BOX_HEIGHT // 2) for task in in_order],
        [_path([at[point] for point in route]) for route in routes],
    )


def _path(points: list[tuple[int, int]]) -> str:
    path = f"M{points[0][0] + BOX_WIDTH} {points[0][1]}"
    for (x, y), (next_x, next_y) in itertools.pairwise(points):
        middle = (x + BOX_WIDTH + next_x) // 2
        path += f"H{x + BOX_WIDTH}C{middle} {y} {middle} {next_y} {next_x} {next_y}"
    return path


@dataclass
class Bar:
    state: str
    seconds: float
    left: float  # In percent, like the width.
    width: float
    failed: bool  # Whether its try failed at its end.


@dataclass
class Timeline:
    seconds: float
    bars: dict[str, list[Bar]]


def timeline(tasks: Sequence[TaskInfo], now: datetime) -> Timeline:
    """Each task's times in each state, on one scale. Time spent pending is left blank."""
    spans = {
        task.task_id: [
            (span, then is not None and then.state in ("failed", "up_for_retry"))
            for span, then in itertools.zip_longest(task.timeline, task.timeline[1:])
            if span.state not in ("pending", *ENDED_STATES)
        ]
        for task in tasks
    }
    moments = [moment for each in spans.values() for span, _ in each for moment in (span.start, span.end or now)]
    first = min(moments, default=now)
    total = max((max(moments, default=now) - first).total_seconds(), 0.001)

    def bar(span: Span, failed: bool) -> Bar:
        seconds, left = max(((span.end or now) - span.start).total_seconds(), 0), (span.start - first).total_seconds()
        return Bar(span.state, seconds, 100 * left / total, 100 * seconds / total, failed)

    return Timeline(total, {name: list(itertools.starmap(bar, each)) for name, each in spans.items()})
