"""Lays out the preview that a change's server drew. It adds form, and leaves out no word."""

from typing import Any

from capabilities import preview
from tui.app.previews import cards, files
from tui.app.sheet import Row


def rows(change: dict[str, Any]) -> list[Row]:
    if change["format"] == "diff" or files.is_rehearsal(change):
        return files.rows(change)
    lines = [line.text for line in preview.body(change)]
    if change["format"] == "mail":
        return cards.mail(lines)
    if change["format"] == "event":
        return cards.event(lines)
    if change["format"] == "command" and change.get("tool", "").startswith("shell_"):
        return cards.command(lines)
    return cards.plain(lines)
