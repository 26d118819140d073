"""Text that was piped in with a request. Anyone may have written it, so it is recorded as a result
that the job has read: it is traced, shown in pages and forgotten as one."""

import base64

from assistant.gate.calls import Gate
from assistant.gate.results import Result
from capabilities.errors import EquerryError
from capabilities.jobs import MAX_PIPED_BYTES, PIPED, too_much_piped
from capabilities.text import count
from mcp_servers.kit import decoding


def text_of(encoded: str) -> str:
    """From bytes in base64, however they were saved."""
    try:
        data = base64.b64decode(encoded, validate=True)
    except ValueError:
        raise EquerryError("invalid_argument", "Send `piped` in base64.") from None
    if len(data) > MAX_PIPED_BYTES:
        raise too_much_piped()
    if (saved := decoding.read_saved(data)) is None or data.startswith(b"%PDF-"):
        raise EquerryError(
            "invalid_argument",
            "What was piped in is not text. For a PDF or another document, run `equerry add folder "
            "PATH` and name it in your request.",
        )
    return saved.text


def record(gate: Gate, job: str, text: str, sources: list[str] | None = None) -> None:
    if text.strip():
        words = f"{count(len(text), 'character')} piped in"
        result = Result(status="ok", result={"text": text}, words=words, untrusted=("text",))
        gate.record(result, PIPED, job, PIPED, sources=sources)
