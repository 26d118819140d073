"""Answers each of Twilio's requests about a call, and never keeps the line silent for long."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from assistant.channels.heard import Heard
from assistant.channels.twilio import Twiml
from assistant.desks.decision import Decision
from assistant.journal.jobs import Job
from capabilities import hours
from capabilities.jobs import ENDED

if TYPE_CHECKING:
    from assistant.desks.keeping import Desks

# The longest that a request is held, in silence, before the caller is asked to wait.
SILENCE_SECONDS = 1.5
# For a caller with no number: ANONYMOUS, RESTRICTED and so on, as a keypad spells them.
_WITHHELD = ("+266696687", "+7378742833", "+86282452253", "+2562533", "+8656696")
# Beyond the model's time, for a job that is slow to start or to decide.
_MARGIN_SECONDS = 3


class Call:
    def __init__(
        self, desks: "Desks", line: str, url: str, form: Mapping[str, str], query: Mapping[str, str]
    ) -> None:
        self._desks, self._line, self._url, self._form = desks, line, url, form
        self._journal = desks.daemon.journal
        # Each request of a call has a number of its own, by which a repeated one is known.
        self._turn, self._waits = int(query.get("turn", 0)), int(query.get("waits", 0))
        name = desks.on_line(line)
        self._desk = desks.working(name) if name else None
        # What it says are templates, so it is as silent as it would be in writing.
        self._may_speak = bool(name and desks.rule(name)) and not self._journal.paused
        self._twiml = Twiml(self._desk.language) if self._desk else Twiml()

    async def answer(self) -> Twiml:
        form, desk, dialled = self._form, self._desk, self._form.get("DialCallStatus")
        if dialled in ("completed", "answered", "canceled"):
            return self._twiml.hang_up()
        text = form.get("SpeechResult") or form.get("Digits", "")
        kind: Any = "missed" if dialled else "message" if text else "silence"
        sender = "withheld" if form["From"] in _WITHHELD else form["From"]
        said: dict[str, Any] = {
            "line": self._line,
            "sender": sender,
            "text": text,
            "call": form["CallSid"],
        }
        heard = Heard(kind=kind if self._turn else "ring", channel="voice", **said)
        job = self._desks.door.receive(f"{heard.call} {self._turn}", heard)
        if dialled:
            return self._say("no_answer").hang_up()
        if not job:
            return self._end()
        if not (desk and self._may_speak):
            return self._put_through()
        decision = await self._decision(job)
        if decision:
            return self._carry_out(decision)
        waited = (datetime.now(UTC) - datetime.fromisoformat(job.created)).total_seconds()
        if waited > desk.limits.call_seconds + _MARGIN_SECONDS or self._has_ended(job):
            return self._put_through()
        return self._say("wait").redirect(f"{self._url}?turn={self._turn}&waits={self._waits + 1}")

    def _has_ended(self, job: Job) -> bool:
        return self._journal.jobs.get(job.id).status in ENDED

    async def _decision(self, job: Job) -> Decision | None:
        def is_over() -> bool:
            return bool(Decision.by(self._journal, job.id)) or self._has_ended(job)

        await self._desks.door.until(job.id, is_over, SILENCE_SECONDS)
        return Decision.by(self._journal, job.id)

    def _carry_out(self, decision: Decision) -> Twiml:
        if decision.outcome == "limited":
            return self._say("limited").hang_up()
        if decision.then == "transfer":
            return self._put_through(decision.say)
        if decision.then == "hang_up":
            return self._twiml.say(decision.say).hang_up()
        return self._twiml.listen(decision.say, self._next)

    def _put_through(self, said: str = "") -> Twiml:
        """Outside the opening hours nobody is rung, and the owner has a notice of the call."""
        desk, now = self._desk, datetime.now(self._desks.daemon.config.last_good.zone)
        is_open = bool(desk and hours.includes(desk.hours, now))
        if desk and desk.transfer and (said or is_open):
            return (self._twiml.say(said) if said else self._say("transfer")).dial(
                desk.transfer, self._next
            )
        if not self._may_speak:
            return self._end()
        return self._say("passed_on" if is_open else "closed").hang_up()

    def _end(self) -> Twiml:
        return self._twiml.hang_up() if self._turn or self._waits else self._twiml.reject()

    def _say(self, phrase: str) -> Twiml:
        desk = self._desk if self._may_speak else None
        return self._twiml.say(desk.filled(desk.phrase(phrase)) if desk else "")

    @property
    def _next(self) -> str:
        return f"{self._url}?turn={self._turn + 1}"
