"""A dialog of fields. It stays open until what was typed is accepted, so nothing is lost."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Checkbox, Input, Select, Static, TextArea

from capabilities.errors import EquerryError
from capabilities.text import inert
from tui.app.keys import Keys
from tui.app.lines import cell, text

_LABEL = 16
Values = dict[str, Any]


class Field(NamedTuple):
    """A box to tick if `value` is true or false, a menu if there are `choices`, or else text."""

    name: str
    label: str
    value: str | bool = ""
    hint: str = ""
    lines: bool = False
    # Each value with its words.
    choices: Mapping[str, str] | None = None


class Form(ModalScreen[Any]):
    """Ends with what `submit` returned, or with None if the owner left."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save", priority=True),
        Binding("escape", "leave", "Back"),
    ]
    AUTO_FOCUS = ".field"
    # Not DEFAULT_CSS, which would lose to the rules that all pages share.
    CSS = """
    Form .dialog { padding-top: 1; }
    Form #fields { height: auto; scrollbar-background: $surface; }
    Form #fields Horizontal { height: auto; margin-bottom: 1; }
    Form .label { padding-right: 2; text-align: right; color: $text-muted; }
    Form Horizontal:focus-within .label { color: $text-primary; text-style: bold; }
    Form .field { width: 1fr; }
    Form #fields Input, Form #fields TextArea { height: auto; padding: 0 1; border: none;
        background: $panel; }
    Form #fields Input:focus, Form #fields TextArea:focus { background: $block-cursor-background; }
    Form #fields Checkbox { background: transparent; }
    Form #fields SelectCurrent { background: $panel; padding: 0 1; }
    Form #fields Select:focus SelectCurrent { background: $block-cursor-background; }
    Form #fields SelectOverlay { background: $panel; }
    Form #hint { display: none; height: 3; }
    Form #hint.used { display: block; }
    Form #fault { display: none; max-height: 4; }
    """

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        submit: Callable[[Values], Awaitable[object]],
        verb: str = "save",
        *,
        explains: bool = False,
    ) -> None:
        """If it `explains`, the hint of the field in focus stands below, and not in the field."""
        super().__init__()
        self._title, self._submit, self._verb = title, submit, verb
        self._fields = fields
        self._hints = {field.name: field.hint for field in fields if explains}
        self._boxes = {f.name: _box(f._replace(hint="") if explains else f) for f in fields}
        self._first, self._busy = Values(), False

    def compose(self) -> ComposeResult:
        width = min(_LABEL, max(len(field.label) for field in self._fields))
        width += 2 * bool(width)
        with Vertical(classes="dialog") as box:
            box.border_title = cell(self._title, width=70)
            with VerticalScroll(id="fields", can_focus=False):
                for field in self._fields:
                    label = Static(cell(field.label), classes="label")
                    label.styles.width = width
                    yield Horizontal(label, self._boxes[field.name].add_class("field"))
            yield Static(id="hint").set_class(any(self._hints.values()), "used")
            yield Static(id="fault")
            yield Keys({"ctrl+s": self._verb, "tab": "next", "esc": "back"})

    def on_mount(self) -> None:
        self._first = self._values()

    def on_resize(self) -> None:
        # The border, the keys, a hint and a fault keep their room.
        kept = 7 + 3 * any(self._hints.values())
        self.query_one("#fields").styles.max_height = max(3, self.size.height - kept)

    def on_descendant_focus(self) -> None:
        hints = (self._hints.get(name, "") for name, box in self._boxes.items() if box.has_focus)
        self.query_one("#hint", Static).update(text(next(hints, ""), "quiet"))

    def _values(self) -> Values:
        return {
            name: box.text if isinstance(box, TextArea) else box.value
            for name, box in self._boxes.items()
        }

    @property
    def touched(self) -> Values:
        return {name: now for name, now in self._values().items() if now != self._first[name]}

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_save()

    def action_save(self) -> None:
        if not self._busy:
            self._busy = True
            self.run_worker(self._save())

    def action_leave(self) -> None:
        self.dismiss(None)

    async def _save(self) -> None:
        fault = self.query_one("#fault", Static)
        fault.display = True
        fault.update(text("Working…", "quiet"))
        try:
            result = await self._submit(self._values())
        except EquerryError as error:
            fault.update(text(f"✗ {error.message}", "bad"))
        else:
            if self.is_active:
                self.dismiss(result)
        finally:
            self._busy = False


class Tick(Checkbox):
    """Textual's own tells on from off by colour alone."""

    def watch_value(self) -> None:
        self.BUTTON_INNER = "x" if self.value else " "
        super().watch_value()

    def on_mount(self) -> None:
        self.BUTTON_INNER = "x" if self.value else " "


def _box(field: Field) -> Input | TextArea | Checkbox | Select[str]:
    if isinstance(field.value, bool):
        return Tick(cell(field.hint), field.value, compact=True)
    if field.choices:
        options = [(cell(words), value) for value, words in field.choices.items()]
        first = field.value or options[0][1]
        return Select(options, value=first, allow_blank=False, compact=True)
    hint = cell(field.hint).plain
    if field.lines or "\n" in field.value:
        shown = inert(field.value.replace("\r\n", "\n"))
        return TextArea(shown, compact=True, placeholder=cell(hint), highlight_cursor_line=False)
    return Input(inert(field.value), placeholder=hint, compact=True, select_on_focus=False)
