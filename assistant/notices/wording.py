"""Words a notice from what the journal holds now, so that `forget` reaches it too."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.journal.notices import Entry, Waiting
from assistant.serving.clients import Clients
from capabilities.grants import ASSISTANT
from capabilities.jobs import ENDED
from capabilities.text import count, inert, one_line, some

_TITLE, _LINE, _TEXT = 70, 120, 1000
_LISTED = 4


class Words(NamedTuple):
    title: str
    text: str
    # The arguments of the command that shows it in full. None at all opens the app.
    opens: tuple[str, ...] = ()
    # A later notice with the same key takes this one's place on the screen.
    key: str = ""
    # It still asks something of the owner, even once they have been told.
    pressing: bool = False
    # False while the job may have more to add.
    ready: bool = True
    # The owner asked for this at a keyboard, and may be about to answer there.
    attended: bool = False


class Wording:
    """For one moment: it reads the waiting changes once."""

    def __init__(self, journal: Journal, clients: Clients, zone: ZoneInfo) -> None:
        self._journal, self._clients, self._zone = journal, clients, zone
        self.waiting = journal.notices.waiting()

    def of(self, entry: Entry) -> Words | None:
        """None if there is nothing left to tell."""
        match entry.kind:
            case "approval":
                changes = self.waiting.get(entry.subject)
                return self.approval(changes) if changes else None
            case "client":
                return self._client(entry.subject)
            case "alert":
                return self._alert(entry)
        job = self._journal.jobs.get(entry.subject)
        return None if job.forgotten else self._job(entry, job)

    def approval(self, changes: Sequence[Waiting]) -> Words:
        first, ready, attended = changes[0], True, False
        who = "" if first.holder == ASSISTANT else first.holder
        if first.job:
            job = self._journal.jobs.get(first.job)
            who, attended = _name(job), not (job.background or job.desk)
            ready = job.status not in ("queued", "running")
        lines = [one_line(each.summary, _LINE) for each in changes[-_LISTED:]]
        lines += [f"and {len(changes) - _LISTED:,} more"] * (len(changes) > _LISTED)
        title = f"Review {count(len(changes), 'change')}" + f": {who}" * bool(who)
        # Changes outside a job have no id in common, so several are reviewed with all the rest.
        target = [first.job] if first.job else [first.change] * (len(changes) == 1)
        opens, key = ("review", *target), f"approval:{first.subject}"
        return Words(one_line(title, _TITLE), "\n".join(lines), opens, key, True, ready, attended)

    def _job(self, entry: Entry, job: Job) -> Words | None:
        def words(verb: str, opens: tuple[str, ...] = ("show", job.id)) -> Words:
            title = one_line(f"{verb}{' (late)' * job.late}: {_name(job)}", _TITLE)
            return Words(title, _cut(job.answer), opens, f"{entry.kind}:{job.id}")

        waits = job.status == "waiting_human" and job.answer is not None
        match entry.kind:
            case "reminder":
                return words("")._replace(title=self._reminder(job))
            case "finished" if job.desk:
                return words("For you", ("desk", "show", job.id))
            case "finished":
                return words("Finished")
            case "failed" if job.status == "succeeded":
                # It is a warning about a routine, and was no work of its own.
                name = (job.origin or "").partition(":")[2]
                return words("", ("routine", "show", name))._replace(
                    title=one_line(job.goal, _TITLE)
                )
            case "failed":
                # What fails every minute takes up one place on the screen.
                return words("Failed")._replace(key=f"failed:{job.origin or job.id}")
            case "question" if waits:
                return words("Question")._replace(pressing=True, attended=not job.background)
            case "stalled" if job.status not in ENDED:
                return words("No model answers")._replace(pressing=True, ready=waits)
        return None

    def _reminder(self, job: Job) -> str:
        fired = datetime.fromisoformat(job.created).astimezone(self._zone)
        now = datetime.now(self._zone)
        if (now - fired).total_seconds() < 120:
            return "Reminder" + " (late)" * job.late
        day = "" if fired.date() == now.date() else f"{fired:%a} {fired.day} {fired:%b}, "
        return f"Reminder{' (late)' * job.late} from {day}{fired:%H:%M}"

    def _client(self, name: str) -> Words | None:
        if not (asked := self._clients.get(name).asked):
            return None
        title, key = one_line(f"New MCP client: {name}", _TITLE), f"client:{name}"
        if wants := self._clients.wants(name):
            text = f"It asks for {some(wants)}, and gets nothing until you allow it."
            return Words(title, text, (), key)
        return Words(title, f"It connected to {some(asked)}.", ("clients",), key)

    def _alert(self, entry: Entry) -> Words | None:
        for event in self._journal.events.read(after=entry.seq - 1, limit=1):
            if said := event.body.get("message"):
                key = f"alert:{entry.subject}"
                return Words("Equerry needs attention", _cut(said), ("report",), key, True)
        return None


def _name(job: Job) -> str:
    kind, _, name = (job.origin or "").partition(":")
    return name if kind == "routine" else job.goal[: _TITLE * 4]


def _cut(text: str | None) -> str:
    text = inert((text or "").replace("\r\n", "\n").strip()[: _TEXT + 1])
    return text if len(text) <= _TEXT else text[: _TEXT - 1] + "…"
