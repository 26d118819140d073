"""A form that tries what was typed, and keeps all of it if that fails."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Button, Checkbox, Input, OptionList, Select, Static

from capabilities.errors import EquerryError
from capabilities.trace import Line
from tui.app.lines import cell, content, text
from tui.app.setup.asks import Ask
from tui.source_words import View

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

Values = dict[str, Any]

LOCAL_ONLY = Ask("local_only", "", "Local-only: never show it to a remote model", "tick")
READ_ONLY = Ask("read_only", "", "Read only: never propose a change to it", "tick")
# What a screen needs besides the rows of a form.
_OTHER_LINES = 14
_SENTENCE_WITH_COMMAND = re.compile(
    r"[,:] (?:or |and )?run `equerry (?:add|login) [^`]*`(?: again)?"
)


class Adder(Vertical):
    TITLE: ClassVar[str]
    INTRO: ClassVar[str]
    VERB: ClassVar[str] = "Test and add"
    ONWARD: ClassVar[str] = "Next"
    ASKS: Sequence[Ask] = ()
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", show=False, priority=True),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]
    DEFAULT_CSS = """
    Adder { height: auto; }
    Adder .asks { height: auto; scrollbar-background: $surface; }
    Adder .intro { margin-bottom: 1; }
    Adder .ask { height: auto; }
    Adder.airy .ask { margin-bottom: 1; }
    Adder.airy .ask.tick { margin-bottom: 0; }
    Adder .label { width: 15; padding-right: 2; text-align: right; color: $text-muted; }
    Adder .ask:focus-within .label { color: $text-primary; text-style: bold; }
    Adder .ask.bare .label { display: none; }
    Adder .ask .box { width: 1fr; }
    Adder .ask Checkbox { background: transparent; }
    Adder .ask Choices { height: auto; text-wrap: nowrap; text-overflow: ellipsis; }
    Adder .ask Dropdown SelectCurrent { background: $panel; padding: 0 1; }
    Adder .ask Dropdown:focus SelectCurrent { background: $block-cursor-background; }
    Adder .ask Dropdown SelectOverlay { background: $panel; border: none; }
    Adder .advice { margin-top: 1; color: $text-muted; }
    Adder .end { height: auto; margin-top: 1; }
    Adder .end Button { min-width: 13; margin-right: 2; padding: 0 1; text-style: bold;
        color: $text-primary; background: $panel; }
    Adder .end Button:focus, Adder .end Button:hover { color: $background; background: $primary; }
    Adder .outcome { width: 1fr; }
    """

    @dataclass
    class Done(Message):
        adder: "Adder"
        lines: Sequence[Line]

    def __init__(self) -> None:
        super().__init__()
        self.boxes = {ask.name: ask.box() for ask in self.ASKS}
        # What has been added already.
        self.known: list[View] = []
        self.idle = asyncio.Event()
        self.idle.set()
        self._rows: dict[str, Horizontal] = {}
        self._advice, self._outcome = Static(classes="advice"), Static(classes="outcome")
        self._button = Button(self.VERB, compact=True)

    async def prepare(self) -> None:
        """Look around, and fill in what can be guessed."""

    def shown(self, values: Values) -> Collection[str]:
        return self.boxes

    def needed(self, values: Values) -> Collection[str]:
        """Those that may not be empty, if they are shown."""
        return [ask.name for ask in self.ASKS if ask.needed]

    def has_work(self) -> bool:
        """If not, its button only leads on."""
        return True

    def advice(self, values: Values) -> str:
        return ""

    def defaults(self, values: Values) -> Mapping[str, str]:
        """What counts for a field that is left empty."""
        return {}

    async def submit(self, values: Values) -> Sequence[Line]:
        """`values` has the fields that are shown and not empty. Returns what to tell the owner."""
        raise NotImplementedError

    @property
    def frame(self) -> "EquerryApp":
        return cast("EquerryApp", self.app)

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="asks", can_focus=False):
            yield Static(text(self.INTRO), classes="intro")
            labelled = any(ask.label for ask in self.ASKS)
            for ask in self.ASKS:
                label, box = Static(cell(ask.label), classes="label"), self.boxes[ask.name]
                row = Horizontal(label, box.add_class("box"), classes=f"ask {ask.kind}")
                self._rows[ask.name] = row.set_class(ask.kind == "list" or not labelled, "bare")
                yield row
            yield self._advice
        yield Horizontal(self._button, self._outcome, classes="end")

    def start(self) -> None:
        """Each time that it comes into view."""
        self.adapt()
        self.take_focus()
        self.run_worker(self._look_around(), exclusive=True, group="look")

    async def _look_around(self) -> None:
        try:
            self.known = await self.frame.link.get("sources")
            if self.idle.is_set():
                await self.prepare()
        except EquerryError as error:
            self.say(Line(f"✗ {error.message}", "bad"))
        self.adapt()

    def take_focus(self) -> None:
        first = next((self.boxes[name] for name, row in self._rows.items() if row.display), None)
        self.screen.set_focus(first or self._button)

    def put(self, **values: Any) -> None:
        for name, value in values.items() if self.is_attached else ():
            box = self.boxes[name]
            box.value = value
            if isinstance(box, Input):
                box.action_end()

    @property
    def values(self) -> Values:
        """A secret keeps its spaces."""
        found = ((ask, self.boxes[ask.name].value) for ask in self.ASKS)
        return {a.name: str(v).strip() if a.kind in ("text", "path") else v for a, v in found}

    @on(Select.Changed)
    @on(Checkbox.Changed)
    @on(Input.Blurred)
    @on(OptionList.OptionHighlighted)
    def adapt(self) -> None:
        values = self.values
        shown, defaults = self.shown(values), self.defaults(values)
        for ask in self.ASKS:
            self._rows[ask.name].display = ask.name in shown
            if isinstance(box := self.boxes[ask.name], Input):
                box.placeholder = cell(defaults.get(ask.name) or ask.hint).plain
        self._button.label = self.VERB if self.has_work() else self.ONWARD
        advice = self.advice(values)
        self._advice.display = bool(advice)
        self._advice.update(text(self._in_our_words(advice)))
        self.set_class(2 * len(shown) + _OTHER_LINES <= self.app.size.height, "airy")

    def _given(self) -> Values:
        values = self.values
        shown, defaults = self.shown(values), self.defaults(values)
        return {**defaults, **{name: values[name] for name in shown if values[name]}}

    def _missing(self) -> Ask | None:
        empty = {*self.shown(self.values)} & {*self.needed(self.values)} - {*self._given()}
        return next((ask for ask in self.ASKS if ask.name in empty), None)

    @on(Input.Submitted)
    def _go_on(self, event: Message) -> None:
        """Enter leads to what is still missing, and then submits."""
        event.stop()
        self.adapt()
        if missing := self._missing():
            self.boxes[missing.name].focus()
        else:
            self.action_submit()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        """Never a submission: a click on a choice must not start a download."""
        self.adapt()
        missing = self._missing()
        (self.boxes[missing.name] if missing else self._button).focus()

    @on(Button.Pressed)
    def action_submit(self) -> None:
        self.adapt()
        if not self.has_work():
            self.post_message(self.Done(self, ()))
        elif missing := self._missing():
            self.say(Line(f"✗ “{missing.label}” is still empty.", "bad"))
            self.boxes[missing.name].focus()
        elif self.idle.is_set():
            self.idle.clear()
            self.say(Line("Trying it…", "quiet"))
            # The app's worker, so that a long download is seen to its end from any screen.
            self.frame.attempt(self._try(self.frame))

    async def _try(self, frame: "EquerryApp") -> None:
        try:
            lines = await self.submit(self._given())
        except EquerryError as error:
            words = self._in_our_words(error.message)
            self.say(Line(f"✗ {words}", "bad"))
            if not (self.is_attached and self.display):
                frame.tell(f"{self.TITLE}: {words}", "bad")
        else:
            self.say(*lines)
            self.put(**{ask.name: "" for ask in self.ASKS if ask.kind == "secret"})
            if not self.post_message(self.Done(self, lines)):
                frame.tell(" ".join(line.text for line in lines))
                frame.page.reload()
        finally:
            self.idle.set()

    def say(self, *lines: Line) -> None:
        if self.is_attached:
            self._outcome.update(content(lines))

    def _in_our_words(self, said: str) -> str:
        """Messages are written for the command, and name its flags."""
        labels = {
            f"--{ask.name.replace('_', '-')}": f"“{ask.label}”" for ask in self.ASKS if ask.label
        }
        said = _SENTENCE_WITH_COMMAND.sub("", said).replace("Run the command again", "Try again")
        return re.sub(r"--[a-z-]+[a-z]", lambda flag: labels.get(flag[0], flag[0]), said)

    def free_name(self, wanted: str) -> str:
        base = re.sub(r"[^\w.-]+", "-", wanted).strip(".-")[:60] or "new"
        taken = {view["name"] for view in self.known}
        names = (f"{base}-{n}" if n > 1 else base for n in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)

    def require_free(self, name: str) -> None:
        """The command would replace it, but nobody expects that of a form called Add."""
        if any(view["name"] == name for view in self.known):
            raise EquerryError(
                "invalid_state",
                f"{name} is there already. Choose another name, or remove it first.",
            )

    async def add(self, route: str, name: str, **body: Any) -> list[Line]:
        added = await self.frame.link.post(route, name=name, **body)
        self.known.append(added | {"settings": body.get("source", {})})
        notes = (Line(note, "heed") for note in added.get("notes", ()))
        return [Line(f"✓ Added {name} ({added['found']}).", "good"), *notes]


def mark(values: Values) -> Values:
    """Only a tick is sent, so that adding a folder again cannot take the mark off unseen."""
    return {"local_only": True} if values.get("local_only") else {}
