"""Turns events into the rows of the trace: one for each step, with all that belongs to it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from capabilities import trace
from capabilities.jobs import ENDED
from capabilities.text import count, one_line
from capabilities.trace import Line, Tone

_OUTPUT_LINES = 4

Event = dict[str, Any]


@dataclass
class Step:
    # The number of its first event.
    seq: int
    # On one line, but not yet inert.
    said: str
    tone: Tone = "quiet"
    # At the end of the line: how long it took, or how it ended.
    figure: str = ""
    # What opening it shows.
    facts: dict[str, Any] = field(default_factory=dict)
    at: str = ""
    # What is shown under it even while it is closed: an error, or a running command's output.
    below: list[Line] = field(default_factory=list)

    def details(self) -> list[Line]:
        return list(_spelled(self.facts | {"at": self.at}))


def _spelled(value: Any, label: str = "", indent: str = "") -> Iterator[Line]:
    """Much like YAML."""
    if value in (None, "", [], {}):
        return
    if not isinstance(value, dict | list):
        yield Line(f"{indent}{label} {one_line(str(value))}")
    elif isinstance(value, dict) and label in ("", "-"):
        inner = indent + "  " * bool(label)
        lines = [
            line for k, v in value.items() for line in _spelled(v, f"{one_line(k, 60)}:", inner)
        ]
        for place, (words, tone) in enumerate(lines):
            yield Line(f"{indent}- {words[len(inner) :]}" if label and not place else words, tone)
    else:
        yield Line(indent + label, "quiet")
        if isinstance(value, dict):
            yield from _spelled(value, "", indent + "  ")
        else:
            yield from (line for each in value for line in _spelled(each, "-", indent))


def _seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


class Steps:
    def __init__(self) -> None:
        self.rows: list[Step] = []
        self._titles: dict[str, str] = {}
        self._heads: dict[str, Step] = {}
        self._spent: dict[str, tuple[int, float]] = {}
        # Calls that have no result yet, by job, call, tool and client.
        self._calls: dict[tuple[Any, ...], list[Step]] = {}
        self._changes: dict[str, Step] = {}
        self._job: str | None = None

    def name(self, created: Event) -> None:
        """Tell it of a job that began before its first event."""
        if created["type"] == "job_created":
            by = created.get("origin") or ("background" if created.get("background") else "")
            self._titles[created["job"]] = f"[{by}] " * bool(by) + created["goal"][:200]

    def prepend(self, earlier: "Steps") -> None:
        """Calls and changes that seem open in `earlier` have their ends among these rows."""
        for step in (each for each in earlier.rows if each.figure in ("…", "waits")):
            step.figure = ""
        self.rows[:0] = earlier.rows

    def add(self, event: Event) -> bool:
        """Takes a pruned event. False if there is nothing to show of it."""
        match event["type"]:
            case "job_created":
                self.name(event)
                self._job = event["job"]
                facts = {key: event.get(key) for key in ("job", "lane", "model", "persona", "goal")}
                self._heads[event["job"]] = self._new(
                    event, self._titles[event["job"]], "strong", facts
                )
            case "job_status" if event["status"] in ENDED:
                self._ended(event)
            case "model_turn":
                self._thought(event)
            case "tool_call":
                self._called(event)
            case "tool_result":
                return self._returned(event)
            case "output":
                return self._printed(event)
            case "change_proposed" | "change_status":
                self._changed(event)
            case "progress":
                return False
            case _:
                if not (line := trace.line_for(event)):
                    return False
                said = {"what": line.text.split("\n") if "\n" in line.text else line.text}
                self._new(event, line.text, "plain" if line.tone == "strong" else line.tone, said)
        return True

    def _new(self, event: Event, said: str, tone: Tone, facts: dict[str, Any]) -> Step:
        seq, job = event.get("seq", 0), event.get("job")
        if job != self._job and (job or event["type"] == "tool_call"):
            # The steps of several jobs come mixed, so each run of them says whose it is.
            self._job = job
            title = f"… {self._titles.get(job, job)}" if job else "Outside any job"
            self.rows.append(Step(-seq, title, "strong", facts={"job": job}))
        self.rows.append(step := Step(seq, said, tone, facts=facts))
        if time := event.get("time"):
            step.at = f"{datetime.fromisoformat(time).astimezone():%a %H:%M:%S}"
        return step

    def _ended(self, event: Event) -> None:
        job, good = event["job"], event["status"] == "succeeded"
        tokens, cost = self._spent.pop(job, (0, 0))
        said = "✓ done" if good else f"✗ {event['status']}"
        # Of a job whose start is not here, the sums would be too low.
        if self._heads.pop(job, None) and tokens:
            said += f", {count(tokens, 'token')}" + f", ${cost:.4f}" * bool(cost)
        facts = {"answer": event["answer"], "receipt": event.get("receipt")}
        self._new(event, said, "quiet" if good else "bad", facts)
        for key in [key for key in self._calls if key[0] == job]:
            for step in self._calls.pop(key):
                step.figure, step.below = "", []

    def _thought(self, event: Event) -> None:
        tokens, cost = self._spent.get(event["job"], (0, 0))
        used = event["tokens_in"] + event["tokens_out"]
        self._spent[event["job"]] = tokens + used, cost + event["cost"]
        counts = f"{event['tokens_in']:,} in, {event['tokens_out']:,} out"
        facts = {
            "model": f"{event['model']}, {'remote' if event.get('remote') else 'local'}",
            "for": event.get("aside"),
            "tokens": counts,
            "cost": f"${event['cost']:.4f}",
            "took": _seconds(event["seconds"]),
            "calls": [call["tool"] for call in event["calls"]],
            "said": event["text"],
        }
        said = f"· {event['model']} " + (count(used, "token") if used else "(by code)")
        said += f", ${event['cost']:.4f}" * bool(event["cost"])
        self._new(event, said, "quiet", facts).figure = _seconds(event["seconds"])

    def _called(self, event: Event) -> None:
        holder = event.get("caller", {}).get("holder", "assistant")
        arguments, client = event["arguments"], None if holder == "assistant" else holder
        given = " ".join(
            v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)
            for v in arguments.values()
        )
        said = f"→ {f'[{client}] ' * bool(client)}{event['tool']} {given}"
        step = self._new(event, said, "plain", {"tool": event["tool"], "arguments": arguments})
        step.figure = "…"
        key = event.get("job"), event.get("call"), event["tool"], client
        self._calls.setdefault(key, []).append(step)

    def _call_of(self, event: Event) -> Step | None:
        key = event.get("job"), event.get("call"), event["tool"], event.get("client")
        waiting = self._calls.pop(key, [])
        if waiting[1:]:
            self._calls[key] = waiting[1:]
        return waiting[0] if waiting else None

    def _returned(self, event: Event) -> bool:
        # A change has a row of its own, which says how it ended.
        if not (step := self._call_of(event)):
            if "change" in event:
                return False
            step = self._new(event, f"→ {event['tool']}", "plain", {"tool": event["tool"]})
        step.figure, step.below = _seconds(event["seconds"]), []
        step.facts["took"] = step.figure
        if error := event.get("error"):
            step.said, step.tone = f"!{step.said[1:]}", "bad"
            step.below = [Line(one_line(error["message"], 300), "bad")]
        else:
            step.facts["result"] = event.get("result")
        return True

    def _printed(self, event: Event) -> bool:
        running = (
            s for key, steps in self._calls.items() if key[0] == event.get("job") for s in steps
        )
        change = (s for s in self._changes.values() if s.figure == "started")
        if step := next(running, None) or next(change, None):
            lines = (Line(one_line(line, 200), "quiet") for line in event["text"].splitlines())
            step.below = [*step.below, *lines][-_OUTPUT_LINES:]
        return bool(step)

    def _changed(self, event: Event) -> None:
        id = event["change"]
        if event["type"] == "change_proposed":
            if call := self._call_of(event):
                call.figure, call.below = "", []
                call.facts["result"] = f"the change {id}"
            facts = {"change": id, "what": event["summary"]}
            self._changes[id] = self._new(event, f"? {event['summary']}", "heed", facts)
            self._changes[id].figure = "waits"
            return
        step = self._changes.get(id) or self._new(event, f"? {id}", "heed", {"change": id})
        self._changes[id], step.figure, step.below = step, event["status"], []
        step.facts |= {"standing approval": event["standing"]} if "standing" in event else {}
        if event["status"] not in ("proposed", "approved", "started"):
            mark, step.tone = trace.outcome_line(event)
            step.said = mark[0] + step.said[1:]
            step.facts["outcome"] = event["outcome"]
            del self._changes[id]
