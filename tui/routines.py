"""A routine, a draft of one and a dry run, as the owner reads them."""

import base64
import json
from typing import Any, BinaryIO

from capabilities import preview
from capabilities.text import count, inert, one_line
from capabilities.trace import Line

View = dict[str, Any]

# More than any routine, so that the daemon is the one to refuse a file that is too large.
_MOST_BYTES = 300_000

SKELETON = """\
description = "What it is for"
# A goal for a model. Or take this line out, and give [[steps]], which need none.
goal = "Tell me what is in my calendar today"

[trigger]
schedule = "weekdays at 8"
# mail = { sender = "@example.org" }
# file = { folder = "~/Downloads", pattern = "*.pdf" }
# event = { before = "30m" }

[grants]
calendar = "read"
# files = { change = "~/Documents/Invoices" }
"""


def encoded(file: BinaryIO) -> str:
    return base64.b64encode(file.read(_MOST_BYTES)).decode()


def state(routine: View) -> str:
    if routine["problem"]:
        return "on, stuck" if routine["on"] else "broken"
    return "on" if routine["on"] else "off"


def _minute(iso: str) -> str:
    return iso[:16].replace("T", " ")


def _grant(limit: View) -> str:
    verb = "read" if limit["access"] == "read" else "ask to change"
    return f"{verb} {limit['name'] or limit['server']}"


def facts(routine: View) -> dict[str, str | None]:
    """When it runs, what it does, and what it may reach."""
    grants, due = routine["grants"], routine.get("next")
    reach = "all that the assistant may" if grants is None else "; ".join(map(_grant, grants))
    return {
        "When": routine["trigger"] + (f" (next: {_minute(due)})" if due else ""),
        "Goal": routine["goal"],
        "Model": f"the {routine['lane']} lane's" if routine["uses_model"] else "none",
        "Persona": routine["persona"],
        "May": reach or "nothing",
        "Tools": ", ".join(routine["tools"] or ()),
    }


def outline(routine: View) -> list[Line]:
    told = facts(routine).items()
    return [Line(f"{label + ':':<9}{one_line(said)}") for label, said in told if said]


def whole(routine: View) -> list[Line]:
    lines = [Line(one_line(f"{routine['routine']}  {state(routine)}"), "strong")]
    lines += [Line(one_line(routine["description"]))] * bool(routine["description"])
    lines += [Line(one_line(routine["problem"] or ""), "bad")] * bool(routine["problem"])
    lines += outline(routine) if "lane" in routine else []
    lines.append(Line(f"File:    {one_line(routine['path'])}"))
    if settings := routine.get("settings"):
        lines.append(
            Line(
                f"\nSettings (`equerry routine edit {routine['routine']} --set NAME=VALUE`):",
                "strong",
            )
        )
    for each in settings or ():
        unset = each["name"] in routine["unset"]
        value = "(to be filled in)" if unset else json.dumps(each["value"], ensure_ascii=False)
        lines.append(
            Line("  " + one_line(f"{each['name']} = {value}"), "heed" if unset else "plain")
        )
        lines += [Line(f"      {one_line(each['help'])}", "quiet")] * bool(each["help"])
    if rules := routine["standing"]:
        lines += [
            Line("\nStanding approvals:", "strong"),
            *(Line(f"  {r['words']}") for r in rules),
        ]
    if runs := routine["runs"]:
        lines.append(Line("\nLast runs:", "strong"))
    for job in runs:
        said = f"{job['job']}  {_minute(job['created'])}  {job['status']}{' (late)' * job['late']}"
        lines.append(Line(f"  {said}  {one_line(job['answer'] or '', 50)}".rstrip()))
    return lines


def switched_on(routine: View) -> list[Line]:
    due = f" It next runs at {_minute(routine['next'])}." if routine["next"] else ""
    lines = [Line(one_line(f"{routine['routine']} is on: {routine['trigger']}.{due}"), "good")]
    lines += [Line(one_line(routine["problem"] or ""), "bad")] * bool(routine["problem"])
    if rules := routine["standing"]:
        until = min(rule["until"] for rule in rules)[:10]
        said = f"It has {count(len(rules), 'standing approval')} until {until}."
        lines.append(Line(f"{said} You will be told before then."))
    return lines


def saved(routine: View) -> list[Line]:
    name, lines = routine["routine"], [Line(one_line(f"Saved {routine['path']}."))]
    if routine["on"]:
        asks = "" if routine["standing"] else f" `equerry routine on {name}` offers any approvals."
        return [*lines, Line(f"It is on.{asks}")]
    start = "run" if routine["trigger"] == "by hand" else "on"
    tries = f"Try it with `equerry routine dry-run {name}`"
    return [
        *lines,
        Line(f"It is off. {tries}, and start it with `equerry routine {start} {name}`."),
    ]


def draft(drafted: View) -> list[Line]:
    """The file is set off by a bar, so that none of its lines can pass for ours."""
    text = (Line(f"│ {line}") for line in inert(drafted["text"]).rstrip("\n").split("\n"))
    return [*text, *outline(drafted), *(Line(one_line(note), "quiet") for note in drafted["notes"])]


def dry_run(job: View) -> list[Line]:
    lines = []
    for change in job["would_propose"]:
        lines += [Line(one_line(change["summary"]), "strong")]
        lines += [Line(f"│ {line.text}", line.tone) for line in preview.body(change)]
        lines += [Line(f"Warning: {one_line(each)}", "heed") for each in change["warnings"]]
        fate = f"would allow it: {change['standing']}" if change["standing"] else ""
        lines.append(Line(f"A standing approval {fate}." if fate else "It would ask.", "quiet"))
    if text := job["answer"] if job["status"] == "succeeded" else job.get("said"):
        said = (Line(f"│ {line}") for line in inert(text).split("\n"))
        lines += [Line("It would say:", "strong"), *said]
    proposed = count(len(job["would_propose"]), "change")
    return [*lines, Line(f"A run now would propose {proposed}. Nothing was changed.", "quiet")]
