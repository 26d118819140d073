"""What the app has gathered from the daemon, and the words that sum it up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from capabilities.jobs import ENDED
from capabilities.text import count, one_line
from capabilities.trace import Line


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
    # The model of each job, and the persona of the latest.
    models: dict[str, str] = field(default_factory=dict)
    persona: str | None = None
    # What `GET /lanes` gave, and the `model`, `lane` and `persona` that the owner has switched to.
    lanes: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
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
    def at_work(self) -> str | None:
        """The job that a line typed now would steer."""
        return next((j for j, status in self.jobs.items() if status in ("queued", "running")), None)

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
        self.models, self.persona = {}, None

    def choose(self, what: str, name: str) -> None:
        self.choices[what] = name
        if what == "model" and name not in self.lanes["models"]:
            del self.choices[what]

    def chosen(self, what: str) -> str:
        persona = self.persona if self.conversation else self.lanes.get("persona")
        usual = {"model": "default", "lane": "mechanic", "persona": persona or "none"}
        return self.choices.get(what, usual[what])

    def waiting_for(self, *kinds: str) -> str | None:
        return next((job for job, kind in self.waits.items() if kind in kinds), None)

    def note(self, event: dict[str, Any]) -> None:
        """What an event means for the whole app."""
        if event["type"] in ("paused", "resumed"):
            self.daemon["paused"] = event["type"] == "paused"
        if event["type"] == "change_status":
            id = event["change"]
            self.held.discard(id)
            if event["status"] == "approved" and event.get("held"):
                self.held.add(id)
            if event["status"] == "proposed":
                self.put_aside.discard(id)

    def absorb(self, event: dict[str, Any]) -> bool:
        """What it means for the conversation, and whether it belongs in that pane."""
        kind, job = event["type"], event.get("job")
        if kind == "job_created" and event["conversation"] == self.conversation:
            self.jobs[event["job"]], self.stuck = "queued", None
            self.models[event["job"]], self.persona = event["model"], event.get("persona")
        if kind == "change_status":
            # An undo has a receipt of its own, which says more.
            return event["status"] != "undone" and (
                job is None or job in self.jobs or event["change"] in self.put_aside
            )
        if kind == "progress":
            return True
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
            lines.append(Line("\nThere is no model yet. Add one under Sources: ctrl+k.", "heed"))
        if not self.daemon.get("sources"):
            lines.append(Line("\nNo folder, mail or calendar yet. Add them under Sources.", "heed"))
        advice = "Try one of these:" if self.suggestions else "Type below, and press Enter."
        return [*lines, Line(f"\n{advice}", "quiet")]

    def placeholder(self) -> str:
        if self.waiting_for("question", "review"):
            return "Your reply"
        if self.at_work:
            return "Type to steer it · /next asks afterwards · esc stops"
        return "Ask for something · / commands · @ files"

    def _model(self) -> dict[str, Any] | None:
        """The one that is at work, or else the one that the next request goes to."""
        if not self.lanes:
            return self.daemon.get("model")
        name = self.models.get(self.at_work or "") or self.choices.get("model")
        name = name or self.lanes["lanes"].get(self.chosen("lane"))
        model: dict[str, Any] | None = self.lanes["models"].get(name)
        return model

    def status_line(self) -> Line:
        if self.trouble:
            return Line(one_line(self.trouble), "bad")
        parts = ["no model"]
        if model := self._model():
            name = one_line(model["model"].rpartition("/")[2], 30)
            cost = f"${self.cost:.{4 if 0 < self.cost < 0.01 else 2}f}"
            parts = [name, "remote" if model["remote"] else "local", cost]
        unusual = (self.chosen("lane"), self.chosen("persona"))
        parts += [one_line(each, 20) for each in unusual if each not in ("mechanic", "none")]
        need = self._need()
        return Line(" · ".join(filter(None, (*parts, need))), "heed" if need else "quiet")

    def _need(self) -> str:
        if self.daemon.get("paused"):
            return "paused: ctrl+p goes on"
        if self.held:
            return "about to send: ctrl+z stops it"
        if self.waiting:
            return f"{count(len(self.waiting), 'change')} waiting: ctrl+o"
        if self.waiting_for("question", "review"):
            return "the model waits: type your reply"
        if self.waiting_for("model"):
            return "waiting for the model: ctrl+g tries now"
        if self.stuck:
            return "stuck: ctrl+g tries the genius lane"
        return (
            f"{one_line(next(iter(self.offers))[0])} asks for access: ctrl+o" if self.offers else ""
        )
