"""The screen on which the owner answers. What is at stake and the keys never scroll away."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Input

from capabilities import preview
from capabilities.text import count
from tui.app.keys import Keys
from tui.app.lines import cell, text
from tui.app.sheet import NOTHING, Checklist, Row, Sheet

# So that typing cannot answer, a key counts only after this long without another...
QUIET_SECONDS = 0.7
# ...and only if none follows for this long, as one would if it began a word.
ALONE_SECONDS = 0.25
# The border and the padding.
_FRAME_COLUMNS, _FRAME_ROWS = 4, 2
_YESES = ("yes", "always", "read", "write")

Change = dict[str, Any]
# For each key, the kind of answer and the words for it.
Choices = Mapping[str, tuple[str, str]]


class Answer(NamedTuple):
    kind: str
    reason: str | None = None
    changes: tuple[str, ...] = ()
    # The numbers of the ticked items, unless that is all of them.
    items: tuple[int, ...] = ()


class Review(ModalScreen[Answer | None]):
    """It takes the place of the prompt, and as much more of the screen as it needs."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "later", "Later")]
    AUTO_FOCUS = "#preview"
    DEFAULT_CSS = """
    Review { background: $background 55%; }
    Review #review {
        dock: bottom; padding: 0 1; background: $surface; border: round $border;
        border-title-style: bold; border-subtitle-color: $text-muted;
    }
    Review #review.warned { border: heavy $warning; }
    Review Sheet { background: $surface; scrollbar-background: $surface; }
    Review #middle { height: 1fr; border-top: solid $border-blurred;
        border-bottom: solid $border-blurred; border-subtitle-color: $text-accent;
        border-title-color: $text-muted; }
    Review #reason { height: 1; border: none; padding: 0; background: $panel; }
    Review #reason:disabled { display: none; }
    """

    def __init__(
        self,
        question: str,
        summary: str,
        body: Sequence[Row],
        stakes: Sequence[Row],
        choices: Choices,
        *,
        reversal: Sequence[Row] = (),
        about: Sequence[Change] = (),
        aside: str = "",
    ) -> None:
        """`about` are the waiting changes that it is about."""
        super().__init__()
        self.about = about
        self._question, self._aside, self._choices = question, aside, choices
        self._warned = len(about) == 1 and bool(about[0]["warnings"])
        self._summary = Sheet([Row(cell(summary, "strong"), right=NOTHING)])
        self._body = Checklist(body, id="preview")
        self._stakes, self._reversal = Sheet(stakes, id="stakes"), Sheet(reversal)
        self._summary.can_focus = self._reversal.can_focus = False
        self._middle = Vertical(self._body, id="middle")
        self._reason = Input(placeholder="Why not?", id="reason", disabled=True)
        self._keys = Keys()
        self._last_key = time.monotonic()
        self._pending: Timer | None = None
        self._waking: Timer | None = None
        # The answer that waits for the second key.
        self._heeding: str | None = None
        self._hint, self._seen_stakes = "", False

    def compose(self) -> ComposeResult:
        with Vertical(id="review", classes="warned" * self._warned) as box:
            box.border_title = cell(f"▲ {self._question}" if self._warned else self._question)
            box.border_subtitle = cell(self._aside) or None
            yield from (self._summary, self._middle, self._stakes, self._reversal)
            yield from (self._reason, self._keys)

    def on_mount(self) -> None:
        for sheet in (self._body, self._stakes):
            self.watch(sheet, "scroll_y", self._label, init=False)

    def on_screen_resume(self) -> None:
        self._hush()

    def on_resize(self) -> None:
        self._redraw()

    def on_checklist_ticked(self) -> None:
        self._redraw()

    def add(self, rows: Sequence[Row]) -> None:
        self._body.show([*self._body.rows, *rows])
        self._redraw()

    def wanted_rows(self, width: int) -> int:
        return self._body.height_at(width)

    def _redraw(self) -> None:
        width, height = self.size.width - _FRAME_COLUMNS, self.size.height
        self._show_keys()
        self._stakes.can_focus = self._stakes.height_at(width) > (most := max(1, height * 2 // 5))
        pinned = {self._summary: 1, self._reversal: self._reversal.height_at(width)}
        pinned[self._stakes] = min(self._stakes.height_at(width), most)
        for sheet, rows in pinned.items():
            sheet.styles.height, sheet.display = rows, bool(rows)
        below = len(self._keys.lines_at(width)) + (not self._reason.disabled)
        wanted = 2 * _FRAME_ROWS + sum(pinned.values()) + below + self.wanted_rows(width)
        alone = self.app.has_class("-review-only")
        self.query_one("#review").styles.height = taken = height if alone else min(wanted, height)
        # A toast may cover the top border, and nothing that the owner is asked about.
        for rack in self.query("ToastRack"):
            rack.styles.max_height = max(1, height - taken)
        self.call_after_refresh(self._label)

    def _label(self) -> None:
        body = self._body
        self._seen_stakes |= bool(self._stakes.size.height) and not self._stakes.below
        more = f"↓ {count(body.below, 'more line')}"
        self._middle.border_subtitle = more if body.below else None
        ticks = f"{len(body.ticked):,} of {len(body.boxes):,} ticked · space ticks · - all or none"
        self._middle.border_title = ticks if body.boxes else None
        self._show_keys()

    def _show_keys(self) -> None:
        if self._heeding:
            keys = {preview.SECOND_KEY: "go ahead", "esc": "back"}
            self._keys.show(keys, text("This has a warning.", "heed"))
        elif not self._reason.disabled:
            self._keys.show({"enter": "say no, with this reason", "esc": "back"})
        else:
            keys = {key: self._words(*choice) for key, choice in self._choices.items()}
            keys["esc"] = "later" if self.about or "g" in keys else "back"
            self._keys.show(keys, text(self._hint, "heed"), live=self._waking is None)

    def _words(self, kind: str, words: str) -> str:
        ticked = len(self._body.ticked)
        if kind == "yes" and self._is_hiding_stakes():
            return f"show {count(self._stakes.below, 'more line')} first"
        return f"{words} to {ticked:,}" if kind == "yes" and self._body.boxes else words

    def _is_hiding_stakes(self) -> bool:
        return bool(self._stakes.rows and self._stakes.below) and not self._seen_stakes

    def _hush(self) -> None:
        """The keys are dim for as long as they would be ignored."""
        self._last_key = time.monotonic()
        if self._waking:
            self._waking.stop()
        self._waking = self.set_timer(max(QUIET_SECONDS, 0.01), self._wake)
        self._redraw()

    def _wake(self) -> None:
        self._waking = None
        self._show_keys()

    def on_paste(self) -> None:
        self._hush()

    def on_key(self, event: events.Key) -> None:
        key = event.character if event.character and event.is_printable else event.key
        ticking = self._body.boxes and key in (" ", "-") and not (self._pending or self._heeding)
        if ticking or not self._reason.disabled or not (event.is_printable or key in self._choices):
            return
        event.stop()
        quiet = time.monotonic() - self._last_key >= QUIET_SECONDS
        kind = self._choices[key][0] if key in self._choices else None
        heeded, self._heeding, self._hint = self._heeding, None, ""
        if heeded and preview.SECOND_KEY in (key, event.key):
            self._conclude(heeded)
        elif self._pending:
            self._pending.stop()
            self._pending, self._hint = None, "Press one key by itself."
        elif kind and quiet and not heeded and self._choose(kind):
            self._redraw()
            return
        self._hush()

    def _choose(self, kind: str) -> bool:
        """True if it only turned a page, so that the next key need not wait."""
        if kind in _YESES and self._is_hiding_stakes():
            self._stakes.action_leaf(1)
            return bool(self._stakes.below)
        if kind in ("yes", "no", "reason") and self._needs_ticks(kind) and not self._body.ticked:
            self._hint = "Nothing is ticked."
        elif kind in ("always", "together") and self._body.ticked != self._body.boxes:
            self._hint = "That would cover the items that are not ticked."
        elif kind == "yes" and self._warned:
            self._heeding = kind
        elif kind == "reason":
            self._reason.disabled = False
            self._reason.focus()
        else:
            self._pending = self.set_timer(ALONE_SECONDS, lambda: self._conclude(kind))
        return False

    def _needs_ticks(self, kind: str) -> bool:
        return kind == "yes" and bool(self._body.boxes)

    def answer(self, kind: str, reason: str | None = None) -> Answer:
        body = self._body
        some = map(int, body.ticked) if body.ticked != body.boxes else ()
        return Answer(kind, reason, tuple(each["change"] for each in self.about), tuple(some))

    def _conclude(self, kind: str, reason: str | None = None) -> None:
        self._pending = None
        if self.is_active:
            self.dismiss(self.answer(kind, reason))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._conclude("no", event.value.strip() or None)

    def action_later(self) -> None:
        if self._heeding or not self._reason.disabled:
            self._heeding, self._reason.disabled = None, True
            self._body.focus()
            self._redraw()
        else:
            self.dismiss(None)
