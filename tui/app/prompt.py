"""Where the owner types: several lines, with history, and a menu that completes `/` and `@`."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import OptionList, TextArea

from capabilities.errors import EquerryError
from capabilities.text import inert
from tui.app.lines import cell

# TextArea has keys for these that the app has had for other things all along.
_LEFT_TO_THE_APP = ("undo", "redo", "cursor_page_up", "cursor_page_down")
_NEW_LINE = ("ctrl+j", "shift+enter", "alt+enter")


class Completion(NamedTuple):
    label: str
    about: str
    # It replaces the line from this column up to the cursor.
    start: int
    words: str
    # Enter sends it at once.
    whole: bool = False


Completer = Callable[[str, bool], Awaitable[Sequence[Completion]]]


class Menu(OptionList, can_focus=False):
    DEFAULT_CSS = """
    Menu { display: none; height: auto; max-height: 8; border: none; margin: 0 1; padding: 0 1;
        text-wrap: nowrap; text-overflow: ellipsis; }
    Menu > .option-list--option-highlighted { background: $block-cursor-background;
        text-style: bold; }
    """

    offered: Sequence[Completion] = ()

    def offer(self, completions: Sequence[Completion]) -> None:
        if completions or self.offered:
            self.offered, self.display = completions, bool(completions)
            self.set_options(
                cell(each.label).extend_right(max(12 - len(each.label), 2))
                + cell(each.about, "quiet")
                for each in completions
            )
            self.highlighted = 0 if completions else None


class Prompt(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+underscore", "take_back", show=False),
    ]
    DEFAULT_CSS = """
    Prompt, Prompt:focus { height: auto; max-height: 10; padding: 0 1; background: transparent;
        border: round $border-blurred; border-subtitle-color: $text-muted; }
    Prompt:focus { border: round $border; }
    Prompt .text-area--placeholder, Prompt .text-area--suggestion { color: $text-muted; }
    """

    class Sent(Message):
        def __init__(self, words: str) -> None:
            super().__init__()
            self.words = words

    def __init__(self, complete: Completer, recall: Callable[[], Awaitable[list[str]]]) -> None:
        """`complete` gets the line up to the cursor, and whether that is the first. `recall` gives
        earlier requests, the latest first."""
        self.suggestions: Sequence[str] = ()
        super().__init__(highlight_cursor_line=False)
        # A blinking cursor would wake an idle app twice a second.
        self.cursor_blink = False
        self.menu, self._complete, self._recall = Menu(), complete, recall
        # While going through the history: the draft and then the requests, and the place in them.
        self._past: list[str] = []
        self._place = 0
        self._sent: list[str] = []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _LEFT_TO_THE_APP

    def put(self, words: str) -> None:
        self.replace(inert(words), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def forget(self) -> None:
        self._past, self._sent = [], []
        self.history.clear()

    def update_suggestion(self) -> None:
        typed = self.text.casefold()
        fitting = (each for each in self.suggestions if typed and each.casefold().startswith(typed))
        self.suggestion = next(fitting, "")[len(typed) :]

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        pasted = inert(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        self.move_cursor(self.replace(pasted, *self.selection).end_location)

    async def _on_key(self, event: events.Key) -> None:
        if await self._takes(event.key):
            event.stop()
            event.prevent_default()

    async def _takes(self, key: str) -> bool:
        menu = self.menu
        if key in ("enter", "tab") and self.text.startswith("/") and "\n" not in self.text:
            # The menu may be a letter behind a fast typist.
            await self._offer()
        if menu.offered and key in ("up", "down"):
            await menu.run_action(f"cursor_{key}")
        elif menu.offered and key in ("enter", "tab"):
            self.accept(menu.highlighted or 0, sending=key == "enter")
        elif menu.offered and key == "escape":
            menu.offer(())
        elif key in _NEW_LINE:
            # As a binding it would be overtaken by the letters that follow at once.
            self.move_cursor(self.replace("\n", *self.selection).end_location)
        elif key == "enter":
            self._send()
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            await self._browse(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            await self._browse(-1)
        else:
            return False
        return True

    def accept(self, place: int, *, sending: bool = True) -> None:
        chosen, (row, column) = self.menu.offered[place], self.cursor_location
        self.menu.offer(())
        self.move_cursor(
            self.replace(chosen.words, (row, chosen.start), (row, column)).end_location
        )
        if chosen.whole and sending:
            self._send()

    def _send(self) -> None:
        if words := self.text.strip():
            self._sent.insert(0, words)
            self._past = []
            self.clear()
            self.post_message(self.Sent(words))

    async def _browse(self, by: int) -> None:
        if not self._past:
            earlier: list[str] = []
            with suppress(EquerryError):
                earlier = await self._recall() if by > 0 else []
            if by < 0:
                return
            self._past, self._place = [self.text, *dict.fromkeys(self._sent + earlier)], 0
        if 0 <= self._place + by < len(self._past):
            # An edit is kept, as in a shell.
            self._past[self._place] = self.text
            self._place += by
            with self.prevent(TextArea.Changed):
                self.put(self._past[self._place])

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        if self.menu.offered or self.text.startswith("/") or "@" in self.text:
            self.run_worker(self._offer, group="completing", exclusive=True)  # type: ignore[arg-type]

    async def _offer(self) -> None:
        (row, column), typed = self.cursor_location, self.text
        found: Sequence[Completion] = ()
        with suppress(EquerryError):
            found = await self._complete(self.document[row][:column], row == 0)
        if self.text == typed and found != self.menu.offered:
            self.menu.offer(found)

    def on_text_area_selection_changed(self, event: TextArea.SelectionChanged) -> None:
        event.stop()
        if self.menu.offered and self.cursor_location[1] <= self.menu.offered[0].start:
            self.menu.offer(())

    def action_take_back(self) -> None:
        self.undo()
