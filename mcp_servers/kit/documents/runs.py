"""Paragraphs, runs and tables, which Word, slides and drawings all spell alike."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mcp_servers.kit.documents.document import row

# Settings (among them tab stops), what tracked changes took away, and reading aids over a word.
_SKIPPED = {"pPr", "rPr", "sdtPr", "lstStyle", "del", "moveFrom", "rt"}
_SIGNS = {"br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-"}
_OFF = ("0", "false", "off")


def text(element: Element) -> str:
    return _Reader().text(element)


def _is_on(element: Element, path: str) -> bool:
    switch = element.find(path)
    return switch is not None and switch.get("val") not in _OFF


def _unseen(element: Element) -> bool:
    match element.tag:
        case "r":
            return _is_on(element, "rPr/vanish")
        case "tr":
            return element.find("trPr/del") is not None
        case "sdt":
            # An unfilled control shows only a prompt.
            return _is_on(element, "sdtPr/showingPlcHdr")
        case "fld":
            return element.get("type") == "slidenum"
    return element.tag in _SKIPPED


def _cells(element: Element) -> Iterator[Element]:
    """A content control may wrap a cell."""
    for child in element:
        yield from [child] if child.tag == "tc" else _cells(child)


class _Reader:
    def __init__(self) -> None:
        # For each open field, whether its instruction is still being given.
        self._fields: list[bool] = []
        self._boxes: list[str] = []

    def text(self, element: Element) -> str:
        if _unseen(element):
            return ""
        match element.tag:
            case "t":
                return "" if any(self._fields) else element.text or ""
            case "fldChar":
                return self._field(element)
            case "AlternateContent":
                return self._first_form(element)
            case "tr":
                return row([self.text(cell) for cell in _cells(element)])
            case "txbxContent":
                # A box may be anchored in the middle of a word, so it waits for the paragraph.
                self._boxes.append("".join(map(_Reader().text, element)))
                return ""
            case "p":
                return self._paragraph(element)
        return _SIGNS.get(element.tag) or "".join(map(self.text, element))

    def _paragraph(self, element: Element) -> str:
        words = "".join(map(self.text, element))
        boxes, self._boxes = "".join(self._boxes), []
        # A field that was never closed must not hide the rest of the document.
        self._fields = [False] * len(self._fields)
        joins_next = element.find("pPr/rPr/del") is not None and not boxes
        return words if joins_next else f"{words}\n{boxes}"

    def _first_form(self, element: Element) -> str:
        """The same thing is stored once for new programs, and again for old ones."""
        boxes = len(self._boxes)
        for form in element:
            if (words := self.text(form)).strip() or len(self._boxes) > boxes:
                return words
        return ""

    def _field(self, mark: Element) -> str:
        step = mark.get("fldCharType")
        if step == "begin":
            self._fields.append(True)
        elif self._fields:
            self._fields[-1:] = [False] if step == "separate" else []
        if (box := mark.find("ffData/checkBox")) is not None:
            state = "default" if box.find("checked") is None else "checked"
            return "☒" if _is_on(box, state) else "☐"
        choices = [entry.get("val", "") for entry in mark.iterfind("ffData/ddList/listEntry")]
        result = mark.find("ffData/ddList/result")
        return "".join(choices[0 if result is None else int(result.get("val", 0)) :][:1])
