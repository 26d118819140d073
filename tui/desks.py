"""Desks and their callers in words, for the command and the app alike."""

from typing import Any

from capabilities.messages import NAMES
from capabilities.text import count, inert, one_line
from capabilities.trace import Line, Tone

View = dict[str, Any]

BAR = "│ "

_WHO = {"caller": "Caller", "desk": "Desk", "owner": "You"}
_UNSENT: dict[str, Tone] = {
    "proposed": "heed",
    "approved": "heed",
    "failed": "bad",
    "unknown": "bad",
}
_STATUSES = {"proposed": "waits for your yes", "approved": "held"}


def figures(desk: View) -> str:
    span = f"in {count(desk['days'], 'day')}"
    if not desk["messages"]:
        return f"no message {span}"
    seconds = desk["response_seconds"]
    return " · ".join(
        [
            f"{count(desk['messages'], 'message')} {span}",
            *[f"answers in {seconds or 0:g} s"] * (seconds is not None),
            f"{desk['automation_rate']:.0%} automated",
            f"{desk['escalation_rate']:.0%} escalated",
        ]
    )


def summary(desk: View) -> list[Line]:
    state = "on" if desk["on"] else "off"
    about = f": {desk['name']}, {desk['number']}" if desk["name"] else ""
    return [
        Line(one_line(f"{desk['desk']} ({state}){about}"), "strong"),
        Line(f"  {figures(desk)}", "quiet"),
        *(Line(f"  {one_line(trouble)}", "heed") for trouble in desk["troubles"]),
    ]


def name(caller: View) -> str:
    """The number comes first, as a caller chooses their own name."""
    return one_line(f"{caller['number']} {caller['name']}", 60)


def state(caller: View) -> str:
    marks = {"waits": caller["waiting"], "yours": caller["taken"], "opted out": caller["opted_out"]}
    return ", ".join(mark for mark, holds in marks.items() if holds)


def record(caller: View) -> list[Line]:
    given = {key.replace("_", " "): value for key, value in caller["fields"].items()}
    given |= {"quote": caller["quote"]} if caller["quote"] else {}
    head = filter(None, (name(caller), caller["desk"], state(caller)))
    known = ", ".join(f"{key}: {value}" for key, value in given.items())
    return [Line(" · ".join(head), "strong"), *[Line(one_line(known), "quiet")] * bool(known)]


def transcript(said: list[View]) -> list[Line]:
    """Each text is set off by a bar, so that none of a caller's can pass for the desk's."""
    lines = []
    for each in said:
        status = each["status"] if each["status"] != "done" else None
        marks = [_STATUSES.get(status or "", status), each["change"] if status else None]
        tone = _UNSENT.get(status or "", "quiet")
        if each["who"] == "note":
            lines.append(Line(one_line(" · ".join(filter(None, [each["text"], *marks]))), tone))
            continue
        decided = ": ".join(filter(None, (each["outcome"], each["topic"])))
        who = "Draft" if each["who"] == "owner" and status else _WHO[each["who"]]
        when = each["time"][5:16].replace("T", " ")
        head = (who, NAMES[each["channel"]], when, decided, *marks)
        lines.append(Line(one_line(" · ".join(filter(None, head))), tone))
        lines += (Line(BAR + line) for line in inert(each["text"]).split("\n") if line.strip())
    return lines
