"""The world as its disk and its servers hold it, read past Equerry: compared, and put back."""

import email
import email.policy
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import Any

from tui.demo.stage import Stage

# One difference between two states: `what`, and the fields of the thing.
Effect = dict[str, str]
# By relative path. None is a folder.
_Tree = dict[str, bytes | None]
# For each mail folder, its messages with their flags.
_Mailbox = dict[str, list[tuple[bytes, tuple[bytes, ...]]]]


@dataclass(frozen=True)
class State:
    documents: _Tree
    calendar: _Tree
    mailbox: _Mailbox

    @classmethod
    def of(cls, stage: Stage) -> "State":
        events = {n: data for n, data in _tree(stage.diary).items() if n.endswith(".ics")}
        return cls(_tree(stage.documents), _without_cache(events), _mailbox(stage))

    def restore(self, stage: Stage, now: "State") -> None:
        _restore_tree(stage.documents, self.documents, now.documents)
        _restore_tree(stage.diary, self.calendar, now.calendar)
        with stage.mailbox() as imap:
            for folder, messages in sorted(now.mailbox.items(), reverse=True):
                if folder not in self.mailbox:
                    imap.delete_folder(folder)
                elif messages != self.mailbox[folder]:
                    imap.select_folder(folder)
                    imap.delete_messages(imap.search())
                    imap.close_folder()
                    for message, flags in self.mailbox[folder]:
                        imap.append(folder, message, flags)


def effects(before: State, after: State, sent: list[Any], zone: tzinfo) -> list[Effect]:
    """`sent` is what the SMTP server received in between."""
    return [
        *_of_files(before.documents, after.documents),
        *({**_letter(data), "what": "mail sent", "to": ", ".join(sorted(to))} for to, data in sent),
        *_of_mail(before.mailbox, after.mailbox, {_id(data) for _, data in sent}),
        *_of_events(_entries(before.calendar, zone), _entries(after.calendar, zone)),
    ]


def _tree(root: Path) -> _Tree:
    tree: _Tree = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in (*folders, *files)):
            # A command may leave a link or a pipe, which must not be followed or opened.
            plain = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
            other = None if path.is_dir() and not path.is_symlink() else b""
            tree[str(path.relative_to(root))] = path.read_bytes() if plain else other
    return tree


def _without_cache(tree: _Tree) -> _Tree:
    return {name: data for name, data in tree.items() if ".Radicale" not in name}


def _restore_tree(root: Path, wanted: _Tree, now: _Tree) -> None:
    for name in sorted(now, reverse=True):
        if name not in wanted or wanted[name] != now[name]:
            (shutil.rmtree if now[name] is None else os.unlink)(root / name)
    for name, data in sorted(wanted.items()):
        if data is None:
            (root / name).mkdir(exist_ok=True)
        elif now.get(name) != data:
            (root / name).write_bytes(data)


def _of_files(before: _Tree, after: _Tree) -> Iterator[Effect]:
    names = sorted({*before, *after})
    for name in names:
        if name in before and name in after and before[name] == after[name]:
            continue
        how = "added" if name not in before else "changed" if name in after else "removed"
        if (data := after.get(name, before.get(name))) is not None:
            yield {"what": f"file {how}", "path": name, "text": data.decode(errors="replace")}
        # A folder that comes or goes with its files is no change of its own.
        elif not any(other.startswith(f"{name}/") for other in names):
            yield {"what": f"folder {how}", "path": name}


def _mailbox(stage: Stage) -> _Mailbox:
    found: _Mailbox = {}
    with stage.mailbox() as imap:
        for *_, folder in imap.list_folders():
            imap.select_folder(folder, readonly=True)
            found[folder] = [
                (got[b"BODY[]"], tuple(sorted(set(got[b"FLAGS"]) - {b"\\Recent"})))
                for _, got in sorted(imap.fetch(imap.search(), ["BODY.PEEK[]", "FLAGS"]).items())
            ]
    return found


def _id(data: bytes) -> str:
    return str(email.message_from_bytes(data)["Message-ID"]).strip()


def _letter(data: bytes) -> Effect:
    message = email.message_from_bytes(data, policy=email.policy.default)
    texts = (p.get_content() for p in message.walk() if p.get_content_type() == "text/plain")
    return {
        "subject": str(message["Subject"] or ""),
        "to": str(message["To"] or ""),
        "body": "\n".join(texts).replace("\r\n", "\n"),
        "attachments": ", ".join(filter(None, (part.get_filename() for part in message.walk()))),
    }


def _of_mail(before: _Mailbox, after: _Mailbox, sent: set[str]) -> Iterator[Effect]:
    def letters(mailbox: _Mailbox) -> dict[str, Effect]:
        return {
            _id(data): {**_letter(data), "folder": folder, "flags": _marks(flags)}
            for folder, messages in mailbox.items()
            for data, flags in messages
        }

    old, new = letters(before), letters(after)
    for id, letter in (old | new).items():
        if id not in new:
            yield {"what": "mail removed", **letter}
        elif id not in old and id not in sent:
            yield {"what": "mail added", **letter}
        elif id in old and old[id] != letter:
            moved = old[id]["folder"] != letter["folder"]
            yield {"what": "mail moved" if moved else "mail marked", **letter}
    for folder in after.keys() - before.keys():
        if not after[folder]:
            yield {"what": "mailbox added", "folder": folder}


def _marks(flags: tuple[bytes, ...]) -> str:
    """Those that an owner sets. A reply marks its original as answered, which is no change."""
    return ("read" if b"\\Seen" in flags else "unread") + " flagged" * (b"\\Flagged" in flags)


def _entries(calendar: _Tree, zone: tzinfo) -> dict[tuple[str, str], Effect]:
    """By UID and, for an exception to a series, the occurrence that it replaces."""
    import icalendar

    def when(value: Any) -> str:
        moment: date | None = value.dt if value else None
        if isinstance(moment, datetime):
            return f"{moment.astimezone(zone) if moment.tzinfo else moment:%Y-%m-%d %H:%M}"
        return str(moment or "")

    def every(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value] * bool(value)

    found: dict[tuple[str, str], Effect] = {}
    for data in filter(None, calendar.values()):
        for entry in icalendar.Calendar.from_ical(data).walk():
            if entry.name not in ("VEVENT", "VTODO"):
                continue
            texts = {"title": "SUMMARY", "location": "LOCATION", "description": "DESCRIPTION"}
            times = {"start": "DTSTART", "end": "DTEND", "due": "DUE"}
            fields = {
                "what": entry.name[1:].lower(),
                **{field: str(entry.get(name, "")) for field, name in texts.items()},
                **{field: when(entry.get(name)) for field, name in times.items()},
                "attendees": ", ".join(map(str, every(entry.get("ATTENDEE")))),
                "repeat": "".join(rule.to_ical().decode() for rule in every(entry.get("RRULE"))),
                "status": str(entry.get("STATUS", "")),
            }
            uid = str(entry["UID"])
            found[uid, when(entry.get("RECURRENCE-ID"))] = fields
            for skipped in (day for line in every(entry.get("EXDATE")) for day in line.dts):
                found[uid, when(skipped)] = {**fields, "start": when(skipped), "status": "skipped"}
    return found


def _of_events(
    old: dict[tuple[str, str], Effect], new: dict[tuple[str, str], Effect]
) -> Iterator[Effect]:
    for key, entry in (old | new).items():
        if old.get(key) != new.get(key):
            gone = key not in new or entry["status"] == "skipped"
            how = "removed" if gone else "changed" if (key[0], "") in old else "added"
            yield {**entry, "what": f"{entry['what']} {how}"}
