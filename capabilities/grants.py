"""Who may reach what: grants, callers, and the verdict on a call."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Literal

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.sources import BY_PATH, MailAccount, Source

Access = Literal["read", "change"]

ASSISTANT = "assistant"

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_LENGTH = r"([0-9]{1,12}(?:\.[0-9]+)?) *([a-z]+) *"
_LONGEST = timedelta(days=3650)


class Grant(Record):
    """Lets `holder` use one server's tools over one source. To change only permits asking."""

    holder: str
    server: str
    source: str
    access: Access = "read"
    until: datetime | None = None

    def permits(self, holder: str, server: str, access: Access, now: datetime) -> bool:
        return (
            (self.holder, self.server) == (holder, server)
            and access in ("read", self.access)
            and (self.until is None or now < self.until)
        )


class Caller(Record):
    """Whose grants a call uses, and whether its result would leave the machine."""

    holder: str = ASSISTANT
    remote: bool = False
    by_owner: bool = False


class Sender(Record):
    """A mail account that can send. Its main address comes first."""

    source: str
    identity: str
    addresses: tuple[str, ...]


class Scope(Record):
    """What one call may touch. The gate works it out; a server refuses a call without one."""

    read: tuple[str, ...] = ()
    change: tuple[str, ...] = ()
    # Folders that the caller may also write to through the files server. The shell mounts the
    # rest read-only, so that a command cannot do what `files_write` may not.
    writable: tuple[str, ...] = ()
    # Paths that do not exist for this caller, even inside a granted folder.
    hidden: tuple[str, ...] = ()
    # For the calendar: the accounts through which the caller may ask to send an invitation.
    senders: tuple[Sender, ...] = ()

    def sources(self, access: Access) -> tuple[str, ...]:
        return self.read if access == "read" else self.change


def scope_for(
    caller: Caller,
    server: str,
    grants: Iterable[Grant],
    sources: Mapping[str, Source],
    now: datetime,
    protected: Iterable[str] = (),
) -> Scope:
    """The caller's live grants on one server, less whatever must stay on this machine."""
    withheld = {name for name, source in sources.items() if caller.remote and source.local_only}
    live = [grant for grant in grants if grant.source in sources and grant.source not in withheld]

    def granted(on: str, access: Access) -> tuple[str, ...]:
        return tuple(sorted({g.source for g in live if g.permits(caller.holder, on, access, now)}))

    hidden = {*protected, *(name for name in withheld if sources[name].kind in BY_PATH)}
    senders = (
        Sender(source=name, identity=account.identity, addresses=account.addresses)
        for name in (granted("mail", "change") if server == "calendar" else ())
        if isinstance(account := sources[name], MailAccount) and account.smtp
    )
    return Scope(
        read=granted(server, "read"),
        change=granted(server, "change"),
        writable=granted("files", "change"),
        hidden=tuple(sorted(hidden)),
        senders=tuple(senders),
    )


_HOW_TO_GRANT = {
    ("files", "read"): "equerry add folder PATH",
    ("files", "change"): "equerry add folder PATH --write",
    ("shell", "change"): "equerry add folder PATH --shell",
    ("mail", "change"): "equerry add mail …",
    ("calendar", "change"): "equerry add calendar NAME --url URL",
}


def require(scope: Scope, server: str, access: Access, sources: Iterable[str] = ()) -> None:
    """The verdict: raises `denied` unless the scope has this access, over each of `sources`."""
    allowed = scope.sources(access)
    missing = [name for name in sources if name not in allowed]
    if allowed and not missing:
        return
    what = ", ".join(missing) or f"anything through the {server} server"
    how = _HOW_TO_GRANT.get((server, access), f"equerry add {server} …")
    raise EquerryError(
        "denied", f"There is no grant to {access} {what}. The owner can give one with `{how}`."
    )


def lasting(text: str) -> timedelta:
    """Reads a length of time, such as `7d`, `90s`, `1h30m` or `2 weeks`."""
    plain = text.strip().lower()
    pieces = re.findall(_LENGTH, plain) if re.fullmatch(f"(?:{_LENGTH})+", plain) else []
    seconds = sum(float(number) * _UNITS.get(unit, 0) for number, unit in pieces)
    if any(unit not in _UNITS for _, unit in pieces) or not 0 < seconds <= _LONGEST.total_seconds():
        raise EquerryError(
            "invalid_argument",
            f"{text[:40]!r} is no length of time above 0 and up to ten years. Give one like 90s, "
            "30m, 12h, 7d or 2w.",
        )
    return timedelta(seconds=seconds)
