"""A node's own log: JSON for machines, text on a terminal, always on standard error and masked."""

import logging
import sys
from collections.abc import MutableMapping
from typing import Any

from triggerer.connections.masking import mask
from triggerer.settings import Settings
from triggerer.wording import printable


def _masked(_logger: object, _method: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    return {name: printable(mask(value)) if isinstance(value, str) else value for name, value in event.items()}


class _ToStructlog(logging.Handler):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def emit(self, record: logging.LogRecord) -> None:
        import structlog

        if not structlog.is_configured():
            _configure_structlog(self._settings, text=False)
        fields = getattr(record, "fields", {}) if record.name.startswith("triggerer.") else {}
        level = min(record.levelno // 10 * 10, 50)
        structlog.get_logger().log(level, record.getMessage(), exc_info=record.exc_info, **fields)


def forward_logs(settings: Settings) -> None:
    """Enough for a command whose code uses only `logging`. structlog is then imported with the first line, if any."""
    logging.basicConfig(level=logging.WARNING, handlers=[_ToStructlog(settings)], force=True)
    logging.getLogger("triggerer.store").setLevel(logging.INFO)


def configure_logs(settings: Settings, text: bool = False) -> None:
    if "rich" not in sys.modules:  # structlog would import 4 MiB of it, for tracebacks that we give it as text.
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import structlog  # noqa: F401
        finally:
            del sys.modules["rich"]
    _configure_structlog(settings, text)
    forward_logs(settings)


def _configure_structlog(settings: Settings, text: bool) -> None:
    import structlog

    terminal = sys.stderr.isatty()
    text = settings.log_format == "text" or (settings.log_format == "auto" and (terminal or text))
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if text else "iso", utc=not text),
            structlog.processors.format_exc_info,
            _masked,
            structlog.dev.ConsoleRenderer(colors=terminal, sort_keys=False)
            if text
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        # Looked up on each use: a live display replaces standard error while it is shown.
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
