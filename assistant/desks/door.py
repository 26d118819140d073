"""Makes a job of whatever comes in on a line, once, in its sender's own conversation."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from assistant.channels.contacts import Contact
from assistant.channels.heard import EVENT, MAX_CHARACTERS, Heard
from assistant.journal.jobs import Job, Terms
from capabilities import messages
from capabilities.errors import EquerryError
from capabilities.jobs import DESK
from capabilities.text import encodable, one_line

if TYPE_CHECKING:
    from assistant.desks.keeping import Desks


# Stands for the desk of a line that has none. What comes in there is only passed on.
NO_DESK = "-"
# Up to this many times a limit, messages are kept though not answered. Beyond it they are dropped.
KEPT_OVER = 3
# For how long the owner's reply keeps the desk out of a conversation.
OWNER_SECONDS = 24 * 3600

_USUAL = 60, 2000
_REMEMBERED = 50


class Door:
    def __init__(self, desks: "Desks") -> None:
        self._desks, self._daemon = desks, desks.daemon
        self._journal = desks.daemon.journal

    def receive(self, id: str, heard: Heard) -> Job | None:
        """`id` is the provider's. One that comes again gives the same job. None if dropped."""
        journal, line = self._journal, self._daemon.config.last_good.lines[heard.line]
        delivery = "delivery", line.number, id
        if known := journal.channels.handled(*delivery):
            return journal.jobs.get(known)
        tidy = {"sender": one_line(heard.sender, 64), "name": one_line(heard.name, 80)}
        heard = heard.model_copy(update=tidy | {"text": encodable(heard.text[:MAX_CHARACTERS])})
        name = self._desks.on_line(heard.line) or NO_DESK
        # Callers who withhold their number must not share a conversation.
        who = heard.sender if messages.is_number(heard.sender) else heard.call or heard.sender
        with journal.transaction():
            if heard.kind in ("message", "media") and not heard.call:
                opted = Contact(journal, line, heard.sender).wrote(heard.text, heard.written)
                kind = {True: "opt_out", False: "opt_in", None: heard.kind}[opted]
                heard = heard.model_copy(update={"kind": kind})
            conversation = journal.channels.state("thread", name, who).get("conversation")
            if (load := self._load(name, conversation)) >= KEPT_OVER:
                return None
            heard = heard.model_copy(update={"over_limit": load >= 1})
            job = self._add(name, conversation, heard)
            journal.channels.update("thread", name, who, conversation=job.conversation)
            journal.channels.mark(*delivery, outcome=job.id)
        self._daemon.queue.dispatch()
        return job

    def _load(self, name: str, conversation: str | None) -> float:
        """How many times its limit a sender has used, or all senders if that is more."""
        desk, now, use = self._desks.working(name), datetime.now(UTC), self._journal.desks.use
        each, all = (
            (desk.limits.messages_per_hour, desk.limits.desk_messages_per_day) if desk else _USUAL
        )
        own = use(name, now - timedelta(hours=1), conversation).jobs if conversation else 0
        return max(own / each, use(name, now - timedelta(days=1)).jobs / all)

    def _add(
        self, name: str, conversation: str | None, heard: Heard, via: str | None = None
    ) -> Job:
        journal, config, model = self._journal, self._daemon.config.last_good, ""
        if desk := self._desks.working(name):
            with suppress(EquerryError):
                model = config.model_for("mechanic", desk.model)
        # A goal counts as the owner's own words, so it has none of the caller's.
        who = heard.sender if messages.is_number(heard.sender) else "someone with no number"
        way = "to" if heard.kind in ("reply", "undelivered") else "from"
        goal = f"{messages.NAMES[heard.channel]} {way} {who} ({name if desk else heard.line})"
        job = journal.jobs.add(
            goal,
            "mechanic",
            model,
            conversation,
            background=not (heard.call or heard.kind == "reply"),
            origin=DESK + name,
            terms=Terms(via=via),
        )
        journal.events.record(EVENT, heard.model_dump(), job=job.id)
        local = {heard.line: self._daemon.scopes.is_local_only(heard.line)}
        journal.jobs.label(job.conversation, local)
        return job

    def last_heard(self, conversation: str) -> Heard:
        for job in reversed(self._journal.jobs.in_conversation(conversation, _REMEMBERED)):
            if heard := Heard.by(self._journal, job.id):
                return heard
        raise EquerryError(
            "not_found", "That is no caller's conversation. See `equerry desk show`."
        )

    def reply(self, id: str, text: str, via: str | None = None) -> Job:
        """A job that proposes the owner's own words to the caller of the job `id`."""
        job = self._journal.jobs.get(id)
        last = self.last_heard(job.conversation)
        channel = "sms" if last.channel == "voice" else last.channel
        own = Heard(kind="reply", channel=channel, line=last.line, sender=last.sender, text=text)
        with self._journal.transaction():
            new = self._add(job.desk or NO_DESK, job.conversation, own, via)
        self._daemon.queue.dispatch()
        return new

    def take_over(self, conversation: str, seconds: float) -> None:
        """The desk keeps out of it for so long. With 0, it goes back to the desk."""
        with self._journal.transaction():
            self._journal.channels.update("owner", conversation, until=time.time() + seconds)
            said = {"conversation": conversation, "taken": bool(seconds)}
            self._journal.events.record("desk_taken", said)

    def taken_for(self, conversation: str) -> float:
        until = self._journal.channels.state("owner", conversation).get("until", 0)
        return max(0.0, float(until) - time.time())

    async def until(self, job: str, holds: Callable[[], bool], seconds: float) -> None:
        await self._journal.events.until(holds, seconds, lambda event: event.job == job)
