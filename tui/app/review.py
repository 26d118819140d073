"""Asks the owner about one change, a set of them, an undo, a standing approval, or a client."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from capabilities.text import one_line
from tui import preview
from tui.app.lines import content
from tui.trace import Line

# An answer counts only after this long without any other key, so that typing cannot approve.
QUIET_SECONDS = 0.7
_SMALL_ROWS = 15
_NARROW = 74

Change = dict[str, Any]
# For each key, the kind of answer and the words for it.
Keys = Mapping[str, tuple[str, str]]


class Answer(NamedTuple):
    kind: str
    reason: str | None = None
    changes: tuple[str, ...] = ()


class Review(ModalScreen[Answer | None]):
    """A small change takes the place of the prompt; a diff or a long one gets the whole screen."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "later", "Later")]
    AUTO_FOCUS = "#preview"

    def __init__(
        self,
        question: str,
        change: Change,
        lines: Sequence[Line],
        stakes: Sequence[Line],
        keys: Keys,
        aside: str | None = None,
    ) -> None:
        rows = sum(1 + len(line.text) // _NARROW for line in (*lines, *stakes))
        whole = change.get("format") == "diff" or rows > _SMALL_ROWS
        super().__init__(classes="whole" if whole else "small")
        self.change = change
        self._question, self._aside = question, aside
        self._lines, self._stakes, self._keys = lines, stakes, keys
        self._last_key = time.monotonic()
        self._said_yes = False

    @classmethod
    def of(cls, change: Change, *, others: int = 0, together: bool = False) -> Self:
        keys = {"y": ("yes", "yes"), "n": ("no", "no"), "r": ("reason", "no and why")}
        keys |= {option[0]: (option, option) for option in preview.options(change)}
        keys |= {"t": ("together", "together")} if together else {}
        aside = f"{others} more waiting" if others else None
        lines, stakes = preview.body(change), preview.stakes(change)
        return cls("Approve this?", change, lines, stakes, keys, aside)

    @classmethod
    def of_undo(cls, inverse: Change) -> Self:
        keys = {"y": ("yes", "undo it"), "n": ("no", "leave it")}
        # Its warnings say what stays, which is no risk of going ahead.
        change: Change = inverse | {"warnings": []}
        return cls("Undo this?", change, preview.body(inverse), preview.stakes(inverse), keys)

    @classmethod
    def of_set(cls, changes: Sequence[Change]) -> Self:
        lines = [line for c in changes for line in (*preview.drawn(c, c["summary"]), Line(""))]
        stakes = dict.fromkeys(line for change in changes for line in preview.stakes(change))
        weighty = [line for line in stakes if line.tone != "quiet"]
        keys = {"y": ("yes", "yes to all"), "n": ("no", "one by one")}
        return cls("Approve these?", {"summary": f"{len(changes)} changes"}, lines, weighty, keys)

    @classmethod
    def of_rule(cls, rule: dict[str, Any]) -> Self:
        keys = {"y": ("yes", "allow that, and approve this one"), "n": ("no", "back")}
        how = Line("`equerry standing` lists and revokes these.", "quiet")
        lines = [Line(one_line(rule["words"]))]
        return cls("Always allow this?", {"summary": "A standing approval"}, lines, [how], keys)

    @classmethod
    def of_client(cls, client: str, sources: Sequence[str]) -> Self:
        # Not `y`: this may come up between changes, and habit should not answer it.
        keys = {"g": ("read", "let it read"), "w": ("write", "and propose"), "n": ("no", "no")}
        change = {"summary": f"A program that calls itself {client} has connected"}
        stakes = [
            Line("What it reads may leave this machine. Each change would still ask you.", "heed"),
            Line("`equerry grant --help` shows how to give less, or for a while.", "quiet"),
        ]
        lines = [Line(one_line(source)) for source in sources]
        return cls("Let it use these?", change, lines, stakes, keys)

    def compose(self) -> ComposeResult:
        with Vertical(id="review", classes="warned" * bool(self.change.get("warnings"))) as box:
            box.border_title, box.border_subtitle = self._question, self._aside
            yield Static(content([Line(one_line(self.change["summary"], 200), "strong")]))
            with VerticalScroll(id="preview"):
                yield Static(content(self._lines))
            with VerticalScroll(id="stakes"):
                yield Static(content(self._stakes))
            yield Input(
                placeholder="Why not? Enter sends, esc goes back", id="reason", disabled=True
            )
            yield Static(self._help(), id="keys", markup=False)

    def _help(self) -> str:
        if self._said_yes:
            return f"This has a warning. {preview.SECOND_KEY} go ahead   any other key back"
        keys = (f"{key} {words}" for key, (_, words) in self._keys.items())
        return "  ".join([*keys, "esc later" if {"r", "g"} & {*self._keys} else "↑↓ scroll"])

    def on_screen_resume(self) -> None:
        self._last_key = time.monotonic()

    def on_key(self, event: events.Key) -> None:
        reason = self.query_one(Input)
        if not event.is_printable or not reason.disabled:
            return
        quiet = time.monotonic() - self._last_key >= QUIET_SECONDS
        self._last_key = time.monotonic()
        kind = self._keys[event.key][0] if quiet and event.key in self._keys else None
        if self._said_yes:
            self._said_yes = False
            if event.character == preview.SECOND_KEY:
                self.dismiss(Answer("yes"))
        elif kind == "yes" and self.change.get("warnings"):
            self._said_yes = True
        elif kind == "reason":
            reason.disabled = False
            reason.focus()
        elif kind:
            self.dismiss(Answer(kind))
        self.query_one("#keys", Static).update(self._help())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(Answer("no", event.value.strip() or None))

    def action_later(self) -> None:
        reason = self.query_one(Input)
        if reason.disabled:
            self.dismiss(None)
        else:
            reason.disabled = True
            self.query_one("#preview").focus()
