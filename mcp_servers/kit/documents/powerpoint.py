"""PowerPoint files: the slides in the order that they are shown in, each with its notes."""

from xml.etree.ElementTree import Element

from mcp_servers.kit.documents import runs
from mcp_servers.kit.documents.archive import Archive
from mcp_servers.kit.documents.document import SCAN, Draft, Unreadable, row, scan_note


def read(archive: Archive, main: str, root: Element) -> Draft:
    links = archive.links(main)
    found = [links.get(slide.get("link", "")) for slide in root.iterfind("sldIdLst/sldId")]
    texts = [_slide(archive, link.part) if link else "" for link in found]
    pictured = [
        number
        for number, (link, text) in enumerate(zip(found, texts, strict=True), 1)
        if link and not text.strip() and archive.linked(link.part, "image")
    ]
    if pictured and not "".join(texts).strip():
        raise Unreadable(SCAN)
    return Draft([[text] for text in texts], "slide", scan_note("slide", pictured))


def _slide(archive: Archive, part: str) -> str:
    text, notes = runs.text(archive.xml(part)), ""
    for link in archive.links(part).values():
        if link.kind == "diagramData":
            text += runs.text(archive.xml(link.part))
        elif link.kind == "chart":
            chart = archive.xml(link.part)
            text += runs.text(chart)
            text += "".join(row(v.text or "" for v in s.iter("v")) for s in chart.iter("ser"))
        elif link.kind == "notesSlide":
            notes = runs.text(archive.xml(link.part)).strip()
    return f"{text}\nNotes: {notes}" if notes else text
