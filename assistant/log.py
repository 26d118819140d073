"""The daemon's log. Its children inherit standard error, so that is where secrets are taken out."""

import atexit
import logging
import os
import sys
import threading
from contextlib import suppress

from assistant.redaction import Redactor

_END = b"\0the log ends\n"
_LONGEST_LINE = 1 << 20


def start() -> None:
    """From now on, whatever any of our processes writes to standard error is cleaned first."""
    log, (reader, writer) = os.dup(2), os.pipe()
    os.dup2(writer, 2)
    copying = threading.Thread(target=_copy, args=(reader, log), daemon=True)
    copying.start()

    @atexit.register
    def finish() -> None:
        sys.stderr.flush()
        os.write(writer, _END)
        copying.join(2)

    logging.basicConfig(stream=sys.stderr, format="%(asctime)s daemon %(levelname)s %(message)s")


def _copy(reader: int, log: int) -> None:
    with open(reader, "rb", closefd=False) as lines:
        line = b""
        while not line.endswith(_END):
            line = lines.readline(_LONGEST_LINE)
            text = line.removesuffix(_END).decode(errors="surrogateescape")
            text = Redactor.newest.clean(text) if Redactor.newest else text
            # Were this thread to end on a full disk, the next writer would wait for ever.
            with suppress(OSError):
                os.write(log, text.encode(errors="surrogateescape"))
