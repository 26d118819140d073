"""What one part of a change does to the calendar, and how the owner is shown that."""

import re

from capabilities.records import Record
from mcp_servers.calendar.accounts import Place
from mcp_servers.kit.blobs import digest
from mcp_servers.kit.ical import reading
from mcp_servers.kit.ical.lines import Component

# An event or a to-do in words, by label.
Card = dict[str, str]


class Write(Record):
    """One resource goes from `old` to `new`. None is no resource."""

    account: str
    calendar: str
    url: str
    old: str | None
    new: str | None

    @classmethod
    def to(cls, place: Place, url: str, old: str | None, new: Component | None) -> "Write":
        account, calendar = place.account.name, place.calendar.url
        text = new.written() if new else None
        return cls(account=account, calendar=calendar, url=url, old=old, new=text)

    @classmethod
    def adding(cls, place: Place, new: Component) -> "Write":
        """Named by its UID where that is plain, since Google would rename it so."""
        uid = new.inside(*reading.ITEMS)[0].text("UID")
        name = (
            uid if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9@_.-]{,199}", uid) else digest(uid.encode())
        )
        return cls.to(place, f"{place.calendar.url}{name}.ics", None, new)


class Shown(Record):
    before: Card | None
    after: Card | None
    # Which occurrences are meant, for a series.
    extent: str = ""
    # Further lines for the preview, such as clashes.
    remarks: tuple[str, ...] = ()


class Edit(Record):
    """All the writes for one event. They are checked together, and made in order."""

    writes: tuple[Write, ...]
    shown: tuple[Shown, ...]
    # No mail goes out for it, though a server that schedules may still send some.
    quiet: bool = False
    # Goes with the owner's answer to an invitation.
    comment: str = ""
    # For an answer to a mailed update: the event as its organiser has it, not yet answered.
    asked: str | None = None
    undoing: bool = False
