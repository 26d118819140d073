"""What the app has gathered from the daemon, and the words that sum it up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from capabilities.jobs import ENDED
from capabilities.text import count, one_line
from tui.trace import Line


@dataclass
class State:
    welcome: str
    suggestions: Sequence[str]
    daemon: dict[str, Any] = field(default_factory=dict)
    trouble: str | None = None
    # The sequence number of the last event shown.
    seen: int | None = None
    conversation: str | None = None
    jobs: dict[str, str] = field(default_factory=dict)
    cost: float = 0
    # What each job waits for, if that is a reply or a model.
    waits: dict[str, str] = field(default_factory=dict)
    # The latest job, if the genius lane might finish it.
    stuck: str | None = None
    waiting: dict[str, dict[str, Any]] = field(default_factory=dict)
    put_aside: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)
    # What could be granted, by the client and the server that it connected to.
    offers: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    offered: set[tuple[str, str]] = field(default_factory=set)

    @property
    def open_jobs(self) -> list[str]:
        return [job for job, status in self.jobs.items() if status not in ENDED]

    @property
    def queue(self) -> list[dict[str, Any]]:
        """The changes to ask about now. A turn's changes come together, once all are proposed."""
        return [
            change
            for id, change in self.waiting.items()
            if id not in self.put_aside and not change["more_to_come"]
        ]

    def note_clients(self, clients: list[dict[str, Any]]) -> None:
        self.offers = {
            (known["client"], server): sources
            for known in clients
            for server, sources in known["offers"].items()
            if sources
        }

    def forget_conversation(self) -> None:
        self.conversation, self.jobs, self.cost = None, {}, 0
        self.waits, self.stuck = {}, None

    def waiting_for(self, *kinds: str) -> str | None:
        return next((job for job, kind in self.waits.items() if kind in kinds), None)

    def absorb(self, event: dict[str, Any]) -> bool:
        """Take note of an event, and say whether it belongs in the conversation pane."""
        kind, job = event["type"], event.get("job")
        if kind == "job_created" and event["conversation"] == self.conversation:
            self.jobs[event["job"]], self.stuck = "queued", None
        if kind in ("paused", "resumed"):
            self.daemon["paused"] = kind == "paused"
        if kind == "change_status":
            id = event["change"]
            self.held.discard(id)
            if event["status"] == "approved" and event.get("held"):
                self.held.add(id)
            if event["status"] == "proposed":
                self.put_aside.discard(id)
            # An undo has a receipt of its own, which says more.
            return event["status"] != "undone" and (
                job is None or job in self.jobs or id in self.put_aside
            )
        if job not in self.jobs:
            return False
        if kind == "job_waits":
            self.waits[event["job"]] = event["kind"]
        if kind == "job_stuck":
            self.stuck = event["job"]
        if kind == "job_status":
            self.jobs[event["job"]] = event["status"]
            if event["status"] != "waiting_human":
                self.waits.pop(event["job"], None)
        self.cost += event["cost"] if kind == "model_turn" else 0
        return True

    def greeting(self) -> list[Line]:
        lines = [Line("Equerry", "strong")]
        lines.append(Line(self.welcome or "Nothing changes until you have seen it and said yes."))
        if not self.daemon.get("model"):
            lines.append(Line("\nThere is no model yet. See `equerry add model --help`.", "heed"))
        if not self.daemon.get("sources"):
            advice = "\nNo sources yet. See `equerry add --help`, or try `equerry demo`."
            lines.append(Line(advice, "heed"))
        lines.append(
            Line(
                "\nTry one of these:" if self.suggestions else "\nType below, and press Enter.",
                "quiet",
            )
        )
        return lines + [Line(f"· {suggestion}") for suggestion in self.suggestions]

    def status_line(self) -> Line:
        if self.trouble:
            return Line(one_line(self.trouble), "bad")
        model = self.daemon.get("model")
        parts = ["no model"]
        if model:
            name = one_line(model["model"].rpartition("/")[2], 30)
            parts = [name, "remote" if model["remote"] else "local", f"${self.cost:.2f}"]
        if self.daemon.get("paused"):
            return Line(" · ".join([*parts, "paused: ctrl+p goes on"]), "heed")
        if self.held:
            parts.append("about to send: ctrl+z stops it")
        elif self.waiting:
            parts.append(f"{count(len(self.waiting), 'change')} waiting: ctrl+o")
        elif self.waiting_for("question", "review"):
            parts.append("the model waits: type your reply")
        elif self.waiting_for("model"):
            parts.append("waiting for the model: ctrl+g tries now")
        elif self.stuck:
            parts.append("stuck: ctrl+g tries the genius lane")
        elif self.offers:
            parts.append(f"{one_line(next(iter(self.offers))[0])} asks for access: ctrl+o")
        elif self.open_jobs:
            parts.append("working…")
        needed = self.held or self.waiting or self.waits or self.stuck
        return Line(" · ".join(parts), "heed" if needed else "quiet")
