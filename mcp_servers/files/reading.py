"""The tool that reads a file."""

import re
from typing import Annotated

from capabilities.errors import EquerryError
from capabilities.text import count
from mcp_servers.files import items, locate
from mcp_servers.files.results import FileText
from mcp_servers.files.server import Files
from mcp_servers.kit.tools import Call, Toolbox, about

MAX_READ_CHARACTERS = 40_000

toolbox = Toolbox()

FilePath = Annotated[str, about("A path, or a file's name", copies="path")]


@toolbox.tool("read", "Read a file", untrusted=("text",))
def files_read(
    files: Files,
    call: Call,
    path: FilePath,
    start_line: Annotated[int, about("The first line; 1 is the top", ge=1)] = 1,
    end_line: Annotated[int | None, about("The last line", ge=1)] = None,
    offset: Annotated[int, about("Skip this many characters of those lines", ge=0)] = 0,
) -> FileText:
    """Read one whole file or document as text."""
    found = locate.existing(call, "read", path)
    document = items.read(found)
    lines = re.findall(r"[^\n]*\n|[^\n]+", document.text)
    if start_line > max(1, min(len(lines), end_line or len(lines))):
        raise EquerryError(
            "invalid_argument",
            f"{found} has {count(len(lines), 'line')}. Give a start_line within them, and no "
            "later than end_line.",
        )
    text, note = "".join(lines[start_line - 1 : end_line])[offset:], None
    if len(text) > MAX_READ_CHARACTERS:
        text = text[:MAX_READ_CHARACTERS]
        if "\n" in text and not offset:
            text = text[: text.rindex("\n") + 1]
            rest = "start_line=" + str(start_line + text.count("\n"))
        else:
            rest = f"start_line={start_line} and offset={offset + len(text)}"
        note = f"The text was cut. For the rest, pass {rest}."
    last = start_line + text.removesuffix("\n").count("\n")
    return FileText(
        path=str(found),
        text=text,
        start_line=start_line,
        end_line=last,
        lines=len(lines),
        pages=list(document.starts) or None,
        note=" ".join(filter(None, (document.note, note))) or None,
    )
