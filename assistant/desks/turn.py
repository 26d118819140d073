"""Carries out a desk's job. Each step is on record, so after a crash none is taken twice."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from assistant.channels.contacts import Contact
from assistant.channels.heard import Heard
from assistant.desks import dialogue, drafting, records
from assistant.desks.decision import EVENT, Decision, Request, State
from assistant.desks.desk import Desk
from assistant.desks.door import OWNER_SECONDS
from assistant.desks.scene import Scene
from assistant.gate.answers import OWNER
from assistant.jobs.thread import Thread
from assistant.journal.jobs import Job
from assistant.routines.run import Full, Progress, Run, Suspended
from capabilities import messages
from capabilities.errors import EquerryError

if TYPE_CHECKING:
    from assistant.desks.keeping import Desks

# After this long, an open question is no longer what a message answers.
_FORGETS = timedelta(hours=24)
_EARLIER_JOBS = 20
_EARLIER_LINES = 6
_MISHAPS = ("failed", "partial", "stale", "unknown")


class Turn:
    def __init__(self, desks: "Desks", job: Job) -> None:
        self._desks, self._job, self._name = desks, job, job.desk or ""
        self._daemon = daemon = desks.daemon
        self._journal = daemon.journal
        heard = Heard.by(self._journal, job.id)
        assert heard
        self._heard, self._troubles = heard, list[str]()
        thread = Thread(job, job.goal, job.model, remote=False)
        progress = Progress.of(self._journal, job.id)
        self._run = Run(daemon.gate, daemon.thinker, thread, progress, lambda _: False)
        self._earlier = self._journal.jobs.before(job, _EARLIER_JOBS)

    async def advance(self) -> None:
        """To the job's end, or to where it waits for the owner."""
        job, journal, desk = self._job, self._journal, self._desks.working(self._name)
        scene = self._scene(desk) if desk else None
        if not (decision := Decision.by(journal, job.id)):
            decision = await self._decide(scene)
            journal.events.record(EVENT, decision.model_dump(mode="json"), job=job.id)
        if self._heard.kind == "reply":
            await self._own_reply()
        elif scene:
            with suppress(Suspended):
                await self._act(scene, decision)
        if await self._daemon.routines.runner.holds_review(job):
            return
        mishaps = [e.outcome() for e in journal.changes.of_job(job.id) if e.status in _MISHAPS]
        if troubles := [*self._troubles, *mishaps]:
            answer = "\n".join([*dict.fromkeys(troubles), decision.for_owner]).strip()
            journal.jobs.move(job.id, "failed", answer, "invalid_state")
        else:
            journal.jobs.move(job.id, "succeeded", decision.for_owner)

    def _scene(self, desk: Desk) -> Scene:
        heard, line = self._heard, self._daemon.config.current.lines.get(self._heard.line)
        willing = line and not Contact(self._journal, line, heard.sender).opted_out
        run = replace(self._run, thread=replace(self._run.thread, remote=True))
        return Scene(
            desk, heard, self._state(), run, bool(willing) and messages.is_number(heard.sender)
        )

    def _state(self) -> State:
        """A call starts afresh, as anyone can put a number on one."""
        for job in reversed(self._earlier):
            heard, decision = Heard.by(self._journal, job.id), Decision.by(self._journal, job.id)
            if not (heard and decision) or self._run.now - _made(job) > _FORGETS:
                break
            if heard.call == self._heard.call and heard.kind != "undelivered":
                return decision.state
        return State()

    async def _decide(self, scene: Scene | None) -> Decision:
        heard, door, job = self._heard, self._desks.door, self._job
        said = heard.text or "They called."
        if heard.kind == "opt_out":
            # A bare "Cancel" opts them out too, and may have been meant for a booking.
            note = f"They have opted out of texts, by writing: {said}"
            return Decision(outcome="noted", topic=heard.kind, for_owner=note)
        if heard.kind in ("reply", "opt_in"):
            return Decision(outcome="noted", topic=heard.kind)
        if heard.kind == "undelivered":
            return Decision(
                outcome="noted", topic=heard.kind, for_owner=f"It did not arrive: {said}"
            )
        if heard.over_limit:
            told = any(self._outcome(each) == "limited" for each in self._earlier[-1:])
            note = f"A limit on messages is reached, so this and the next get no answer: {said}"
            return Decision(outcome="limited", then="hang_up", for_owner=note * (not told))
        silenced = heard.call and not self._desks.rule(self._name)
        if not scene or silenced or door.taken_for(job.conversation):
            return Decision(outcome="left", then="transfer", for_owner=said)
        if not (heard.call or scene.textable):
            return Decision(outcome="left", for_owner=f"They cannot be answered by text: {said}")
        waited = (datetime.now(UTC) - scene.now).total_seconds()
        if heard.call and heard.kind != "missed" and waited > scene.desk.limits.call_seconds:
            note = f"Equerry was too busy to answer in time. {said}"
            return Decision(outcome="escalated", topic="late", then="transfer", for_owner=note)
        self._cap(scene.desk)
        decision = await dialogue.decide(scene, self._desks.vectors)
        if decision.drafts and not heard.call and self._has_been_told():
            # They know that someone will get back to them.
            return decision.model_copy(update={"say": ""})
        return decision

    def _outcome(self, job: Job) -> str | None:
        return decision.outcome if (decision := Decision.by(self._journal, job.id)) else None

    def _has_been_told(self) -> bool:
        waiting = (job for job in self._earlier if job.status == "waiting_human")
        recent = (job for job in waiting if self._run.now - _made(job) < _FORGETS)
        return any(self._outcome(job) in ("drafted", "escalated") for job in recent)

    def _cap(self, desk: Desk) -> None:
        """To what is left today for this sender, and for the desk."""
        job, limits, since = self._job, desk.limits, datetime.now(UTC) - timedelta(days=1)
        use = self._journal.desks.use
        own = limits.cost_per_day - use(self._name, since, job.conversation).cost
        left = min(own, limits.desk_cost_per_day - use(self._name, since).cost)
        self._journal.jobs.cap(job.id, max(0, left) + job.cost)

    async def _act(self, scene: Scene, decision: Decision) -> None:
        if decision.say and not decision.spoken:
            await self._send("say", decision.say)
        if decision.text:
            await self._send("text", decision.text)
        if decision.drafts and not self._has_made("reply"):
            lines = records.spoken_lines(self._journal, self._earlier)[-_EARLIER_LINES:]
            note = f"escalated: {decision.topic}" if decision.outcome == "escalated" else "a draft"
            draft = await drafting.reply(scene, lines)
            await self._send("reply", draft.text, note, draft.warning)
        if decision.request:
            await self._ask_owner(scene, decision.request)

    def _has_made(self, key: str) -> bool:
        path, progress = self._run.within(key).path, self._run.progress
        return path in progress.changes or path in progress.results

    async def _send(self, key: str, text: str, note: str = "", warning: str = "") -> None:
        """Without a `note` it is a template, which the desk's standing approval covers."""
        try:
            arguments = {"text": text} | ({} if note else {"template": True})
            await self._run.within(key).call(
                "message_answer", arguments, note=note, warning=warning
            )
        except EquerryError as error:
            self._troubles.append(error.message)

    async def _ask_owner(self, scene: Scene, request: Request) -> None:
        note, run = f"asked for by {self._heard.sender}", scene.run.within("booking")
        try:
            await run.call(request.tool, request.arguments, note=note, wait=True)
        except EquerryError as error:
            self._troubles += [error.message] * (not isinstance(error, Full))
        entries = self._journal.changes.of_job(self._job.id)
        made = next((each for each in entries if each.call == run.path), None)
        if made and (made.revision or made.status in ("partial", "unknown")):
            self._troubles.append("The caller has not been told. Use `equerry desk reply`.")
        elif scene.textable:
            done = made and made.status == "done"
            await self._send("settled", request.done if done else request.not_done)

    async def _own_reply(self) -> None:
        journal, job, door = self._journal, self._job, self._desks.door
        if not journal.changes.of_job(job.id):
            arguments = {"text": self._heard.text}
            result = await self._daemon.gate.call(OWNER, "message_answer", arguments, job, "reply")
            self._troubles += [result.words] * bool(result.error)
        if any(entry.status == "done" for entry in journal.changes.of_job(job.id)):
            door.take_over(job.conversation, max(OWNER_SECONDS, door.taken_for(job.conversation)))
            for entry in (e for each in self._earlier for e in journal.changes.of_job(each.id)):
                if entry.status == "proposed" and entry.tool == "message_answer":
                    self._daemon.answers.retract(entry.id, "The owner has answered them.")


def _made(job: Job) -> datetime:
    return datetime.fromisoformat(job.created)
