"""Turns the notices that are due into notifications, and sums up a pile."""

import time
from collections import Counter
from collections.abc import Sequence

from capabilities.text import count, one_line
from launchd.tray.desk import Action, Desk, Note
from launchd.tray.glance import Glance, Notice

# More than this of a sort become one notification.
PILE = 3
# For this long, further results and alerts count towards the same pile.
_BURST_SECONDS = 60
_LINES = 8
# An owner who is at the app or the prompt has this long to answer there undisturbed.
FIRST_SAY_SECONDS = 5

_NOUNS = {
    "approval": "approval",
    "question": "question",
    "reminder": "reminder",
    "failed": "failed job",
    "stalled": "stalled job",
    "alert": "alert",
    "client": "new client",
    "finished": "finished job",
}
# These are never buried in a pile of results.
_APART = ("reminder", "approval")
_STAYING = ("approval", "question", "reminder")
_HIDDEN = "Open it to see more."
_ALL = ("notices", "--all")


class Teller:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        # Shown, but the daemon has not heard so yet. It may have stopped in between.
        self.unacknowledged: set[int] = set()
        # For each notification that asks for something, the keys of the notices behind it.
        self._asking: dict[str, set[str]] = {}
        # When each notice that is left to the app for now stops being so.
        self._deferred: dict[int, float] = {}
        self.next_due: float | None = None
        self._burst: dict[str, Notice] = {}
        self._burst_began = 0.0

    def tell(self, glance: Glance) -> int:
        """Gives how many of those due the desktop did not take."""
        due = [n for n in glance.notices if n.state == "due"]
        due, now = [n for n in due if n.notice not in self.unacknowledged], time.monotonic()
        attended = (notice.notice for notice in due if notice.attended)
        self._deferred = {n: self._deferred.get(n, now + FIRST_SAY_SECONDS) for n in attended}
        due = [n for n in due if self._deferred.get(n.notice, now) <= now]
        self.next_due = min((at for at in self._deferred.values() if at > now), default=None)
        if now - self._burst_began > _BURST_SECONDS or not self._burst:
            self._burst, self._burst_began = {}, now
        for sort in (*_APART, None):
            new = [n for n in due if sort == (n.kind if n.kind in _APART else None)]
            if not self._show(new, {} if sort else self._burst, glance.details):
                break
        live = {notice.key for notice in glance.notices}
        for key in [key for key, about in self._asking.items() if about.isdisjoint(live)]:
            del self._asking[key]
            self._desk.withdraw(key)
        return sum(notice.notice not in self.unacknowledged for notice in due)

    def _show(self, new: list[Notice], earlier: dict[str, Notice], details: bool) -> bool:
        """Adds those that were taken to `earlier`, by key, and stops at the first that is not."""
        pile = list({**earlier, **{notice.key: notice for notice in new}}.values())
        if new and max(len(pile), len(new)) > PILE:
            notes = [(_summary(pile, details), new, pile)]
        else:
            notes = [(_single(notice, details), [notice], [notice]) for notice in new]
        for note, told, about in notes:
            if not self._desk.notify(note):
                return False
            self.unacknowledged.update(notice.notice for notice in told)
            earlier.update((notice.key, notice) for notice in told)
            self._asking.pop(note.key, None)
            if all(notice.pressing for notice in about):
                self._asking[note.key] = {notice.key for notice in about}
        return True


def _single(notice: Notice, details: bool) -> Note:
    plain = f"Equerry: {_NOUNS.get(notice.kind, 'notice')}", _HIDDEN
    title, text = (notice.title, notice.text) if details else plain
    button = "Review" if notice.kind == "approval" else "Open"
    action = Action("open", notice.opens)
    return Note(notice.key, notice.kind, title, text, action, button, notice.kind in _STAYING)


def _summary(pile: Sequence[Notice], details: bool) -> Note:
    if len(pile) == 1:
        return _single(pile[0], details)
    order = {kind: place for place, kind in enumerate(_NOUNS)}
    ranked = sorted(pile, key=lambda notice: order.get(notice.kind, len(order)))
    kinds = Counter(notice.kind for notice in ranked)
    title = ", ".join(count(number, _NOUNS.get(kind, "notice")) for kind, number in kinds.items())
    lines = [_line(notice) for notice in ranked[:_LINES]]
    lines += [f"and {len(pile) - _LINES:,} more"] * (len(pile) > _LINES)
    text, kind = "\n".join(lines) if details else _HIDDEN, ranked[0].kind
    opens, button = (("review",), "Review") if kind == "approval" else (_ALL, "Show all")
    key = f"pile:{pile[0].notice}"
    return Note(key, kind, title, text, Action("open", opens), button, kind in _STAYING)


def _line(notice: Notice) -> str:
    said = notice.text if notice.kind in ("reminder", "alert") else notice.title
    return f"• {one_line(said, 100)}"
