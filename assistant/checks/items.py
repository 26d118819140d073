"""The mails, files, events and memories in a tool's result."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from assistant.journal import Journal, blanks
from capabilities.text import one_line

_CONTENT = ("text", "snippet", "body", "description", "location", "attendees")
_OURS = ("files", "mail", "calendar", "memory")


@dataclass(frozen=True)
class Item:
    kind: str
    # What a tool takes to read it again: a path, or an id.
    id: str
    # For the owner.
    name: str
    # What an answer would call it: a file's name, a subject or a title.
    title: str
    # As much as the result had. Empty for a file that was only listed.
    text: str
    sender: str = ""

    def cited(self) -> dict[str, Any]:
        return {"kind": self.kind, "id": self.id, "name": self.name}


def items_in(tool: str, result: Any) -> list[Item]:
    """A third-party tool's fields may mean anything, so only our own servers' count."""
    server = tool.partition("_")[0]
    found = (_item(server, each) for each in _objects(result))
    return [item for item in found if item] if server in _OURS else []


def _objects(result: Any) -> Iterator[dict[str, Any]]:
    if isinstance(result, dict):
        yield result
        for value in result.values():
            if isinstance(value, list):
                yield from (each for each in value if isinstance(each, dict))


def _item(server: str, fields: dict[str, Any]) -> Item | None:
    text = "\n".join(str(fields[name]) for name in _CONTENT if fields.get(name))
    id = str(fields.get("id", ""))
    if server == "files" and (path := fields.get("path")):
        return Item("file", path, path, PurePath(path).name, text)
    if server == "memory":
        return _remembered(fields, id, text)
    sender = fields.get("sender") or ", ".join(fields.get("people", ()))
    who = f" {'from' if 'sender' in fields else 'with'} {one_line(sender, 80)}" * bool(sender)
    if server == "mail" and "subject" in fields:
        subject = fields["subject"]
        name = f"“{one_line(subject, 80)}”{who}, {fields.get('date', '')[:10]}"
        return Item("mail", id, name, subject, f"{subject}\n{sender}\n{text}", sender)
    if server == "mail" and "name" in fields and text:
        name = fields["name"]
        return Item("attachment", name, f"{one_line(name, 80)}{who}", name, text, sender)
    if server == "calendar" and "title" in fields:
        when = str(fields.get("start") or fields.get("due") or "")[:16].replace("T", " ")
        name = f"“{one_line(fields['title'], 80)}”" + f", {when}" * bool(when)
        kind = "event" if "start" in fields else "todo"
        return Item(kind, id, name, fields["title"], f"{fields['title']}\n{text}\n{when[11:]}")
    return None


def _remembered(fields: dict[str, Any], id: str, text: str) -> Item | None:
    """A third-party server may have the memory's name, so the hit must look like ours."""
    if not {"id", "kind", "text", "date", "source", "trusted"} <= fields.keys():
        return None
    if fields["kind"] == "conversation":
        return Item("conversation", id, f"{id}, {str(fields['date'])[:10]}", id, text)
    return Item("memory", id, f"“{one_line(text, 80)}” ({id})", id, text)


def resolved(journal: Journal, citation: dict[str, Any]) -> dict[str, Any]:
    """What an earlier job read is recorded by its place in that job's events, not by name."""
    if "event" not in citation:
        return citation
    said = journal.answers.result(citation["event"])
    found = items_in(said["tool"], said["result"])[citation["place"] :] if said else []
    gone = {"kind": citation["kind"], "id": None, "name": blanks.TEXT}
    return (found[0].cited() if found else gone) | {"listed": False}
