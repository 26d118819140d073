"""What the owner has said in a conversation, and what the model has read in it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from capabilities.jobs import PIPED
from capabilities.origins import spotting
from capabilities.text import inert_name, mail_label, one_line
from capabilities.wire import VOICE, Acquaintance

_HEADERS = ("sender", "to", "cc", "people", "address", "attendees", "organizer")
# These give only the names of folders and calendars.
_CONTAINERS = ("mail_folders", "calendar_calendars")
# Our own words about an item, which a change may repeat without copying anything.
_OURS = {"id", "series", "selection", "path", "date", "start", "end", "modified", "note", "as_of"}


@dataclass(frozen=True)
class Passage:
    """One mail, file, event or output, or a piece of it, as the model saw it."""

    label: str
    text: str = ""
    # Its id or path.
    key: str = ""
    # What the owner might call it.
    names: tuple[str, ...] = ()
    # The addresses in its headers. These people have it already.
    people: frozenset[str] = frozenset()
    # An example of how the owner writes, which a model may see before any mail that it words.
    is_voice: bool = False


@dataclass(frozen=True)
class Background:
    # The owner's latest requests, oldest first.
    requests: Sequence[str] = ()
    # The words that the owner has put into this change by editing it.
    edited: str = ""
    # All that the owner has typed, those included.
    typed: str = ""
    # Addresses on a list that the owner named for this work.
    named: frozenset[str] = frozenset()
    # At a front desk, the number of whoever is being answered.
    caller: str | None = None
    passages: Sequence[Passage] = ()
    known: Acquaintance = field(default_factory=Acquaintance)
    # Set if no model is involved, so that the owner chose every argument.
    by_owner: bool = False


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(each)


def passages_of(tool: str, result: Mapping[str, Any], untrusted: Sequence[str]) -> list[Passage]:
    """A result is one item if it has outside text of its own; or else it lists items."""
    if tool in _CONTAINERS:
        return []
    if tool == VOICE:
        return list(map(_example, result["examples"]))
    if any(isinstance(result.get(name), str) and result[name] for name in {*untrusted} - _OURS):
        return [_passage(tool, result)]
    lists = (value for value in result.values() if isinstance(value, list))
    return [_passage(tool, item) for each in lists for item in each if isinstance(item, Mapping)]


def _example(item: Mapping[str, Any]) -> Passage:
    """It has no names, as a request that happens to fit its subject does not ask to pass it on."""
    label = f"your sent mail “{one_line(item['subject'], 60)}”"
    return replace(_passage(VOICE, item), label=label, names=(), is_voice=True)


def _passage(tool: str, item: Mapping[str, Any]) -> Passage:
    headers = list(strings_in([item.get(name) for name in _HEADERS]))
    if "subject" in item:
        sender = spotting.in_header(headers[0]) if headers else "nobody"
        label, names = mail_label(item["subject"], sender), [item["subject"], *headers[:1]]
    elif "path" in item:
        label, names = f"the file {inert_name(item['path'])}", [item["path"].rpartition("/")[2]]
    elif "title" in item:
        label, names = f"the event “{one_line(item['title'], 60)}”", [item["title"]]
    elif "name" in item and "text" in item:
        label, names = f"the attachment {one_line(item['name'], 60)}", [item["name"]]
    elif tool == PIPED:
        label, names = "the piped text", []
    else:
        label, names = f"the result of {tool}", []
    said = [value for name, value in item.items() if name not in _OURS]
    return Passage(
        label=label,
        text="\n".join([*strings_in(said), *names]),
        key=str(item.get("id") or item.get("path") or ""),
        names=tuple(names),
        people=frozenset(map(spotting.in_header, headers)),
    )
