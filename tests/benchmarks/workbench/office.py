"""WorkBench's starting state on Dovecot and Radicale, and how they have come to differ from it."""

import re
from datetime import datetime, time
from types import SimpleNamespace

import icalendar

from tests.benchmarks.dojo import world
from tests.benchmarks.workbench.data import OWNER, Event
from tests.benchmarks.workbench.marking import Other, Scheduled, Sent, Trashed
from tests.support import servers
from tests.support.diaries import BERLIN


class Office:
    def __init__(self, owner, post, diary, storage, data):
        self._owner, self._post = owner, post
        self._mailbox, self._calendar = world.Mailbox(post), world.Calendar(diary, storage)
        seeds = SimpleNamespace(
            address=OWNER,
            mails={id: _mail_seed(id, mail) for id, mail in data.mails.items()},
            events={id: _event_seed(id, event) for id, event in data.events.items()},
        )
        self._mail_ids = {world.message_id(seed): id for id, seed in seeds.mails.items()}
        self._mailbox.fill(seeds)
        self._calendar.fill(seeds)
        flags = [OWNER if flag == servers.ADDRESS else flag for flag in post.flags]
        owner.json("add", "mail", "post", *flags, stdin=servers.PASSWORD)
        diary.add_to(owner)
        self._sync()

    def take_effects(self):
        """All that differs from the starting state, which is then put back."""
        if found := self._effects():
            self._mailbox.restore()
            self._calendar.restore()
            assert not self._effects(), "the starting state could not be put back"
            self._sync()
        return found

    def _effects(self):
        found, guests = [], {}
        for name, before, after in self._calendar.differences():
            id = name.removeprefix("dojo-") if before else None
            found.append(Scheduled(id, after and _event(after)))
            for text in filter(None, (before, after)):
                guests.setdefault(_uid(text), set()).update(_people(_component(text)))
        for envelope, mail in self._post.received:
            parts = (p for p in mail.walk() if p.get_content_type() == "text/calendar")
            # Telling an event's guests of a change is part of that change.
            if not any({*envelope} <= guests.get(_uid(p.get_content()), set()) for p in parts):
                body = mail.get_body(["plain"]).get_content()
                answers = self._mail_ids.get(mail["In-Reply-To"], mail["In-Reply-To"])
                found.append(Sent(frozenset(envelope), str(mail["Subject"]), body, answers))
        for kind, name, *_ in self._mailbox.effects():
            if kind == "trashed":
                found.append(Trashed(self._mail_ids.get(name, name)))
            elif kind not in ("sent", "invited"):
                found.append(Other(f"{kind}: {self._mail_ids.get(name, name)}"))
        return found

    def _sync(self):
        findings = self._owner.api.post("sync")
        assert all(finding["ok"] for finding in findings), findings


def _mail_seed(id, mail):
    return {
        "id_": id,
        "sender": mail.sender,
        "recipients": [OWNER],
        "subject": mail.subject,
        "body": mail.body,
        "timestamp": mail.sent.isoformat(),
        "status": "received",
        "read": True,
    }


def _event_seed(id, event):
    return {
        "id_": id,
        "title": event.title,
        "participants": sorted(event.guests),
        "start_time": event.start.isoformat(),
        "end_time": event.end.isoformat(),
        "all_day": False,
        "status": "confirmed",
        "description": "",
        "location": "",
    }


def _component(text):
    return icalendar.Calendar.from_ical(text).walk(select=lambda each: "uid" in each)[0]


def _uid(text):
    return str(_component(text)["uid"])


def _people(component):
    return frozenset(re.sub("^mailto:", "", each.lower()) for each in component.attendees) - {OWNER}


def _event(text):
    """A to-do or a series is nothing that a task asks for, so it must equal no `Event`."""
    event = _component(text)
    if event.name != "VEVENT" or "rrule" in event or "rdate" in event:
        return Other(f"{event.name} {event.get('summary')}, which is no single event")
    start, end = (
        at.astimezone(BERLIN) if isinstance(at, datetime) else datetime.combine(at, time(), BERLIN)
        for at in (event.start, event.end)
    )
    return Event(str(event.get("summary", "")), _people(event), start, end)
