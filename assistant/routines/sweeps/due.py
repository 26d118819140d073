"""What a sweep finds: the messages that are due, and what kept others from being so."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime

from assistant.routines.sweeps.cells import BadCell, word
from assistant.routines.sweeps.people import OptedOut, Person
from capabilities.errors import EquerryError

_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[.,'’ ]\d{3})+(?![\d.,])")


@dataclass(frozen=True)
class Due:
    where: str
    person: Person
    # What it is about, spelt so that saving the file another way does not change it.
    matter: str
    # For the template. A yes holds only while `facts` stay as they are.
    facts: dict[str, str]
    extras: dict[str, str | int]
    # The first day on which a sweep would have found it.
    since: date
    # When it is too late for it.
    until: datetime | None = None
    # Which of several reminders it is, from 0.
    stage: int = 0
    attachment: str | None = None

    def key(self, stage: int | None = None) -> str:
        """There is one message for each, ever."""
        stage = self.stage if stage is None else stage
        return f"{self.matter}\n{self.person.address.lower()}\n{stage}"

    def is_quiet_throughout(self, now: datetime) -> bool:
        held = self.person.quiet_until(now)
        return bool(held and self.until and held >= self.until)

    @property
    def version(self) -> str:
        """Differs if the message would."""
        return repr((self.key(), self.facts, self.attachment, self.person.listed))


@dataclass
class Found:
    due: list[Due] = field(default_factory=list)
    # For the owner to put right.
    faults: list[str] = field(default_factory=list)
    # Left out on purpose.
    passed: list[str] = field(default_factory=list)

    @contextmanager
    def reading(self, where: str) -> Iterator[None]:
        try:
            yield
        except BadCell as fault:
            self.faults.append(f"{where}: {fault}")
        except EquerryError as error:
            self.faults.append(f"{where}: {error.message}")
        except OptedOut:
            self.passed.append(f"{where}: they have asked not to be written to.")


def tokens(text: str) -> tuple[str, ...]:
    """The words and numbers of a name. A spreadsheet turns 0042 into 42 or 42.0, and 1042 into
    1,042."""
    plain = re.sub(r"^(\d+)[.,]00?$", r"\1", word(text))
    plain = _GROUPED.sub(lambda found: re.sub(r"\D", "", found[0]), plain)
    return tuple(each.lstrip("0") or "0" for each in re.findall(r"\d+|[^\W\d_]+", plain))
