"""Shows one file, mail or event, as the owner may read it."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from capabilities.errors import EquerryError
from capabilities.text import count, one_line
from tui.app.lines import cell, folded, text
from tui.app.link import Link

KINDS = ("file", "mail", "event")
_LABEL = 10

Fields = dict[str, Any]


class Viewer(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Close"),
        Binding("m", "more", "More"),
    ]
    AUTO_FOCUS = "#source"
    DEFAULT_CSS = """
    Viewer .dialog { height: 100%; }
    Viewer #about { height: auto; max-height: 50%; border-bottom: solid $border-blurred; }
    Viewer #source { height: 1fr; }
    """

    def __init__(self, link: Link, kind: str, id: str) -> None:
        super().__init__()
        self._link, self._kind, self._source = link, kind, id
        self._shown, self._cut = 0, False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self._kind.capitalize()
            yield VerticalScroll(Static(text("Reading…", "quiet")), id="about")
            yield VerticalScroll(id="source")
            yield Static("↑↓ scroll   esc close", classes="keys")

    def on_mount(self) -> None:
        self.run_worker(self._read())

    def action_more(self) -> None:
        if self._cut:
            self.run_worker(self._read())

    async def _read(self) -> None:
        about, self._cut = self.query_one("#about Static", Static), False
        try:
            found = await self._link.get(
                "read", kind=self._kind, id=self._source, offset=self._shown
            )
        except EquerryError as error:
            about.update(text(error.message, "bad"))
            return
        body = found.get("text") or found.get("body") or found.get("description") or ""
        if not self._shown:
            about.update(_heading(self._kind, found))
        self._shown += len(body)
        self._cut = "For the rest" in (found.get("note") or "")
        await self.query_one("#source").mount(Static(text(folded(body))))
        more = "m read more   " * self._cut
        self.query_one(".keys", Static).update(f"↑↓ scroll   {more}esc close")


def _heading(kind: str, found: Fields) -> Content:
    if kind == "file":
        title = found["path"].rpartition("/")[2]
        fields = {"Path": found["path"], "Length": count(found["lines"], "line")}
    elif kind == "mail":
        title = found["subject"]
        fields = {"From": found["sender"], "To": found["to"], "Cc": found.get("cc")}
        fields |= {"Date": _when(found["date"])}
        fields |= {"Attached": [each["name"] for each in found.get("attachments", ())]}
    else:
        title = found["title"]
        fields = {"When": _span(found["start"], found["end"]), "Where": found.get("location")}
        fields |= {"Repeats": found.get("repeats"), "Organiser": found.get("organizer")}
        fields |= {"Guests": found.get("attendees"), "Calendar": found["calendar"]}
        fields |= {"Address": found.get("url")}
    rows = [
        text(label.ljust(_LABEL), "quiet")
        + cell(", ".join(value) if isinstance(value, list) else value)
        for label, value in fields.items()
        if value
    ]
    return Content("\n").join([cell(one_line(title) or "(no title)", "strong", 200), *rows])


def _when(time: str) -> str:
    return time[:16].replace("T", " ")


def _span(start: str, end: str) -> str:
    if "T" not in start:
        return f"{start}, all day" if end <= start else f"{start} to {end}, all day"
    return f"{_when(start)} to {end[11:16] if end[:10] == start[:10] else _when(end)}"
