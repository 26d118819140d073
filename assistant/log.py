"""The daemon's log. Its children inherit standard error, so that is where secrets are taken out."""

import atexit
import json
import logging
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from assistant.redaction import Redactor
from mcp_servers.kit import logs

if TYPE_CHECKING:
    from assistant.journal.events import Event

T = TypeVar("T")

MAX_BYTES = 2_000_000
OLDER_FILES = 3

_END = b"\0the log ends\n"
_OPENING = '{"time": '
_LONGEST_LINE = 1 << 20
_GATHER_SECONDS, _FLOOD_BYTES = 0.02, 16_000
_TOLD = {"job_status": "job", "change_status": "change"}


class Log:
    def __init__(self) -> None:
        self._stderr, (reader, self._writer) = os.dup(2), os.pipe()
        self._file: Path | None = None
        self._echo = True
        os.dup2(self._writer, 2)
        self._copying = threading.Thread(target=self._copy, args=[reader], daemon=True)
        self._copying.start()

    def keep_in(self, file: Path, *, echo: bool) -> None:
        """For the daemon that holds the lock, as only one may rotate the files."""
        self._file, self._echo = file, echo

    def say(self, text: str) -> None:
        """Words for whoever started the daemon. They are no part of the log."""
        with suppress(OSError):
            os.write(self._stderr, f"{_clean(text)}\n".encode(errors="backslashreplace"))

    def finish(self) -> None:
        """Write out what is on its way."""
        if self._copying.is_alive():
            sys.stderr.flush()
            os.write(self._writer, _END)
            self._copying.join(2)

    def _copy(self, reader: int) -> None:
        begun = b""
        while True:
            come, end, _ = (begun + os.read(reader, _LONGEST_LINE)).partition(_END)
            *lines, begun = come.split(b"\n")
            if end or len(begun) >= _LONGEST_LINE:
                lines, begun = [*lines, begun], b""
            self._write([record for line in lines for record in _records(line)])
            if end:
                return
            # Waking for each line of a busy daemon would keep taking the interpreter from it.
            if len(come) < _FLOOD_BYTES:
                time.sleep(_GATHER_SECONDS)

    def _write(self, records: list[str]) -> None:
        lines = [f"{record}\n".encode() for record in records]
        # Were this thread to end on a full disk, the next writer would wait for ever.
        for line in lines:
            with suppress(OSError):
                if self._file:
                    _append(self._file, line)
        with suppress(OSError):
            if self._echo:
                os.write(self._stderr, b"".join(lines))


def start() -> Log:
    """From now on, whatever any of our processes writes to standard error is cleaned first."""
    log = Log()
    atexit.register(log.finish)
    logs.start("daemon")
    return log


def note(event: "Event") -> None:
    """Hears the journal, so that the log tells what went on around a fault. Ids are no content."""
    if noun := _TOLD.get(event.type):
        ids = {name: id for name, id in (("job", event.job), ("change", event.change)) if id}
        logging.getLogger(__name__).info("%s %s", noun, event.body["status"], extra={"ids": ids})
    elif event.type in ("paused", "resumed", "restored"):
        logging.getLogger(__name__).info(event.type)


def _clean(value: T) -> T:
    return Redactor.newest.clean(value) if Redactor.newest else value


def _records(line: bytes) -> list[str]:
    """Two, if a child has left a line unfinished."""
    stray, *rest = line.decode(errors="replace").partition(_OPENING)
    return [_record(text) for text in (stray.rstrip(), "".join(rest)) if text]


def _record(text: str) -> str:
    with suppress(ValueError, RecursionError):
        if text.startswith(_OPENING):
            return json.dumps(_clean(json.loads(text)))
    return logs.line("warning", "stderr", _clean(text))


def _append(file: Path, record: bytes) -> None:
    """Opened each time, so that the owner may delete it."""
    with suppress(OSError):
        if file.stat().st_size + len(record) > MAX_BYTES:
            names = [str(file), *(f"{file}.{number + 1}" for number in range(OLDER_FILES))]
            for number in reversed(range(OLDER_FILES)):
                with suppress(FileNotFoundError):
                    os.replace(names[number], names[number + 1])
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
        log.write(record)
