"""Logs for long-running commands: one JSON object a line, on standard error."""

import json
import logging
import os
from datetime import UTC, datetime

from tenfold.errors import InvalidInput, near_miss

_BUILT_IN = {*logging.makeLogRecord({}).__dict__, "message", "color_message"}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: value for key, value in record.__dict__.items() if key not in _BUILT_IN},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure_logging(default: str = "info") -> None:
    """Log Tenfold at TENFOLD_LOG_LEVEL, or else at `default`, and libraries from warnings up."""
    levels = ["debug", "info", "warning", "error"]
    level = (os.environ.get("TENFOLD_LOG_LEVEL") or default).lower()
    if level not in levels:
        raise InvalidInput(f"TENFOLD_LOG_LEVEL is {level!r}. {near_miss(level, levels)}")
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(
        level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler], force=True
    )
    for package in ("tenfold", "tenfold_app", "tenfold_service", "tenfold_worker"):
        logging.getLogger(package).setLevel(level.upper())
