"""Waits for a file on a disk that the node can see."""

import os
from typing import Any

from triggerer import BaseSensorOperator
from triggers.file.trigger import FileTrigger


class FileSensor(BaseSensorOperator):
    """Waits until a path or glob matches a file, or a folder that holds one. Returns the sorted list of matches.

    `recursive` lets `**` span folders. A relative path starts at the connection's `path` extra, if there is one.
    """

    template_fields = ("filepath",)

    def __init__(
        self,
        *,
        filepath: str | os.PathLike[str],
        fs_conn_id: str | None = None,
        recursive: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filepath = os.fspath(filepath) if isinstance(filepath, os.PathLike) else filepath
        self.fs_conn_id, self.recursive = fs_conn_id, recursive

    def build_trigger(self, context: Any) -> FileTrigger:
        return FileTrigger(self.filepath, self.recursive, self.fs_conn_id)
