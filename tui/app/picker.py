"""A dialog to choose one thing by typing a few letters: a command, a model, a conversation."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from capabilities.errors import EquerryError
from capabilities.text import one_line
from tui.app.lines import cell, text
from tui.app.pages import Command

Finder = Callable[[str], Awaitable[Sequence[Command]]]

_WIDEST = 96


def among(commands: Sequence[Command]) -> Finder:
    """Those with all the words: first by the start of their title, then by the rest."""

    async def find(query: str) -> Sequence[Command]:
        words = query.casefold().split()

        def distance(command: Command) -> int:
            title = f" {command.title}".casefold()
            return sum((f" {word}" not in title) + (word not in title) for word in words)

        whole = ((c, f"{c.title} {c.about} {c.key}".casefold()) for c in commands)
        return sorted((c for c, said in whole if all(w in said for w in words)), key=distance)

    return find


class Picker(ModalScreen[Command | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+k", "dismiss", "Close", priority=True),
        Binding("up", "move('cursor_up')", show=False),
        Binding("down", "move('cursor_down')", show=False),
        Binding("pageup", "move('page_up')", show=False),
        Binding("pagedown", "move('page_down')", show=False),
    ]
    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    Picker .dialog { height: 22; }
    Picker OptionList, Picker OptionList:focus {
        height: 1fr; max-height: 100%; border: none; padding: 0; text-wrap: nowrap;
        text-overflow: ellipsis; scrollbar-gutter: stable;
    }
    Picker OptionList > .option-list--option-highlighted {
        background: $block-cursor-background; text-style: bold;
    }
    Picker #asking { height: 2; border-bottom: solid $border-blurred; }
    """

    def __init__(self, title: str, find: Finder, query: str = "") -> None:
        super().__init__()
        self._heading, self._find, self._query = title, find, query
        self._found: Sequence[Command] = ()
        self._options, self._keys = OptionList(), Static(classes="keys")
        self._options.can_focus = False
        # Enter may come before the list has caught up with what was typed.
        self._current = asyncio.Event()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self._heading
            with Vertical(id="asking"):
                yield Input(
                    one_line(self._query, 200), "Type to search", compact=True, max_length=200
                )
            yield self._options
            yield self._keys

    def on_mount(self) -> None:
        self._look(self._query)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._look(event.value)

    def _look(self, query: str) -> None:
        self._current.clear()
        self.run_worker(partial(self._fill, query), exclusive=True)  # type: ignore[arg-type]

    async def _fill(self, query: str) -> None:
        hint = text("Nothing matches.   esc close")
        try:
            self._found = await self._find(query)
        except EquerryError as error:
            self._found, hint = (), cell(error.message, "bad")
        self._draw()
        self._options.highlighted = 0 if self._found else None
        self._keys.update("↑↓ choose   enter open   esc close" if self._found else hint)
        self._current.set()

    def on_resize(self) -> None:
        chosen = self._options.highlighted
        self._draw()
        self._options.highlighted = chosen

    def _draw(self) -> None:
        room = min(self.app.size.width - 4, _WIDEST) - 1
        titles = [cell(each.title) for each in self._found]
        widest = min(max((title.cell_length for title in titles), default=0), room // 2)
        rows = []
        for title, command in zip(titles, self._found, strict=True):
            key = cell(command.key, "quiet")
            left = Content.assemble(_fitted(title, widest), "  ", cell(command.about, "quiet"))
            rows.append(Content.assemble(_fitted(left, room - key.cell_length - 1), " ", key))
        self._options.set_options(rows)

    async def action_move(self, how: str) -> None:
        await self._options.run_action(how)

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        await self._current.wait()
        if self._options.highlighted is not None and self.is_active:
            self.dismiss(self._found[self._options.highlighted])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(self._found[event.option_index])


def _fitted(words: Content, width: int) -> Content:
    return words.truncate(width, ellipsis=True, pad=True)
