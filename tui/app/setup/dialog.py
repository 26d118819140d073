"""A form by itself, over a page."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList

from tui.app.keys import Keys
from tui.app.lines import text
from tui.app.setup.accounts import CalendarAdder, MailAdder
from tui.app.setup.adder import Adder
from tui.app.setup.folder import FolderAdder
from tui.app.setup.model import ModelAdder
from tui.app.setup.server import ServerAdder

KINDS: dict[type[Adder], str] = {
    FolderAdder: "Documents to search, read and tidy",
    MailAdder: "Gmail, iCloud, Fastmail, Outlook, or any IMAP server",
    CalendarAdder: "CalDAV, or a published link",
    ModelAdder: "Ollama, the built-in one, or a cloud key",
    ServerAdder: "More tools, from someone else, behind the same approvals",
}


class Kind(ModalScreen[type[Adder] | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]
    DEFAULT_CSS = """
    Kind .dialog OptionList { height: auto; margin: 1 0; }
    """

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Add"
            rows = (text(k.TITLE.ljust(12)) + text(about, "quiet") for k, about in KINDS.items())
            yield OptionList(*rows, compact=True)
            yield Keys({"enter": "choose", "esc": "back"})

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(KINDS)[event.option_index])


class Adding(ModalScreen[bool]):
    """Ends with whether the form went through."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(False)", show=False)]
    DEFAULT_CSS = """
    Adding Adder { margin: 1 0; }
    Adding Adder .asks { max-height: 62vh; }
    """

    def __init__(self, adder: Adder) -> None:
        super().__init__()
        self.adder = adder

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self.adder.TITLE
            yield self.adder
            yield Keys({"enter": "go on", "tab": "next field", "esc": "back"})

    def on_mount(self) -> None:
        self.adder.start()

    def on_resize(self) -> None:
        self.adder.adapt()

    def on_adder_done(self, event: Adder.Done) -> None:
        for line in event.lines:
            self.adder.frame.tell(*line)
        if self.is_active:
            self.dismiss(True)
