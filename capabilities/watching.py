"""What a trigger looks for. The daemon and the servers that do the looking share this."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from capabilities.errors import EquerryError
from capabilities.grants import lasting
from capabilities.records import Record

_Text = Annotated[str, Field(min_length=1, max_length=1000)]
# One text or several, of which any may match.
AnyOf = Annotated[tuple[_Text, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def _between(least: str, most: str) -> AfterValidator:
    def checked(text: str) -> str:
        try:
            if lasting(least) <= lasting(text) <= lasting(most):
                return text
        except EquerryError:
            pass
        raise ValueError(f"must be a length of time from {least} to {most}, such as 30m")

    return AfterValidator(checked)


def _either(texts: tuple[str, ...]) -> str:
    return " or ".join(f"“{text}”" for text in texts)


class NewMail(Record):
    """Every filter that is given must hold. Case and accents do not count."""

    account: _Text | None = None
    folder: _Text = "inbox"
    # A whole address, `@domain`, or a part of the name or address.
    sender: AnyOf = ()
    # A part of it.
    subject: AnyOf = ()
    # A pattern for the name of one, such as `*.pdf`.
    attachment: AnyOf = ()

    @property
    def words(self) -> str:
        said = f"a new mail in {self.folder}" + f" of {self.account}" * bool(self.account)
        said += f" from {_either(self.sender)}" * bool(self.sender)
        said += f", with {_either(self.subject)} in its subject" * bool(self.subject)
        return said + f", with {_either(self.attachment)} attached" * bool(self.attachment)


class NewFile(Record):
    # A path, or the name of a granted folder.
    folder: _Text
    pattern: AnyOf = ()
    subfolders: bool = False

    @property
    def words(self) -> str:
        like = f" like {_either(self.pattern)}" * bool(self.pattern)
        return f"a new file{like} in {self.folder}" + " or below" * self.subfolders


class ComingEvent(Record):
    before: Annotated[str, _between("1m", "31d")] = "30m"
    calendar: _Text | None = None
    # A part of it.
    title: AnyOf = ()
    # As a mail's `sender`.
    attendee: AnyOf = ()
    # Only events with someone besides the owner.
    with_others: bool = False
    # Also events that last all day, which start at midnight.
    all_day: bool = False

    @property
    def lead(self) -> timedelta:
        return lasting(self.before)

    @property
    def words(self) -> str:
        said = f"{self.before} before an event" + f" in {self.calendar}" * bool(self.calendar)
        said += f" with {_either(self.title)} in its title" * bool(self.title)
        who = _either(self.attendee) or "others" * self.with_others
        return said + f", attended by {who}" * bool(who)


class ChangedResult(Record):
    # As given to `equerry add command`.
    name: _Text
    every: Annotated[str, _between("1s", "31d")] = "5m"
    # False to compare only the exit code, where the output holds a time or a counter.
    output: bool = True

    @property
    def words(self) -> str:
        return f"a change in the result of {self.name}, which is run every {self.every}"


class Look(Record):
    """The argument of `look`. One of the first four is given."""

    mail: NewMail | None = None
    file: NewFile | None = None
    event: ComingEvent | None = None
    command: ChangedResult | None = None
    # Mail that arrived, and events that ended, before this are left out.
    since: float
    # From the last answer, if all of that has been dealt with. The server may then leave it out.
    cursor: dict[str, str] = {}
    # This look is to find what is there already.
    first: bool = False
    # For a dry run: this many, however old.
    latest: int | None = None


class Sighting(Record):
    # The same for as long as it is the same item. For a command, for the same result.
    key: str
    # What a change that made it would call it.
    alias: str = ""
    # When it arrived, or for an event when it starts.
    time: float
    # False for one that cannot start a job as it is, such as a file that is being written.
    ready: bool = True
    fields: dict[str, Any] = {}
    sources: tuple[str, ...] = ()


class Sightings(Record):
    # None if all is as it was at the cursor. Files are given all or none.
    items: tuple[Sighting, ...] | None
    cursor: dict[str, str] = {}
    # False while the source is still being read.
    complete: bool = True
    # In how many seconds to look again even if nothing changes, and for how many not to if it does.
    again: float | None = None
    rest: float = 0
    # What keeps new items from being seen, until the owner mends it.
    trouble: str | None = None
