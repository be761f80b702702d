"""Logs as JSON lines that carry the request's id, and never users' code, data or keys."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from cloche.api.kit.replies import encode

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonLines(logging.Formatter):
    """Fields come from `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["exception"] = _without_values(record.exc_info[1])
        return encode(line).decode()


def _without_values(error: BaseException) -> list[dict[str, object]]:
    """Types and places only: an exception's message may quote a cell, a row or a query's parameters."""
    chain: list[dict[str, object]] = []
    link: BaseException | None = error
    while link and len(chain) < 8:
        frames = traceback.extract_tb(link.__traceback__)
        places = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[-30:]]
        chain.append({"type": type(link).__qualname__, "errno": getattr(link, "errno", None), "at": places})
        link = link.__cause__ or link.__context__
    return chain


def log_to_stderr() -> None:
    """Libraries speak only from warnings up, because below that they quote URLs and bodies."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("cloche").setLevel(logging.INFO)
    logging.raiseExceptions = False  # a log on a full disk must not add tracebacks of its own
