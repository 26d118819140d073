"""The process that parses files for the pool, one at a time."""

import ctypes
import json
import os
import re
import resource
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from mcp_servers.kit import decoding
from mcp_servers.kit.documents import formats, wire
from mcp_servers.kit.documents.document import DAMAGED, Draft, Unreadable
from mcp_servers.kit.documents.pool import OUT_OF_MEMORY, Limits

_PR_SET_PDEATHSIG = 1


def main() -> None:
    limits = Limits(**json.loads(sys.argv[2]))
    _follow(int(sys.argv[1]))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (limits.memory_bytes, limits.memory_bytes))
    # A core file would leave the document's text on the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with socket.socket(fileno=sys.stdin.fileno()) as line, suppress(OSError):
        while True:
            line.settimeout(limits.idle_seconds)
            kind = wire.receive(line).decode()
            line.settimeout(None)
            data = wire.receive(line)
            wire.send(line, b"begun")
            wire.send(line, _answer(kind, data, limits))


def _follow(parent: int) -> None:
    """Exit when the parent does, even in the middle of a file."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        threading.Thread(target=watch, daemon=True).start()
    if os.getppid() != parent:
        os._exit(0)


def _answer(kind: str, data: bytes, limits: Limits) -> bytes:
    try:
        document = _draft(kind, data, limits).finished(limits.characters)
        return json.dumps(asdict(document)).encode()
    except Unreadable as error:
        reason = Unreadable(str(error), error.code)
    except ImportError as error:
        reason = Unreadable(f"was not read ({error}). Install Equerry again.", "unavailable")
    except MemoryError:
        # There may be no room left even for an answer.
        os._exit(OUT_OF_MEMORY)
    except Exception as error:
        # The XML parser reports a lack of memory as a fault in the file.
        if isinstance(error, SystemError) or str(error).startswith("out of memory"):
            os._exit(OUT_OF_MEMORY)
        reason = Unreadable(DAMAGED)
    return json.dumps({"code": reason.code, "reason": str(reason)}).encode()


def _draft(kind: str, data: bytes, limits: Limits) -> Draft:
    if kind == "pdf":
        from mcp_servers.kit.documents import pdf

        return pdf.read(data, limits.characters)
    if kind == "office":
        return _office(data, limits)
    if kind == "html":
        return _html(data)
    from mcp_servers.kit import mime

    mail = mime.parse(data)
    names = ", ".join(file.name for file in mail.attachments if not file.inline)
    return Draft([[mail.as_text(), f"\n\nAttachments: {names}" if names else ""]])


def _html(data: bytes) -> Draft:
    from mcp_servers.kit import markup

    label = markup.charset(data)
    html = decoding.decode(data, label) if label else formats.plain(data)
    text = markup.html_text(html)
    # In a mail the title is noise, but a saved page is known by it.
    named = re.search("(?i)<title[^>]*>([^<]*)</title", html[:65536])
    title = markup.html_text(named[1]) if named else ""
    return Draft([[text]] if title in text else [[title], [text]])


def _office(data: bytes, limits: Limits) -> Draft:
    from mcp_servers.kit.documents import excel, opendocument, powerpoint, word
    from mcp_servers.kit.documents.archive import Archive

    archive = Archive(data, limits.unpacked_bytes)
    if "content.xml" in archive or "encrypted-package" in archive:
        return opendocument.read(archive)
    main = archive.main()
    readers = {"document": word.read, "workbook": excel.read, "presentation": powerpoint.read}
    root = archive.xml(main)
    return readers[root.tag](archive, main, root)


if __name__ == "__main__":
    try:
        main()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
