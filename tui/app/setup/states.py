"""A source's state as a row, with a bar while it syncs."""

from textual.content import Content

from capabilities.trace import Tone
from tui import meters, source_words
from tui.app.lines import cell, text
from tui.app.sheet import Row
from tui.source_words import View

_MARKS: dict[str, tuple[str, Tone]] = {
    "ready": ("✓", "good"),
    "syncing": ("↻", "heed"),
    "paused": ("‖", "quiet"),
    "review": ("!", "heed"),
    "trouble": ("✗", "bad"),
}
_BAR = 12
_STATE = 44


def row(view: View, width: int) -> Row:
    """`width` is the room for the name, which keeps its end: that tells paths apart."""
    # A source that has not been counted yet looks the same as an empty one.
    starting = view.get("starting") and view["state"] == "ready" and view.get("total") == 0
    mark, tone = _MARKS["syncing" if starting else view["state"]]
    name = cell(source_words.name(view)).plain
    name = name if len(name) <= width else f"…{name[1 - width :]}"
    state = cell(
        source_words.state(view), tone if view["state"] in ("trouble", "review") else "quiet"
    )
    if starting:
        state = text("syncing…", "quiet")
    elif view["state"] == "syncing":
        done, left = meters.bar(view["done"], view["total"], _BAR)
        state = Content.assemble((done, "$text-primary"), text(f"{left} ", "quiet"), state)
    said = text(view["kind"].ljust(10), "quiet") + text(name).truncate(width + 2, pad=True) + state
    right = text("local-only" if view.get("local_only") else "", "quiet")
    return Row(said, text(f"{mark} ", tone), right, view["name"])


def rows(views: list[View], room: int) -> list[Row]:
    longest = max((cell(source_words.name(view)).cell_length for view in views), default=0)
    return [row(view, min(longest, max(room - _STATE - 14, 16))) for view in views]
