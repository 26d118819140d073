"""Word documents, as they read with every tracked change accepted."""

from xml.etree.ElementTree import Element

from mcp_servers.kit import decoding
from mcp_servers.kit.documents import runs
from mcp_servers.kit.documents.archive import Archive
from mcp_servers.kit.documents.document import SCAN, Draft, Unreadable

_BESIDE = ("diagramData", "footnotes", "endnotes", "header", "footer", "comments")


def read(archive: Archive, main: str, root: Element) -> Draft:
    links = archive.links(main)
    for chunk in list(root.iter("altChunk")):
        if link := links.get(chunk.get("link", "")):
            chunk.tag, chunk.text = "t", _imported(archive, link.part) + "\n"
    body = runs.text(root)
    # The first, odd and even pages often have the same header.
    beside = dict.fromkeys(runs.text(archive.xml(p)) for p in archive.linked(main, *_BESIDE))
    note = None
    if not body.strip() and any(link.kind == "image" for link in links.values()):
        if not "".join(beside).strip():
            raise Unreadable(SCAN)
        note = "Its pages hold only pictures; they may be scans."
    return Draft([[body], *([text] for text in beside if text.strip())], note=note)


def _imported(archive: Archive, part: str) -> str:
    """Programs that export to Word may enclose a web page, and leave it to Word to convert."""
    from mcp_servers.kit import markup, mime

    data = archive.open(part).read()
    suffix = part.lower().rpartition(".")[2]
    if suffix in ("mht", "mhtml"):
        return mime.parse(data).body
    saved = decoding.read_saved(data)
    if saved is None or suffix == "rtf":
        return "[An enclosed document is not shown.]"
    return saved.text if suffix == "txt" else markup.html_text(saved.text)
