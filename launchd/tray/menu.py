"""The tray's state and its menu, from a glance at the daemon."""

import textwrap
from collections.abc import Iterator

from capabilities.text import count, one_line
from launchd.tray.desk import Action, Item, State, View
from launchd.tray.glance import Approval, Glance

_WIDTH = 64
_APPROVALS, _ALERTS = 8, 3


def view_of(glance: Glance, unshown: int = 0, complaint: str | None = None) -> View:
    """`unshown` notices found no notification service. `complaint` is why a choice failed."""
    waiting = sum(approval.changes for approval in glance.approvals)
    questions = [n for n in glance.notices if n.kind == "question"]
    state, headline = _state(glance, waiting, len(questions), unshown)

    news = [Item(headline), *_wrapped(glance.fault), *_wrapped(complaint)]
    if until := glance.quiet_until:
        held = sum(notice.state == "held" for notice in glance.notices)
        news.append(Item(f"Quiet until {until:%a %H:%M}" + f"; {held:,} held back" * bool(held)))
    news += [_opening(f"Alert: {alert}", "report") for alert in glance.alerts[:_ALERTS]]
    if unshown:
        news.append(Item("No notification service answers"))
        news.append(_opening(f"Read {count(unshown, 'notice')}…", "notices", "--ack"))

    asked = [_approval(each, glance.details) for each in glance.approvals[-_APPROVALS:]]
    if len(glance.approvals) > 1:
        asked.append(_opening(f"Review all {count(waiting, 'change')}…", "review"))
    for question in questions[-_APPROVALS:]:
        asked.append(_opening(question.title if glance.details else "Question", *question.opens))

    switch = Item("Resume", Action("resume")) if glance.paused else Item("Pause", Action("pause"))
    controls = [
        _opening("Open Equerry"),
        switch if glance.running else Item("Start Equerry", Action("start")),
        _opening("Recent notices…", "notices", "--all"),
    ]
    groups = (news, asked, controls, [Item("Quit the tray", Action("quit"))])
    items = [item for group in groups if group for item in (Item(), *group)]
    return View(state, headline, tuple(items[1:]), waiting + len(questions))


def _state(glance: Glance, changes: int, questions: int, unshown: int) -> tuple[State, str]:
    if not glance.running:
        headline = "Not answering" if glance.there else "Not running"
        return ("trouble", headline) if glance.fault else ("stopped", "Stopped")
    parts: list[tuple[object, State, str]] = [
        (glance.paused, "paused", "paused"),
        (glance.alerts or unshown, "trouble", "needs attention"),
        (changes, "waiting", f"{count(changes, 'change')} to approve"),
        (questions, "waiting", f"{count(questions, 'question')} to answer"),
        (glance.working, "working", f"working on {count(glance.working, 'job')}"),
    ]
    holding = [(state, words) for holds, state, words in parts if holds]
    if not holding:
        return "idle", "Idle"
    return holding[0][0], ", ".join(words for _, words in holding).capitalize()


def _approval(approval: Approval, details: bool) -> Item:
    if not details:
        return _opening(f"Review {count(approval.changes, 'change')}", *approval.opens)
    label = f"Review: {approval.text}" if approval.changes == 1 else approval.title
    return _opening(label, *approval.opens)


def _opening(label: str, *arguments: str) -> Item:
    return Item(_shortened(one_line(label)), Action("open", arguments))


def _shortened(label: str) -> str:
    """From the middle, as the end of a path says most."""
    half = _WIDTH // 2
    return label if len(label) <= _WIDTH else f"{label[: half - 1]}…{label[-half:]}"


def _wrapped(text: str | None) -> Iterator[Item]:
    return map(Item, textwrap.wrap(one_line(text or ""), _WIDTH, max_lines=5, placeholder="…"))
