"""Who may reach what: grants, callers, and the verdict on a call."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from capabilities import calculator, memory, privacy, schedules
from capabilities.errors import EquerryError
from capabilities.guarded import guard_of
from capabilities.jobs import DESK, ROUTINE
from capabilities.records import Record
from capabilities.sources import MailAccount, Source

Access = Literal["read", "change"]

ASSISTANT = "assistant"
# Holds what each source was added with, which no grant exceeds. No client can have this name.
ADDED = "(added)"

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
    # If not all of the source: a path inside it, a mail folder's name or a calendar's URL.
    section: str | None = None
    # What the owner calls that calendar.
    title: str | None = None

    @property
    def is_path(self) -> bool:
        return self.source.startswith("/")

    @property
    def root(self) -> str:
        """Its entry in a scope: the folder that it opens, or else its source."""
        return self.section if self.section and self.is_path else self.source

    @property
    def name(self) -> str:
        """As `--scope` takes it."""
        whole = self.is_path or self.section is None
        return self.root if whole else f"{self.source}/{self.title or self.section}"

    def is_live(self, now: datetime) -> bool:
        return self.until is None or now < self.until

    def covers(self, other: "Grant") -> bool:
        """Whether it is over all that `other` is over, whatever the access."""
        if self.is_path:
            return _reached(other.root, [self.root])
        return self.source == other.source and self.section in (None, other.section)

    def permits(self, holder: str, server: str, access: Access, now: datetime) -> bool:
        return (
            (self.holder, self.server) == (holder, server)
            and access in ("read", self.access)
            and self.is_live(now)
        )


class Caller(Record):
    """Whose grants a call uses, and whether its result would leave the machine."""

    holder: str = ASSISTANT
    remote: bool = False
    by_owner: bool = False
    # The routine whose file narrows the holder's grants, and whether this is a dry run of it.
    # Stored callers are compared as JSON, so these appear only if they are set.
    routine: str | None = Field(default=None, exclude_if=lambda name: name is None)
    dry: bool = Field(default=False, exclude_if=lambda dry: not dry)
    # The front desk whose file narrows them.
    desk: str | None = Field(default=None, exclude_if=lambda name: name is None)

    @property
    def asker(self) -> str:
        """Whose standing approvals count. A routine or a desk has its own, and no others."""
        if self.desk:
            return DESK + self.desk
        return ROUTINE + self.routine if self.routine else self.holder

    @property
    def client(self) -> str | None:
        """Its name, if it is an outside client."""
        return None if self.holder == ASSISTANT else self.holder


class Sender(Record):
    """A mail account that can send. Its main address comes first."""

    source: str
    identity: str
    addresses: tuple[str, ...]


class Scope(Record):
    """What one call may touch. The gate works it out; a server refuses a call without one."""

    read: tuple[str, ...] = ()
    change: tuple[str, ...] = ()
    # For an account that is granted in part, those mail folders or calendars. Any other is whole.
    read_sections: dict[str, tuple[str, ...]] = {}
    change_sections: dict[str, tuple[str, ...]] = {}
    # Folders that the caller may also write to through the files server. The shell mounts the
    # rest read-only, so that a command cannot do what `files_write` may not.
    writable: tuple[str, ...] = ()
    # Paths that do not exist for this caller, even inside a granted folder.
    hidden: tuple[str, ...] = ()
    # Whether some source is being kept from this caller as local-only.
    withholds: bool = False
    # For the calendar: the accounts through which the caller may ask to send an invitation.
    senders: tuple[Sender, ...] = ()

    def sources(self, access: Access) -> tuple[str, ...]:
        return self.read if access == "read" else self.change

    def sections(self, access: Access, account: str) -> tuple[str, ...] | None:
        """None if the whole account is granted."""
        if account not in self.sources(access):
            return ()
        return (self.read_sections if access == "read" else self.change_sections).get(account)

    def reaches(self, access: Access, account: str, section: str) -> bool:
        granted = self.sections(access, account)
        return granted is None or section in granted


# For each server inside the daemon: its sources, and what the assistant may do with them.
_BUILT_IN: dict[str, dict[str, Access]] = {
    memory.SERVER: {memory.FACTS: "change", memory.CONVERSATIONS: "read"},
    schedules.SERVER: {schedules.SOURCE: "change"},
    calculator.SERVER: {calculator.SOURCE: "read"},
}
INSIDE = tuple(_BUILT_IN)
_IMPLIED = [
    [
        Grant(holder=holder, server=server, source=source, access=access)
        for holder in (ADDED, ASSISTANT)
        for source, access in sources.items()
    ]
    for server, sources in _BUILT_IN.items()
]


def with_built_in(stored: Sequence[Grant]) -> Sequence[Grant]:
    """The assistant has its memory, reminders and calculator from the start. Any edit of the grants
    stores these with the rest, so one that was revoked does not come back."""
    known = {grant.source for grant in stored}
    unknown = (each for each in _IMPLIED if known.isdisjoint(grant.source for grant in each))
    return (*stored, *(grant for each in unknown for grant in each))


def grantable(sources: Mapping[str, Source]) -> set[str]:
    """All that a grant can be over."""
    own = (each.own_sources(sources) for each in (memory, schedules, calculator))
    return set(sources).union(*own)


def is_built_in(source: str) -> bool:
    return any(source in sources for sources in _BUILT_IN.values())


def scope_for(
    caller: Caller,
    server: str,
    grants: Iterable[Grant],
    sources: Mapping[str, Source],
    now: datetime,
    protected: Iterable[str] = (),
) -> Scope:
    """The caller's live grants on one server, less whatever must stay on this machine."""
    private = privacy.private_paths(sources)
    known = grantable(sources)
    held = [grant for grant in grants if grant.holder == caller.holder and grant.source in known]
    live = [g for g in held if not (caller.remote and privacy.is_local_only(g.root, sources))]

    def granted(on: str, access: Access) -> list[Grant]:
        return [grant for grant in live if grant.permits(caller.holder, on, access, now)]

    def roots(on: str, access: Access) -> tuple[str, ...]:
        return tuple(sorted({grant.root for grant in granted(on, access)}))

    def sections(access: Access) -> dict[str, tuple[str, ...]]:
        given = [grant for grant in granted(server, access) if not grant.is_path]
        narrowed = {g.source for g in given} - {g.source for g in given if g.section is None}
        return {
            name: tuple(sorted({g.section for g in given if g.source == name and g.section}))
            for name in narrowed
        }

    read = roots(server, "read")
    # A local-only path inside a granted folder is a root too. Results then cite it, which marks
    # the conversation, and it cannot be moved out from under its mark.
    nested = [path for path in private if not caller.remote and _reached(path, read)]
    senders = (
        Sender(source=name, identity=account.identity, addresses=account.addresses)
        for name in (roots("mail", "change") if server == "calendar" else ())
        if isinstance(account := sources[name], MailAccount) and account.smtp
    )
    return Scope(
        read=tuple(sorted({*read, *nested})),
        change=roots(server, "change"),
        read_sections=sections("read"),
        change_sections=sections("change"),
        writable=roots("files", "change"),
        hidden=tuple(sorted({*protected, *private * caller.remote})),
        withholds=caller.remote and any(source.local_only for source in sources.values()),
        senders=tuple(senders),
    )


