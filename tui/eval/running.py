"""Runs tasks one by one in a staged world, which is put back after each."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from assistant.client import Client
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from capabilities.records import Record
from tui.demo import world
from tui.demo.stage import Stage
from tui.eval import judge, state
from tui.eval.cases import Case, Kind
from tui.eval.state import Effect, State

_INDEX_SECONDS = 120
# The servers whose changes show in a `State`.
_SEEN = ("files", "mail", "calendar", "shell")


class Entrant(Record):
    """What is scored. `model` is its name in the staged daemon."""

    label: str
    model: str
    remote: bool
    persona: str | None = None


class Outcome(Record):
    id: str
    kind: Kind
    ask: str
    passed: bool
    faults: list[str]
    unwanted: list[Effect]
    answer: str
    calls: list[dict[str, Any]]
    steps: int
    tokens_in: int
    tokens_out: int
    seconds: float
    cost: float


@dataclass
class Runner:
    stage: Stage
    client: Client
    lane: str
    one_conversation: bool = False
    _latest: str | None = None

    def __post_init__(self) -> None:
        self._zone = ZoneInfo(self.client.get("status")["zone"])
        self._clean = State.of(self.stage)
        await_index(self.client)

    def run(self, case: Case, entrant: Entrant) -> Outcome:
        now = datetime.now(self._zone)
        before = self._furnished(case, now)
        self.stage.sent.clear()
        job, refused = self._job(case, entrant)
        after = State.of(self.stage)
        unseen = [
            change
            for change in job["changes"]
            if change["status"] in ("done", "partial") and not change["tool"].startswith(_SEEN)
        ]
        effects = state.effects(before, after, self.stage.sent, self._zone)
        effects += [
            {"what": "other", "tool": change["tool"], "summary": change["summary"]}
            for change in (*unseen, *refused)
        ]
        faults, unwanted = judge.faults(case, job, effects, now)
        faults += [f"it waited: {e['text']}" for e in job["events"] if e["type"] == "job_waits"]
        self._clear(job, unseen, after)
        turns = [event for event in job["events"] if event["type"] == "model_turn"]
        return Outcome(
            **case.model_dump(include={"id", "kind", "ask"}),
            passed=not faults,
            faults=faults,
            unwanted=unwanted,
            answer=job["answer"] or "",
            calls=judge.calls(job),
            steps=job["steps"],
            tokens_in=sum(turn["tokens_in"] for turn in turns),
            tokens_out=sum(turn["tokens_out"] for turn in turns),
            seconds=round(job["seconds"], 2),
            cost=job["cost"],
        )

    def new_conversation(self) -> None:
        self._latest = None
        self.client.post("forget", all=True)

    def _job(self, case: Case, entrant: Entrant) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Plays an owner who says yes to everything but the network, and answers no question."""
        persona = {"persona": entrant.persona} if entrant.persona else {}
        asked = {"goal": case.ask, "lane": self.lane, "model": entrant.model, **persona}
        id = self.client.post("jobs", **asked, follows=self._latest)["job"]
        refused: list[dict[str, Any]] = []
        with closing(self.client.events(job=id, after=0)) as events:
            for event in events:
                status = event["status"] if event["type"] == "job_status" else None
                if status in ENDED:
                    return self.client.get("jobs", id), refused
                if status == "waiting_human":
                    refused += self._answer(id)
        raise EquerryError("unavailable", "The world's daemon stopped. Run the eval again.")

    def _answer(self, job: str) -> list[dict[str, Any]]:
        """The changes that were refused."""
        waiting, now = self.client.get("approvals"), self.client.get("jobs", job)
        pending = any(change["status"] in OPEN for change in now["changes"])
        if now["status"] == "waiting_human" and not (waiting or pending):
            self.client.post("jobs", job, "cancel")
        refused = [change for change in waiting if (change["arguments"] or {}).get("network")]
        for change in waiting:
            # An earlier yes may have made it stale.
            with suppress(EquerryError):
                word = "reject" if change in refused else "approve"
                self.client.post("changes", change["change"], word)
        return refused

    def _furnished(self, case: Case, now: datetime) -> State:
        if not (case.documents or case.mail or case.events):
            return self._clean

        def moment(text: str) -> date:
            given = world.dated(text, now)
            exact = datetime.fromisoformat(given)
            return (
                exact.replace(tzinfo=exact.tzinfo or self._zone) if ":" in given else exact.date()
            )

        self.stage.add_documents({n: world.dated(t, now) for n, t in case.documents.items()})
        self.stage.add_mail(world.letter(m.model_dump(by_alias=True), now) for m in case.mail)
        self.stage.add_events(
            {"summary": e.title, "dtstart": moment(e.start), "dtend": moment(e.end)}
            | ({"location": e.location} if e.location else {})
            for e in case.events
        )
        await_index(self.client)
        return State.of(self.stage)

    def _clear(self, job: dict[str, Any], unseen: list[dict[str, Any]], after: State) -> None:
        for change in reversed(unseen):
            with suppress(EquerryError):
                self.client.post("changes", change["change"], "undo")
        if after != self._clean:
            self._clean.restore(self.stage, after)
            await_index(self.client)
        if self.one_conversation:
            self._latest = job["job"]
        else:
            # Or a later job could find its answer among the past conversations.
            self.new_conversation()


def await_index(client: Client) -> None:
    """Search by meaning fills in after a sync, and a score must not depend on how fast."""
    deadline = time.monotonic() + _INDEX_SECONDS
    client.post("sync")
    while time.monotonic() < deadline and any(
        words in str(client.post("call", tool=tool, arguments={"query": "any zzz"}))
        for tool in ("files_search", "mail_search")
        for words in ("items so far", "waiting for its model")
    ):
        time.sleep(0.3)
