"""One question of a form, and the widget that takes its answer."""

import os
from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.suggester import Suggester
from textual.widgets import Checkbox, Input, OptionList, Select
from textual.widgets.option_list import Option

from tui.app.form import Tick
from tui.app.lines import cell, text
from tui.app.link import in_thread


class Ask(NamedTuple):
    """`name` is also the command's flag for it, so that an error can name its label instead."""

    name: str
    label: str
    hint: str = ""
    kind: Literal["text", "secret", "path", "tick", "menu", "list"] = "text"
    # Each value with its words.
    choices: Mapping[str, str] = {}
    needed: bool = False

    def box(self) -> "Box":
        if self.kind == "tick":
            return Tick(cell(self.hint), compact=True)
        if self.kind == "list":
            return Choices(self.choices)
        if self.kind == "menu":
            return Dropdown(_options(self.choices), allow_blank=False, compact=True)
        return Input(
            placeholder=self.hint,
            password=self.kind == "secret",
            suggester=_Paths(use_cache=False, case_sensitive=True) if self.kind == "path" else None,
            compact=True,
            select_on_focus=False,
        )


def _options(choices: Mapping[str, str]) -> list[tuple[Content, str]]:
    return [(cell(words), value) for value, words in choices.items()]


class Dropdown(Select[str], inherit_bindings=False):
    """The arrows pass over it, as over any other row."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "show_overlay", show=False)]

    def offer(self, choices: Mapping[str, str]) -> None:
        self.set_options(_options(choices))


class Choices(OptionList):
    """All in view, and the highlighted one is chosen."""

    def __init__(self, choices: Mapping[str, str]) -> None:
        super().__init__(*(Option("", id=value) for value in choices), compact=True)
        self._words = dict(choices)
        self.highlighted = 0

    @property
    def value(self) -> str:
        return list(self._words)[self.highlighted or 0]

    @value.setter
    def value(self, value: str) -> None:
        self.highlighted = list(self._words).index(value)

    def reword(self, value: str, words: str) -> None:
        self._words[value] = words
        self._mark()

    def on_mount(self) -> None:
        self._mark()

    def on_option_list_option_highlighted(self) -> None:
        self._mark()

    def _mark(self) -> None:
        for value, words in self._words.items():
            title, _, about = words.partition("\t")
            mark = text("(•) ", "good") if value == self.value else text("( ) ", "quiet")
            self.replace_option_prompt(value, mark + text(title.ljust(11)) + cell(about, "quiet"))


class _Paths(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        def look() -> str | None:
            folder, begun = os.path.split(os.path.expanduser(value))
            try:
                names = sorted(n for n in os.listdir(folder or ".") if n.startswith(begun))
            except (OSError, ValueError):
                return None
            rest = next((name[len(begun) :] for name in names if name.isprintable()), None)
            return value + rest if begun and rest else None

        return await in_thread(look)


Box = Input | Checkbox | Dropdown | Choices
