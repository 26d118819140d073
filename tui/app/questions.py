"""What the owner is asked: about one change, a set, an undo, a standing approval, or a client."""

from collections.abc import Sequence
from typing import Any

from capabilities import preview
from capabilities.text import count
from tui.app import previews
from tui.app.lines import cell, text
from tui.app.previews import items, stakes
from tui.app.review import Answer, Change, Review
from tui.app.sheet import NOTHING, Checklist, Row, Sheet

_ANSWERS = {"y": ("yes", "yes"), "n": ("no", "no"), "r": ("reason", "no and why")}
# From this width on, a set's list and its preview stand side by side.
_WIDE = 116


def change(change: Change, *, others: int = 0, together: bool = False) -> Review:
    choices = _ANSWERS | {option[0]: (option, option) for option in preview.options(change)}
    choices |= {"t": ("together", "together")} if together else {}
    bulk = change["format"] == "list" and change["items"]
    return Review(
        "Approve this?",
        change["summary"],
        items.checklist(change) if bulk else previews.rows(change),
        stakes.of(change),
        choices,
        reversal=[stakes.reversal([change])],
        about=[change],
        aside=f"{others:,} more waiting" * bool(others),
    )


def undo(*inverses: Change) -> Review:
    """An entry with `stays` is a change that cannot be taken back."""
    going = [each for each in inverses if "stays" not in each]
    body: list[Row] = []
    for inverse in going:
        heading = [Row()] * bool(body) + [Row(cell(inverse["summary"], "strong"))]
        body += heading * bool(going[1:]) + previews.rows(inverse)
    staying = (each["summary"] for each in inverses if "stays" in each)
    return Review(
        "Undo these?" if going[1:] else "Undo this?",
        count(len(going), "change") if going[1:] else going[0]["summary"],
        body,
        [*stakes.of(*going), *(stakes.marked("▲", f"Stays: {each}", "heed") for each in staying)],
        {"y": ("yes", "undo it"), "n": ("no", "leave it")},
        reversal=[stakes.reversal(going)],
    )


def confirm(
    question: str, summary: str, lines: Sequence[str], yes: str, *notes: str, no: str = "no"
) -> Review:
    body = [Row(cell(line)) for line in lines]
    remarks = [stakes.marked("•", note, "quiet") for note in notes]
    return Review(question, summary, body, remarks, {"y": ("yes", yes), "n": ("no", no)})


def rule(rule: dict[str, Any]) -> Review:
    how = "The Grants page lists and revokes these, as does `equerry standing`."
    yes = "allow that, and approve this one"
    return confirm("Always allow this?", "A standing approval", [rule["words"]], yes, how)


def settle(change: Change) -> Review:
    choices = {"l": ("look", "look again"), "y": ("yes", "it happened"), "n": ("no", "it did not")}
    return Review("Did it happen?", change["summary"], [Row(cell(change["outcome"]))], (), choices)


def client(name: str, sources: Sequence[str]) -> Review:
    # Not `y`: this may come up between changes, and habit should not answer it.
    choices = {"g": ("read", "let it read"), "w": ("write", "and propose"), "n": ("no", "no")}
    leaves = "What it reads may leave this machine. Each change would still ask you."
    less = "The Grants page can give less, or for a while."
    return Review(
        "Let it use these?",
        f"A program that calls itself {name} has connected",
        [Row(cell(source)) for source in sources],
        [stakes.marked("▲", leaves, "heed"), stakes.marked("•", less, "quiet")],
        choices,
    )


class Together(Review):
    """A job's changes as a checklist, beside the preview of the one under the cursor."""

    DEFAULT_CSS = """
    Together #beside { background: $surface; border-top: solid $border-blurred;
        border-subtitle-color: $text-accent; }
    Together #middle.wide { layout: horizontal; }
    Together #middle.wide #beside { width: 3fr; border-top: none; padding-left: 1;
        border-left: solid $border-blurred; }
    Together #middle.wide #preview { width: 2fr; }
    """

    def __init__(self, changes: Sequence[Change], *, asked_for: bool, others: int = 0) -> None:
        """If it was `asked_for` from one change's review, `n` leads back there."""
        self._changes = {each["change"]: each for each in changes}
        choices = _ANSWERS | {"n": ("no", "no to those"), "enter": ("open", "open it alone")}
        if asked_for:
            choices = {"y": choices["y"], "n": ("open", "one by one")}
        who = preview.asker(changes[0])
        super().__init__(
            "Approve these?",
            count(len(changes), "change") + f" from {who}" * bool(who),
            list(map(_row, changes)),
            (),
            choices,
            about=changes,
            aside=f"{others:,} more waiting" * bool(others),
        )
        self._beside = Sheet(id="beside")
        self._weigh()

    def on_mount(self) -> None:
        self._middle.mount(self._beside)
        self._show_one()

    def on_checklist_ticked(self) -> None:
        self._weigh()

    def on_sheet_moved(self) -> None:
        self._show_one()

    def _weigh(self) -> None:
        ticked = [self._changes[id] for id in self._body.ticked]
        alone = len(self._changes) - len(self._body.boxes)
        said = f"Left out, to be asked about alone: {count(alone, 'change')} with a warning."
        self._stakes.show([*stakes.of(*ticked), *[stakes.marked("▲", said, "heed")] * bool(alone)])
        self._reversal.show([stakes.reversal(ticked)])

    def _show_one(self) -> None:
        shown = self._changes[self._body.cursor or ""]
        warned = [stakes.marked("▲", f"Warning: {each}", "heed") for each in shown["warnings"]]
        self._beside.show([*warned, *previews.rows(shown)], top=True)

    def wanted_rows(self, width: int) -> int:
        self._middle.set_class(wide := width >= _WIDE, "wide")
        most = max(3, self.size.height // 4)
        self._body.styles.height = "1fr" if wide else min(len(self._changes), most)
        return self.size.height

    def _needs_ticks(self, kind: str) -> bool:
        return True

    def answer(self, kind: str, reason: str | None = None) -> Answer:
        named = [self._body.cursor or ""] if kind == "open" else self._body.ticked
        return Answer(kind, reason, tuple(named))


def _row(change: Change) -> Row:
    gutter = text(" ▲  ", "heed") if change["warnings"] else Checklist.BOX
    lasting = NOTHING if change["undoable"] else text("✗", "heed")
    return Row(cell(change["summary"], width=300), gutter, lasting, change["change"])
