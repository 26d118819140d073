"""Asks for the approval passphrase."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static


class Passphrase(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, *, again: bool) -> None:
        super().__init__()
        self._again = again

    def compose(self) -> ComposeResult:
        with Vertical(id="passphrase") as box:
            box.border_title = "That was wrong. Try again" if self._again else "Approval passphrase"
            yield Input(password=True)
            yield Static("enter go on, until the app is closed   esc back", id="keys")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value)
