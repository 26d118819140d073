"""A change as the owner sees it before answering."""

import re
from collections import defaultdict
from typing import Any

from capabilities.text import inert, one_line, some
from capabilities.trace import Line, Tone

SECOND_KEY = "!"

_DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "quiet"}


def body(change: dict[str, Any]) -> list[Line]:
    """The whole preview. Padding is folded, so that it cannot push anything out of sight."""
    text = inert(change["preview"])
    text = re.sub(
        r"\n(?:[^\S\n]*\n){4,}", lambda m: f"\n[{m[0].count(chr(10)) - 1} blank lines]\n", text
    )
    text = unpadded(text)
    diff = change["format"] == "diff"
    return [
        Line(line, _DIFF_TONES.get(line[:1], "plain") if diff else "plain")
        for line in text.split("\n")
    ]


def unpadded(text: str) -> str:
    return re.sub(r"[^\S\n]{100,}", lambda m: f" [{len(m[0])} spaces] ", inert(text))


def stakes(change: dict[str, Any]) -> list[Line]:
    """What must stay in view next to the question, however long the preview is."""
    lines = [Line(f"Warning: {one_line(warning)}", "heed") for warning in change["warnings"]]
    if who := asker(change):
        lines.append(Line(f"Asked for by: {one_line(who)}", "strong"))
    if change["recipients"]:
        lines.append(Line(f"Goes to: {one_line(', '.join(change['recipients']))}", "strong"))
    return [*lines, *origins(change["origins"]), reversal(change)]


def asker(change: dict[str, Any]) -> str | None:
    """Who asked for it, if not the owner."""
    kind, _, name = (change.get("started_by") or "").partition(":")
    return change.get("client") or (f"the {kind} {name}" if name else None)


def origins(traced: list[dict[str, Any]]) -> list[Line]:
    """Those that are in no warning."""
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for origin in (each for each in traced if not each["warned"]):
        alike[origin["words"]][origin["what"]] = None
    return [Line(f"{some([*what])}: {one_line(words)}.", "quiet") for words, what in alike.items()]


def reversal(change: dict[str, Any]) -> Line:
    if change["undoable"]:
        return Line("Can be undone.", "quiet")
    hold = change["hold_seconds"]
    held = f" It is held for {hold:g} s after your yes; undo stops it until then." if hold else ""
    cannot = "The sending cannot" if change["format"] == "event" else "Cannot"
    return Line(f"{cannot} be undone.{held}", "heed")


def drawn(change: dict[str, Any], heading: str) -> list[Line]:
    """The preview is set off by a bar, so that none of its lines can pass for ours."""
    barred = [Line(f"│ {line.text}", line.tone) for line in body(change)]
    return [Line(one_line(heading), "strong"), *barred, *stakes(change)]


def options(change: dict[str, Any]) -> list[str]:
    """What the owner can do with a waiting change, besides yes and no."""
    offered = {
        "edit": change["arguments"],
        "pick": change["items"],
        "always": not change["warnings"] and not change["undoes"],
    }
    return [option for option, possible in offered.items() if possible]