def _reached(path: str, roots: Iterable[str]) -> bool:
    return any(privacy.inside(path, root) and not guard_of(path, root) for root in roots)


_HOW_TO_GRANT = {
    ("files", "read"): "equerry add folder PATH",
    ("files", "change"): "equerry add folder PATH --write",
    ("shell", "change"): "equerry add folder PATH --shell",
    ("mail", "change"): "equerry add mail …",
    ("calendar", "change"): "equerry add calendar NAME --url URL",
    ("web", "read"): "equerry add web",
    ("web", "change"): "equerry add web",
    ("sql", "read"): "equerry add database NAME PATH_OR_URL",
    ("message", "read"): "equerry add twilio …",
    ("message", "change"): "equerry add twilio …",
    ("git", "read"): "equerry add repo PATH",
    ("git", "change"): "equerry add repo PATH",
}


def require(scope: Scope, server: str, access: Access, sources: Iterable[str] = ()) -> None:
    """The verdict: raises `denied` unless the scope has this access, over each of `sources`."""
    allowed = scope.sources(access)
    missing = [name for name in sources if name not in allowed and not _reached(name, allowed)]
    if allowed and not missing:
        return
    what = ", ".join(missing) or f"anything through the {server} server"
    kind = {"shell": "tools", "mail": "mail", "calendar": "calendar"}.get(server, "server")
    how = _HOW_TO_GRANT.get((server, access), f"equerry add {kind} …")
    again = f"equerry grant CLIENT {server}" + " --write" * (access == "change")
    ways = f"`{how}`, or for what is added already with " * (server not in INSIDE)
    raise EquerryError(
        "denied",
        f"There is no grant to {access} {what}. The owner can give one with {ways}`{again}`.",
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
