"""Log records as JSON lines that say where something failed, and never with what content."""

import json
import logging
import os
import sqlite3
import sys
import threading
import traceback
from datetime import UTC, datetime
from types import TracebackType

# A record has to fit one write to a pipe, or another process's could land inside it.
_FRAMES, _CAUSES, _LONGEST = 16, 3, 500
_OURS = ("root", "__main__", "assistant", "capabilities", "mcp_servers", "vault")
# Their first lines are fixed words. Other libraries quote what they were reading.
_DISCREET = ("asyncio", "uvicorn")
# Their messages name code. Those of other errors may quote a mail or a file.
_OF_CODE = (ImportError, NameError, AttributeError)


def line(level: str, source: str, message: str, **more: object) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    head = {"time": time, "level": level, "source": source, "message": message[:_LONGEST]}
    return json.dumps(head | more)


def start(source: str) -> None:
    """Send this process's records, and its uncaught errors, to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(source))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("assistant").setLevel(logging.INFO)

    def uncaught(
        kind: type[BaseException], error: BaseException | None, frames: TracebackType | None
    ) -> None:
        logging.getLogger(__name__).critical("an error was not caught", exc_info=error)

    sys.excepthook = uncaught
    threading.excepthook = lambda failed: uncaught(*failed[:3])


class _Formatter(logging.Formatter):
    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source

    def format(self, record: logging.LogRecord) -> str:
        package = record.name.partition(".")[0]
        if package in _OURS:
            message = record.getMessage()
        elif package in _DISCREET:
            message = str(record.msg).strip().partition("\n")[0].partition("(")[0]
        else:
            message = f"{record.name} complained at {record.filename}:{record.lineno}"
        more: dict[str, object] = dict(getattr(record, "ids", {}))
        if record.exc_info and (error := record.exc_info[1]):
            more |= {"error": _named(error), "traceback": _traceback(error)}
        return line(record.levelname.lower(), self._source, message, **more)


def _named(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return f"{name}: {os.strerror(error.errno)}"
    if isinstance(error, sqlite3.Error):
        return f"{name}: {getattr(error, 'sqlite_errorname', 'unknown')}"
    return f"{name}: {str(error)[:200]}" if isinstance(error, _OF_CODE) else name


def _traceback(error: BaseException) -> str:
    lines = ["Traceback (most recent call last):"]
    cause: BaseException | None = error
    for depth in range(_CAUSES):
        if cause is None:
            break
        lines += [f"caused by {_named(cause)}:"] * bool(depth)
        for frame, number in list(traceback.walk_tb(cause.__traceback__))[-(_FRAMES >> depth) :]:
            file = "/".join(frame.f_code.co_filename.split("/")[-3:])
            lines.append(f"  {file}:{number} in {frame.f_code.co_name}")
        if isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        else:
            cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return "\n".join(lines)
