"""Brings the chat up to date with the journal. What was told is marked once it has been sent, so
an outage or a restart loses nothing, and at worst repeats a message."""

from datetime import UTC, datetime, timedelta

from assistant.channels.telegram import cards
from assistant.channels.telegram.chat import VIA, Chat
from assistant.jobs import waiting
from assistant.journal import notices
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from capabilities import trace
from capabilities.changes import OPEN
from capabilities.jobs import ENDED, NOTHING_CHANGED
from capabilities.text import one_line

# The keyboard and the desktop get this long to deal with what is theirs.
GRACE = timedelta(seconds=60)
# Of one job's changes. The next come as these are answered.
CARDS_AT_ONCE = 5

_STEPS_SHOWN = 6
_LONGEST_ANSWER = 20_000


def _is_recent(time: str) -> bool:
    return datetime.now(UTC) - datetime.fromisoformat(time) < GRACE


def _withheld(job: Job) -> str:
    return f"Job {job.id} has news that may be local-only. At your computer: equerry show {job.id}"


class Teller:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._journal, self._daemon = chat, chat.journal, chat.daemon
        # For each job at work, the message that shows its steps, and its text.
        self._progress: dict[str, tuple[int, str]] = {}
        # Something has been put off, so the clock must be looked at again.
        self.unfinished = False

    async def tell(self) -> None:
        self.unfinished = False
        await self._outcomes()
        await self._own_jobs()
        await self._cards()
        await self._notices()

    def _later(self, cause: bool) -> bool:
        self.unfinished |= cause
        return cause

    async def _outcomes(self) -> None:
        """Of the changes that were answered here."""
        chat, pairing = self._chat, self._chat.pairing
        for entry in map(self._journal.changes.get, pairing.state.get("watched", ())):
            if entry.status not in OPEN:
                said = {"status": entry.status, "outcome": entry.outcome()}
                text = trace.outcome_line(said).text if chat.may_see(entry) else f"{entry.state}."
                await chat.say(text, about=entry.job)
                pairing.update(watched=[id for id in pairing.state["watched"] if id != entry.id])

    async def _own_jobs(self) -> None:
        chat, all_told = self._chat, True
        for job in self._journal.jobs.by_way_of(VIA, chat.pairing.state["job"]):
            if job.status in ENDED:
                if not (job.desk or job.forgotten or chat.handled("answer", job.id)):
                    await self._show_steps(job)
                    await chat.say(self._answer(job), about=job.id)
                    chat.mark("answer", job.id)
                self._progress.pop(job.id, None)
            elif not job.desk:
                await self._show_steps(job)
                await self._ask(job)
            if all_told := all_told and job.status in ENDED:
                chat.pairing.update(job=job.number)

    def _answer(self, job: Job) -> str:
        if not self._chat.may_see_job(job):
            return _withheld(job)
        answer = job.answer or ""
        if answer[_LONGEST_ANSWER:]:
            answer = f"{answer[:_LONGEST_ANSWER]}…\n(The rest: equerry show {job.id})"
        flags = self._journal.answers.checked(job.id).get("flags", ())
        lines = [f"⚑ {one_line(flag['text'])}" for flag in flags]
        receipt = self._journal.changes.receipt_of(job.id)
        if lines or receipt != NOTHING_CHANGED:
            lines += [line.text for line in trace.receipt_lines(receipt)]
        return "\n\n".join(filter(None, (answer, "\n".join(lines))))

    async def _show_steps(self, job: Job) -> None:
        chat, shown = self._chat, self._progress.get(job.id)
        if job.status in ENDED and not shown:
            return
        state = "Waiting for you." if job.status == "waiting_human" else "Working…"
        if job.status in ENDED:
            state = "Ended."
        elif self._journal.paused:
            state = "Equerry is paused. This runs after `equerry resume`."
        clause = "job = :job AND type IN ('tool_call', 'plan') AND body IS NOT NULL"
        events = self._journal.events.latest(clause, _STEPS_SHOWN, job=job.id)
        lines = [trace.line_for(e.to_json()) for e in events] if chat.may_see_job(job) else []
        text = "\n".join([*(line.text for line in lines if line), state])
        if not shown:
            id = await chat.say(text, about=job.id, disable_notification=True)
        elif (id := shown[0]) and shown[1] != text:
            await chat.bot.edit(chat.user, id, text)
        self._progress[job.id] = id, text

    async def _ask(self, job: Job) -> None:
        chat, wait = self._chat, waiting.of(self._journal, job)
        if wait and not chat.handled("wait", job.id, wait.kind, wait.call):
            text = wait.text
            if wait.kind != "model":
                text = "\n".join(line.text for line in trace.question_lines(wait.model_dump()))
            await chat.say(text if chat.may_see_job(job) else _withheld(job), about=job.id)
            chat.mark("wait", job.id, wait.kind, wait.call)

    async def _cards(self) -> None:
        chat = self._chat
        for group in self._journal.notices.waiting().values():
            heading = f"One of {len(group):,} that wait: " * (len(group) > CARDS_AT_ONCE)
            for each in group[:CARDS_AT_ONCE]:
                key = "card", each.change, cards.asking(chat, each.change)
                if chat.handled(*key):
                    continue
                entry = self._journal.changes.get(each.change)
                if entry.status == "proposed" and self._is_due(entry):
                    await cards.show(chat, entry, heading)
                    chat.mark(*key)

    def _is_due(self, entry: Entry) -> bool:
        job = self._journal.jobs.get(entry.job) if entry.job else None
        if job and job.status in ("queued", "running"):
            return False
        if job and job.via:
            return True
        at_keyboard = not (job.background or job.desk) if job else entry.caller.by_owner
        if self._later(at_keyboard and _is_recent(entry.created)):
            return False
        muted = "approval" in self._daemon.config.last_good.desktop.mute
        return not (muted or self._later(self._daemon.notices.holds("approval")))

    async def _notices(self) -> None:
        chat, board, all_told = self._chat, self._daemon.notices, True
        for entry in self._journal.notices.after(chat.pairing.state["notice"]):
            told = bool(chat.handled("notice", entry.number))
            if not (told or self._later(board.holds(entry.kind))):
                if text := self._wording(entry):
                    about = None if entry.kind in ("alert", "client") else entry.subject
                    await chat.say(text, about=about)
                chat.mark("notice", entry.number)
                told = True
            # The desktop shows it too, if there is one. If not, it must not count as overdue.
            untaken = not (entry.delivered or entry.closed)
            if told and untaken and (told := not self._later(_is_recent(entry.created))):
                board.acknowledge([entry.number], VIA)
            if all_told := all_told and told:
                chat.pairing.update(notice=entry.number)

    def _wording(self, entry: notices.Entry) -> str | None:
        chat, muted = self._chat, self._daemon.config.last_good.desktop.mute
        words = self._daemon.notices.wording().of(entry)
        if not words or entry.kind in ("approval", *muted):
            return None
        if entry.kind in ("alert", "client"):
            text = "At your computer: equerry report" if chat.has_secrets else words.text
            return f"{words.title}\n{text}"
        job = self._journal.jobs.get(entry.subject)
        if job.via and not job.desk:
            return None
        if not chat.may_see_job(job):
            return _withheld(job)
        return f"{words.title}\n{self._answer(job) if job.status in ENDED else words.text}"
