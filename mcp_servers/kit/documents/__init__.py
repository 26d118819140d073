"""The text of a file, whatever its format."""

from capabilities.errors import EquerryError
from mcp_servers.kit.documents import formats
from mcp_servers.kit.documents.document import Document, Unreadable
from mcp_servers.kit.documents.formats import is_binary_format, is_document
from mcp_servers.kit.documents.pool import Limits, Pool

__all__ = ["Document", "Limits", "Pool", "is_binary_format", "is_document", "read", "text_of"]

_POOL = Pool(Limits())


def read(name: str, data: bytes, pool: Pool = _POOL) -> Document:
    """Plain text stays as written, line for line. Any thread may call this.

    A file with no text to give raises an error that starts with `name`: `too_large` if it is over
    a limit, `unavailable` if trying again may help, and else `invalid_argument`.
    """
    try:
        kind = formats.kind(name, data)
        return pool.read(kind, data) if kind else Document(formats.plain(data))
    except Unreadable as reason:
        raise EquerryError(reason.code, f"{name} {reason}") from None


def text_of(name: str, data: bytes) -> str:
    return read(name, data).text
