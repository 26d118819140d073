"""A list under a line to search it by. The arrows and Enter reach the list while one types."""

import re
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from tui.app.pages.listing import ListingPage

_LONGEST_QUERY = 200


class FindingPage(ListingPage):
    HINT: ClassVar[str] = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "find", "Search", id="find", tooltip="Go to the search line"),
        Binding("escape", "leave", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.line = Input(placeholder=self.HINT, max_length=_LONGEST_QUERY)

    def compose(self) -> ComposeResult:
        yield self.line
        yield from super().compose()

    @property
    def wanted(self) -> str:
        return self.line.value.strip()

    def lit(self, found: Content) -> Content:
        """With the words that were typed standing out."""
        words = "|".join(map(re.escape, re.findall(r"\w\w+", self.wanted)))
        pattern = re.compile(rf"\b(?:{words})", re.IGNORECASE)
        return found.highlight_regex(pattern, style="underline $text-accent") if words else found

    def on_input_changed(self) -> None:
        self.start_over()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_open()

    def action_find(self) -> None:
        self.line.focus()

    def action_leave(self) -> None:
        if self.line.has_focus:
            self.list.focus()
        else:
            self.line.clear()

    def action_move(self, step: int) -> None:
        self.list.action_move(step)
