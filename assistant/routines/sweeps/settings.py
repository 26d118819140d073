"""What the owner says about a sweep: where to look, what to write, and when not to."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from assistant.routines.sweeps import headings
from assistant.routines.sweeps.cells import Order, Point
from assistant.routines.sweeps.channels import CHANNELS
from capabilities import hours
from capabilities.records import Record
from capabilities.watching import AnyOf

MAX_STAGES = 6
_MAIL = ("mail",)

Kind = Literal["appointments", "invoices", "services"]

COLUMNS: dict[Kind, headings.Known] = {
    "appointments": headings.PERSON | headings.APPOINTMENT,
    "invoices": headings.PERSON | headings.INVOICE,
    "services": headings.PERSON | headings.SERVICE,
}
_USUAL_DAYS: dict[Kind, int] = {"appointments": 1, "invoices": 3, "services": 14}


def _quiet(text: str) -> str:
    hours.read_quiet(text := "" if text.strip().lower() == "none" else text)
    return text


def _channel(name: str) -> str:
    if name not in CHANNELS:
        raise ValueError(f"must be {' or '.join(CHANNELS)}")
    return name


Days = Annotated[
    tuple[Annotated[int, Field(ge=1, le=366)], ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class Settings(Record):
    sweep: Kind
    # Where the files are, unless they have whole paths, and the invoices' PDFs.
    folder: str | None = None
    file: str | None = None
    # Addresses and preferences, for whatever the file or the calendar lacks.
    people: str | None = None
    calendar: str | None = None
    # Besides the owner's own addresses, such as that of a booking system.
    organizers: AnyOf = ()
    # An event with no guests is with whoever of `people` its title names.
    by_title: bool = False
    all_unpaid: bool = False
    # How far ahead; or for invoices, how long after the due date each reminder comes.
    days: Days = Field((), max_length=MAX_STAGES)
    subject: str = Field(pattern=r"\S")
    body: str = Field(pattern=r"\S")
    account: str | None = None
    quiet: Annotated[str, AfterValidator(_quiet)] = "20:00-08:00"
    # The first is for whoever has no wish. These two are left out of a routine's seal while it
    # only writes mail, so that its standing approvals hold as they were given.
    channels: Annotated[AnyOf, AfterValidator(lambda names: tuple(map(_channel, names)))] = Field(
        _MAIL, min_length=1, exclude_if=lambda names: names == _MAIL
    )
    text: str | None = Field(None, pattern=r"\S", exclude_if=lambda text: text is None)
    fallback: Annotated[str, AfterValidator(_channel)] | None = None
    most: int = Field(100, ge=1, le=500)
    columns: dict[str, str] = {}
    dates: Order | None = None
    decimal: Point | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_unused(cls, given: Any) -> Any:
        unused = isinstance(given, dict) and given.get("channels", "mail") in ("mail", ["mail"])
        return {key: value for key, value in given.items() if key != "text"} if unused else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.fallback not in (None, *self.channels):
            raise ValueError("fallback must be one of channels")
        if self.sweep != "appointments" and not self.file:
            raise ValueError(f"give file, the CSV file that lists the {self.sweep}")
        for name in filter(None, (self.file, self.people)):
            # A bare name would be looked for everywhere, and might be found among attachments.
            # The dots stand for a required setting that is still empty.
            if not self.path(name).startswith(("/", "~/", "…")):
                raise ValueError(f"give the whole path to {name}, starting with / or ~/")
        if self.sweep != "invoices" and self.days[1:]:
            raise ValueError("days is one number: how far ahead to look")
        if self.by_title and not self.people:
            raise ValueError("by_title needs people, the CSV file that has their names")
        if odd := self.columns.keys() - (known := self.known(COLUMNS[self.sweep])).keys():
            raise ValueError(f"columns: {min(odd)} is none of {', '.join(known)}")
        return self

    @property
    def address_columns(self) -> list[str]:
        return list(dict.fromkeys(CHANNELS[name].column for name in self.channels))

    def known(self, columns: headings.Known) -> headings.Known:
        return columns | (headings.PHONE if "phone" in self.address_columns else {})

    def path(self, name: str) -> str:
        return name if name.startswith("~/") else str(PurePosixPath(self.folder or "", name))

    @property
    def stages(self) -> list[int]:
        return sorted(set(self.days)) or [_USUAL_DAYS[self.sweep]]
