"""The screens on which the owner edits a change, or picks some of its items."""

import json
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import SelectionList, Static, TextArea

from capabilities.errors import EquerryError
from capabilities.text import inert, one_line
from tui.app.lines import content
from tui.app.link import Link
from tui.trace import Line


class Edit(ModalScreen[None]):
    """One box for each argument. It stays open until an edit is accepted, so none is lost."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Preview", priority=True),
        Binding("escape", "dismiss", "Back", priority=True),
    ]
    AUTO_FOCUS = "TextArea"

    def __init__(self, change: dict[str, Any], link: Link) -> None:
        super().__init__()
        self._change, self._link = change, link
        self._boxes = {
            name: (TextArea(_shown(value), compact=True), value)
            for name, value in change["arguments"].items()
            if value is not None
        }

    def compose(self) -> ComposeResult:
        with Vertical(id="revise") as box:
            box.border_title = "Edit"
            with VerticalScroll(can_focus=False):
                for name, (area, value) in self._boxes.items():
                    hint = " (one to a line)" * isinstance(value, list)
                    yield Static(content([Line(one_line(name + hint), "strong")]))
                    yield area
            yield Static(id="fault")
            yield Static("ctrl+s preview   tab next   esc back", id="keys")

    async def action_save(self) -> None:
        edits = {
            name: _read(area.text, value)
            for name, (area, value) in self._boxes.items()
            if area.text != TextArea(_shown(value)).text
        }
        try:
            if edits:
                await self._link.post("changes", self._change["change"], "edit", arguments=edits)
        except EquerryError as error:
            self.query_one("#fault", Static).update(content([Line(inert(error.message), "bad")]))
        else:
            self.dismiss(None)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(one_line(str(each)) for each in value)
    return inert(value.replace("\r\n", "\n")) if isinstance(value, str) else json.dumps(value)


def _read(text: str, before: Any) -> Any:
    """The tool reads "true" or "5" as what it needs."""
    if isinstance(before, list):
        return [line.strip() for line in text.split("\n") if line.strip()]
    return text if isinstance(before, str) else text.strip() or None


class Pick(ModalScreen[list[int] | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "done", "Preview", priority=True),
        Binding("a", "all", "All or none"),
        Binding("escape", "dismiss", "Back"),
    ]

    def __init__(self, change: dict[str, Any]) -> None:
        super().__init__()
        rows = enumerate(change["items"], 1)
        self._list = SelectionList[int](*((content([Line(one_line(t))]), n, True) for n, t in rows))

    def compose(self) -> ComposeResult:
        with Vertical(id="revise") as box:
            box.border_title = "Which of these?"
            yield self._list
            yield Static("space on or off   a all or none   enter preview   esc back", id="keys")

    def on_mount(self) -> None:
        self._list.highlighted = 0
        self._list.focus()
        self.on_selection_list_selected_changed()

    def on_selection_list_selected_changed(self) -> None:
        chosen = f"{len(self._list.selected):,} of {self._list.option_count:,} chosen"
        self.query_one("#revise").border_subtitle = chosen

    def action_all(self) -> None:
        (self._list.deselect_all if self._list.selected else self._list.select_all)()

    def action_done(self) -> None:
        if self._list.selected:
            self.dismiss(self._list.selected)
