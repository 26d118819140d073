"""An owner with a source of every kind, and a look at all that a change could have touched."""

import json
import os
import re
import sqlite3
import ssl
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from mcp_servers.kit import trees
from tests.support import diaries, folders, nursery, servers
from tests.support.crashes.traps import TOKEN
from tests.support.owner import Owner
from tests.support.relay import Relay
from tests.support.scripted import Reply, Scripted, call
from tests.support.tap import Tap

# A named command has a fixed text, so its token is fixed too.
NAMED = "zq00000"
UNDO_BYTES = 50_000
_CONFIG = f"send_hold_seconds = 0\n[undo]\nmegabytes = {UNDO_BYTES / 1e6}\n"


class Obedient(Scripted):
    """Makes the call that the goal spells out, and then ends."""

    def next(self, request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return Reply("Over.")
        tool, arguments = json.loads(re.search(r"<<(.*)>>", last["content"])[1])
        return call(tool, **arguments)


class World:
    def __init__(self, stack, traps):
        def folder(place=None):
            return Path(stack.enter_context(tempfile.TemporaryDirectory(dir=place))).resolve()

        servers.program("bwrap")
        root, self.traps, self.far = folder(), traps, folder("/dev/shm")
        self.imap = stack.enter_context(servers.dovecot())
        self._session = stack.enter_context(self.imap.imap())
        self.maildir = stack.enter_context(servers.maildir())
        self.diary = stack.enter_context(diaries.radicale(root / "dav"))
        self.calendars = {
            "Home": self.diary.calendar,
            "Work": self.diary.principal.make_calendar(name="Work"),
        }
        self.site = stack.enter_context(Relay())
        self.list = stack.enter_context(_List(self.imap.authority))
        self.site.rule = self.list.rule = lambda _: (200, {}, b"")
        tap = stack.enter_context(Tap(self.imap, hide=("MOVE",)))
        model = stack.enter_context(Obedient())
        self.owner = owner = stack.enter_context(Owner(root, _CONFIG))
        owner.env["PYTHONPATH"] = f"{traps}{os.pathsep}{nursery.ROOT}"
        self.near, self.log = owner.folder("near", "--write", "--shell"), root / "log"
        owner.json("add", "folder", self.far, "--write")
        owner.json("add", "command", "tally", f"echo {NAMED} >> {self.log}")
        self.imap.deliver(folder="Filed")
        self.imap.deliver(folder="Drafts")
        for name in ("Filed", "Drafts", "Sent"):
            self.maildir.deliver(folder=name)
        self.imap.add_to(owner, "imap")
        tap.add_to(owner, "no-move")
        self.maildir.add_to(owner, "maildir")
        self.diary.add_to(owner, "diary", "--address", servers.ADDRESS)
        owner.add_model(model)

    def deliver(self, account, raw):
        self.maildir.deliver(raw) if account == "maildir" else self._session.append("INBOX", raw)

    def look(self):
        """By token, each thing that bears it and what that holds. Equerry is not asked.

        What cannot be taken back has a name that starts with `out`.
        """
        seen = defaultdict(dict)
        kept = (*self._files(), *self._mail(), *self._events(), *self._memories())
        for name, value in (*kept, *self._out()):
            found = TOKEN.search(name)
            token = found[0] if found else None
            things, name = seen[token], TOKEN.sub("#", name)
            things[name] = sorted([*things.get(name, []), TOKEN.sub("#", value)])
        return seen

    def parts(self, where="1"):
        """Each part that the journal has as begun."""
        sql = f"SELECT body, position FROM parts JOIN changes ON id = change WHERE {where}"
        uri = f"file:{self.owner.home.data}/journal.db?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as db:
            return [json.loads(body)["parts"][at] for body, at in db.execute(sql)]

    def clear(self):
        folders.empty(self.near)
        folders.empty(self.far)
        for entry in list(trees.below(self.maildir.box._path)):
            if Path(entry).parent.name in ("cur", "new"):
                os.unlink(entry)
        for *_, name in self._session.list_folders():
            if self._session.select_folder(name)[b"EXISTS"]:
                self._session.delete_messages(self._session.search())
            self._session.close_folder()
        for _, file in self._stored_events():
            self.diary.dav.request(f"{self.diary.url}{'/'.join(file.parts[-3:])}", "DELETE")
        for taken in (self.imap.received, self.maildir.received, self.site.seen, self.list.seen):
            taken.clear()
        self.log.unlink(missing_ok=True)
        if any(self._memories()):
            self.owner.api.post("memory", "delete", all=True)

    def _files(self):
        for label, root in (("near", self.near), ("far", self.far)):
            for name, (mode, content, _) in folders.tree(root).items():
                yield f"{label}/{name}", "folder" if content is None else f"{mode} {content!r}"

    def _mail(self):
        imap = self._session
        for *_, folder in imap.list_folders():
            yield from [(f"imap {folder}", "folder")] * bool(TOKEN.search(folder))
            imap.select_folder(folder, readonly=True)
            for data in imap.fetch(imap.search("UNDELETED"), ["ENVELOPE", "FLAGS"]).values():
                flags = sorted(set(data[b"FLAGS"]) - {b"\\Recent"})
                yield _filed("imap", folder, data[b"ENVELOPE"].subject.decode(), flags)
            imap.unselect_folder()
        root = self.maildir.box._path
        for entry in trees.below(root):
            name = os.path.relpath(entry, root)
            if TOKEN.search(name) or Path(name).parent.name == "tmp":
                yield f"maildir {name}", "there"
        for folder in ("INBOX", "Filed", "Drafts", "Sent"):
            for mail in self.maildir.holds(folder):
                yield _filed("maildir", folder, mail["Subject"], mail.flags)

    def _stored_events(self):
        """Radicale's own files, which it replaces in one step."""
        for name, calendar in self.calendars.items():
            folder = self.owner.root / "dav/data/collection-root" / calendar.url.path.strip("/")
            yield from ((name, file) for file in folder.glob("*.ics"))

    def _events(self):
        for calendar, file in self._stored_events():
            text = file.read_text().partition("BEGIN:VEVENT")[2]
            title, start = (re.search(f"(?m)^{key}.*:(.*)", text)[1] for key in ("SUMM", "DTSTART"))
            yield f"calendar {calendar} {title}", start

    def _memories(self):
        file = self.owner.home.data / "servers/memory/memories.json"
        for kept in json.loads(file.read_text())["memories"] if file.exists() else ():
            yield f"memory {kept['text']}", kept["kind"]

    def _out(self):
        for recipients, mail in (*self.imap.received, *self.maildir.received):
            parts = (p.get_content() for p in mail.walk() if p.get_content_subtype() == "calendar")
            revision = re.findall(r"SEQUENCE:\d+", "".join(parts))
            yield f"out {mail['Subject']}", f"{recipients} {revision}"
        for request in (*self.site.seen, *self.list.seen):
            yield f"out {request.path}", request.method
        for line in self.log.read_text().split() if self.log.exists() else ():
            yield f"out {line}", "ran"


def _filed(store, folder, subject, flags):
    return f"{'copy' if folder in ('Sent', 'Gesendet') else store} {folder} {subject}", str(flags)


class _List(Relay):
    """A mailing list's site, which speaks TLS."""

    def __init__(self, authority):
        self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._context)
        super().__init__()

    def finish_request(self, request, address):
        with self._context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)

    def handle_error(self, *_):
        """Its clients get killed."""


@contextmanager
def world(traps):
    with ExitStack() as stack:
        yield World(stack, traps)
