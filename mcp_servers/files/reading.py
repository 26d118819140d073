"""The tool that reads a file."""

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
    raw: Annotated[bool, about("For HTML or mail: its source, as needed for an edit")] = False,
) -> FileText:
    """Read one whole file or document as text."""
    found = locate.existing(call, "read", path)
    document = items.read(found, raw=raw)
    whole = document.text
    lines = whole.count("\n") + (whole[-1:] not in ("", "\n"))
    if start_line > max(1, min(lines, end_line or lines)):
        raise EquerryError(
            "invalid_argument",
            f"{found} has {count(lines, 'line')}. Give a start_line within them, and no "
            "later than end_line.",
        )
    start = _after(whole, 0, start_line - 1)
    end = _after(whole, start, min(end_line, lines) - start_line + 1) if end_line else len(whole)
    text, note = whole[start + offset : min(end, start + offset + MAX_READ_CHARACTERS + 1)], None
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
        lines=lines,
        pages=list(document.starts) or None,
        note=" ".join(filter(None, (document.note, note))) or None,
    )


def _after(text: str, start: int, lines: int) -> int:
    for _ in range(lines):
        start = text.find("\n", start) + 1 or len(text)
    return start
