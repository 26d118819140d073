"""The changes that were answered. Choosing one offers to undo it."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from capabilities.text import one_line
from tui.app.lines import content
from tui.trace import Line, labelled


class History(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]

    def __init__(self, changes: list[dict[str, Any]]) -> None:
        super().__init__()
        self._changes = changes

    def compose(self) -> ComposeResult:
        with Vertical(id="history") as box:
            box.border_title = "History"
            yield OptionList(*(Option(content([_row(c)]), id=c["change"]) for c in self._changes))
            keys = "enter undo   esc close" if self._changes else "Nothing yet. Press esc and ask."
            yield Static(keys, id="keys")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option.id)


def _row(change: dict[str, Any]) -> Line:
    when = change["created"][5:16].replace("T", " ")
    text = f"{when}  {change['status']:<9}  {one_line(labelled(change), 200)}"
    return Line(text, "plain" if change["can_undo"] else "quiet")
