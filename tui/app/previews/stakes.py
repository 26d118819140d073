"""What stays in view beside the answer. Each kind has a mark, so that none rests on colour."""

from collections.abc import Sequence
from typing import Any

from capabilities import preview
from capabilities.trace import Tone
from tui.app.lines import cell, text
from tui.app.sheet import Row

Change = dict[str, Any]


def marked(mark: str, words: str, tone: Tone) -> Row:
    return Row(cell(words, tone), text(f"{mark} ", tone))


def of(*changes: Change) -> list[Row]:
    """Recipients come first, so that no warning or origin, however long, can displace them."""
    people = list(dict.fromkeys(who for change in changes for who in change["recipients"]))
    many = f" {len(people):,} people" * (len(people) > 3)
    rows = [marked("→", f"Goes to{many}: {', '.join(people)}", "strong")] * bool(people)
    for change in changes:
        rows += (marked("▲", f"Warning: {warning}", "heed") for warning in change["warnings"])
    for asker in dict.fromkeys(filter(None, map(preview.asker, changes))):
        rows.append(marked("•", f"Asked for by: {asker}", "strong"))
    origins = [origin for change in changes for origin in change["origins"]]
    return rows + [marked("•", line.text, "quiet") for line in preview.origins(origins)]


def reversal(changes: Sequence[Change]) -> Row:
    lasting = [change for change in changes if not change["undoable"]]
    if not lasting:
        return marked("↩", "Can be undone.", "quiet")
    if not changes[1:]:
        return marked("✗", preview.reversal(lasting[0]).text, "heed")
    hold = max(change["hold_seconds"] for change in lasting)
    held = f" Mail is held for {hold:g} s, and undo stops it." * bool(hold)
    return marked("✗", f"{len(lasting):,} of these cannot be undone.{held}", "heed")
