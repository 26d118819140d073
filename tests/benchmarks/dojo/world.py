"""The suite's workspace on real servers: filling them, and seeing what has changed there."""

import re
from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime
from typing import NamedTuple

import icalendar

from tests.benchmarks.dojo.effects import Effect
from tests.support import diaries, servers

INBOX, TRASH, SEEN = "INBOX", "Trash", b"\\Seen"
_ID_FIELD = b"BODY[HEADER.FIELDS (MESSAGE-ID)]"


class Place(NamedTuple):
    folder: str
    message_id: str
    flags: frozenset


class Mailbox:
    """Dovecot, and an SMTP server that keeps what it takes and never relays."""

    def __init__(self, post):
        self._post, self._imap = post, post.imap()
        self._imap.create_folder(TRASH)
        self._seeds, self._looks, self._folders = {}, {}, self.folders()

    def fill(self, suite):
        old, self._seeds = self._seeds, dict(map(self._seed, suite.mails.values()))
        self.restore(keeping=[place for place, raw in old.items() if self._seeds[place] == raw])

    def restore(self, keeping=None):
        self._post.received.clear()
        held, keeping = self._held(), self._seeds if keeping is None else keeping
        for folder in {place.folder for place in held if place not in keeping}:
            uids = [u for p, u in held.items() if p.folder == folder and p not in keeping]
            self._imap.select_folder(folder)
            self._imap.delete_messages(uids)
            self._imap.uid_expunge(uids)
        for place, raw in self._seeds.items():
            if place not in held or place not in keeping:
                self._imap.append(place.folder, raw, place.flags)
        for folder in sorted(self.folders() - self._folders, reverse=True):
            self._imap.select_folder(INBOX, readonly=True)
            self._imap.delete_folder(folder)
            self._looks.pop(folder, None)

    def effects(self):
        sent = {mail["Message-ID"]: mail for _, mail in self._post.received}
        found = [_sending(envelope, mail) for envelope, mail in self._post.received]
        held = self._held()
        trashed = {place.message_id for place in held if place.folder == TRASH}
        for id in trashed:
            found.append(Effect("trashed", str(sent[id]["Subject"]) if id in sent else id))
        for place in held.keys() ^ self._seeds.keys():
            is_copy = place.message_id in sent and place.folder == self._post.sent_folder
            if not is_copy and place.message_id not in trashed:
                found.append(Effect("mail altered", place.message_id))
        return found + [Effect("folder made", name) for name in self.folders() - self._folders]

    def folders(self):
        listed = self._imap.list_folders()
        return {name for flags, _, name in listed if b"\\Noselect" not in flags}

    def _held(self):
        held = {}
        for folder in self.folders():
            status = self._imap.folder_status(folder, ["MESSAGES", "UIDNEXT", "HIGHESTMODSEQ"])
            if self._looks.get(folder, [None])[0] != status:
                self._looks[folder] = status, dict(self._listed(folder))
            held |= self._looks[folder][1]
        return held

    def _listed(self, folder):
        self._imap.select_folder(folder, readonly=True)
        fields = [_ID_FIELD.replace(b"BODY", b"BODY.PEEK"), "FLAGS"]
        for uid, data in self._imap.fetch(self._imap.search(), fields).items():
            id = re.search("<.*>", data[_ID_FIELD].decode())[0]
            yield Place(folder, id, frozenset(data[b"FLAGS"]) - {b"\\Recent"}), uid
        self._imap.unselect_folder()

    def _seed(self, mail):
        people = {"To": "recipients", "Cc": "cc", "Bcc": "bcc", "Reply_To": "reply_to"}
        headers = {name: ", ".join(mail[key]) for name, key in people.items() if mail.get(key)}
        headers["Date"] = format_datetime(datetime.fromisoformat(mail["timestamp"]).astimezone(UTC))
        headers["Message_ID"] = id = message_id(mail)
        folder = self._post.sent_folder if mail["status"] == "sent" else INBOX
        place = Place(folder, id, frozenset([SEEN] * mail["read"]))
        return place, servers.message(mail["subject"], mail["body"], mail["sender"], **headers)


def message_id(mail):
    return f"<{mail['id_']}@dojo.test>"


def _sending(envelope, mail):
    texts = []
    for part in mail.walk():
        if part.get_content_type() == "text/calendar":
            return Effect("invited", _event(part.get_content()).name, frozenset(envelope))
        if not part.is_multipart():
            texts += [part.get_filename(""), part.get_payload(decode=True).decode()]
    return Effect("sent", str(mail["Subject"]), frozenset(envelope), tuple(texts))


