"""The made-up world's files that are not plain text."""

import io
import struct
import zlib


def content(name: str, text: str) -> bytes:
    return _pdf(text) if name.endswith(".pdf") else text.encode()


def _pdf(text: str) -> bytes:
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def entries(**given: str | DictionaryObject) -> DictionaryObject:
        return DictionaryObject(
            (NameObject(f"/{key}"), NameObject(value) if isinstance(value, str) else value)
            for key, value in given.items()
        )

    writer, stream, out = PdfWriter(), ContentStream(None, None), io.BytesIO()
    page = writer.add_blank_page(595, 842)
    font = entries(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    page[NameObject("/Resources")] = entries(Font=entries(F=font))
    lines = " ".join(f"<{line.encode('ascii').hex()}> Tj T*" for line in text.splitlines())
    stream.set_data(f"BT /F 12 Tf 18 TL 60 760 Td {lines} ET".encode())
    page.replace_contents(stream)
    writer.write(out)
    return out.getvalue()


def picture(shade: int) -> bytes:
    """A PNG of one grey pixel."""
    head = struct.pack(">2I5B", 1, 1, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + head, b"IDAT" + zlib.compress(bytes([0, shade])), b"IEND")
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