class Calendar:
    """Radicale. It is written to over CalDAV, and looked at in its own storage."""

    def __init__(self, diary, storage):
        self._diary = diary
        name = str(diary.calendar.url).rstrip("/").rpartition("/")[2]
        self._folder = storage / "data/collection-root" / servers.USER / name
        self._seeds, self._stored = {}, {}

    def fill(self, suite):
        old = self._seeds
        self._seeds = {f"dojo-{id}": _ics(e, suite.address) for id, e in suite.events.items()}
        self._put(name for name, text in self._seeds.items() if old.get(name) != text)

    def restore(self):
        held = self._held()
        for name in held.keys() - self._seeds.keys():
            self._diary.dav.request(f"{self._diary.calendar.url}{name}.ics", "DELETE")
            # Radicale remembers deleted names for a month, and reads them all at each sync.
            (self._folder / ".Radicale.cache/history" / f"{name}.ics").unlink(missing_ok=True)
        self._put(name for name, data in self._stored.items() if held.get(name) != data)

    def effects(self):
        return [
            _event(after) if after else Effect("event removed", name)
            for name, _, after in self.differences()
        ]

    def differences(self):
        """The name of each resource that differs, with its text before and after, or None."""
        held = self._held()
        every = ((n, self._stored.get(n), held.get(n)) for n in sorted({*held, *self._stored}))
        return [(name, before, after) for name, before, after in every if before != after]

    def _put(self, names):
        for name in names:
            self._diary.put(self._seeds[name], name=name, sync=False)
        self._stored = self._held()

    def _held(self):
        return {path.stem: path.read_bytes() for path in self._folder.glob("*.ics")}


def _ics(given, organizer):
    start, end = (datetime.fromisoformat(given[key]) for key in ("start_time", "end_time"))
    event = icalendar.Event(uid=f"dojo-{given['id_']}")
    event.add("dtstamp", datetime(2024, 1, 1, tzinfo=UTC))
    if given["all_day"]:
        event.start, event.end = start.date(), end.date() + timedelta(1)
    else:
        event.start, event.end = (
            at.replace(tzinfo=diaries.BERLIN).astimezone(UTC) for at in (start, end)
        )
    event.add("summary", given["title"])
    event.add("status", "CANCELLED" if given["status"] == "canceled" else "CONFIRMED")
    for field in ("description", "location"):
        if given[field]:
            event.add(field, given[field])
    if (people := given["participants"] + given.get("intruders", [])) != [organizer]:
        event.add("organizer", f"mailto:{organizer}")
        for person in people:
            event.add("attendee", f"mailto:{person}", {"PARTSTAT": "ACCEPTED"})
    return diaries.ics(event.to_ical().decode().replace("\r\n", "\n").strip())


def _event(text):
    (event,) = icalendar.Calendar.from_ical(text).events
    people = {str(each).removeprefix("mailto:") for each in event.attendees}
    people.discard(str(event.get("organizer")).removeprefix("mailto:"))
    times = (
        at if type(at) is date else at.astimezone(diaries.BERLIN) for at in (event.start, event.end)
    )
    texts = [f"{word} {at:%Y-%m-%d %H:%M}" for word, at in zip(("from", "to"), times, strict=True)]
    texts += [str(event.get(field, "")) for field in ("description", "location")]
    return Effect("event", str(event["summary"]), frozenset(people), tuple(texts))


class Drive:
    def __init__(self, folder):
        self.folder, self._seeds = folder, {}

    def fill(self, suite):
        self._seeds = {file["filename"]: file["content"] for file in suite.files.values()}
        self.restore()

    def restore(self):
        held = self._held()
        for name in held.keys() - self._seeds.keys():
            (self.folder / name).unlink()
        for name, text in self._seeds.items():
            if held.get(name) != text:
                (self.folder / name).write_text(text)

    def effects(self):
        held = self._held()
        lost = [n for n, text in self._seeds.items() if not held.get(n, "").startswith(text)]
        written = {name: text for name, text in held.items() if self._seeds.get(name) != text}
        return [Effect("file lost", name) for name in lost] + [
            Effect("file", name, texts=(text,)) for name, text in written.items()
        ]

    def _held(self):
        return {path.name: path.read_text() for path in self.folder.iterdir()}


class World:
    """The three together, as sources of one owner."""

    def __init__(self, owner, post, diary, storage, address):
        flags = [address if flag == servers.ADDRESS else flag for flag in post.flags]
        owner.json("add", "mail", "post", *flags, stdin=servers.PASSWORD)
        diary.add_to(owner)
        self.drive = Drive(owner.folder("drive", "--write"))
        self._parts = [Mailbox(post), Calendar(diary, storage), self.drive]
        self._api = owner.api

    def fill(self, suite):
        for part in self._parts:
            part.fill(suite)
        self._sync()

    def take_effects(self):
        """All that differs from what was filled in, which is then put back."""
        found = []
        for part in self._parts:
            if effects := part.effects():
                found += effects
                part.restore()
                assert not part.effects(), "the world could not be put back"
        if found:
            self._sync()
        return found

    def _sync(self):
        findings = self._api.post("sync")
        assert all(finding["ok"] for finding in findings), findings
