"""What a desk's file says."""

import hashlib
import tomllib
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from assistant.channels import numbers
from assistant.desks.fields import FormField
from assistant.desks.prices import Prices
from assistant.routines import templates
from assistant.routines.routine import placed
from capabilities import hours as spans
from capabilities.errors import EquerryError
from capabilities.narrowing import Limit, Narrowing
from capabilities.records import Record
from capabilities.text import some
from capabilities.watching import AnyOf

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
_FILLED = (
    *("business", "hours", "open", "fields", "summary", "total"),
    *("times", "when", "was", "least", "most"),
)
_WORDS = ("name", "hours", "templates", "phrases", "fields", "prices")


@cache
def stock() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("stock.toml").read_text(encoding="utf-8"))


def _number(text: str) -> str:
    try:
        return numbers.read(text)
    except EquerryError as error:
        raise ValueError(error.message.rstrip(".")) from None


class Template(Record):
    # Some ways in which callers ask for it.
    asked: AnyOf = Field(min_length=1)
    say: str = Field(pattern=r"\S", max_length=1200)


class Policies(Record):
    # What a draft must keep to.
    rules: AnyOf = ()
    # For a reason of the owner's, or one of ours, further words that go to a person.
    escalate: dict[Name, AnyOf] = {}


class Grants(Record):
    """With none of these, a desk reaches only its own line."""

    folders: AnyOf = ()
    # An account, or `account/calendar`. Callers may ask for its free times.
    calendar: str | None = Field(default=None, pattern=r"^[^/]")
    # They may also ask about their own booking there, and to have it moved or cancelled.
    bookings: bool = False
    # How long a free time must be.
    minutes: int = Field(default=60, ge=5, le=1440)


class Limits(Record):
    # For each sender. A turn of a call counts as a message, and a cost is the model's, in dollars.
    messages_per_hour: int = Field(default=60, ge=1)
    cost_per_day: float = Field(default=0.25, ge=0, allow_inf_nan=False)
    # For all senders together.
    desk_messages_per_day: int = Field(default=2000, ge=1)
    desk_cost_per_day: float = Field(default=2, ge=0, allow_inf_nan=False)
    # How long the model may take over one question: for a text, and on a call.
    seconds: float = Field(default=120, gt=0, le=240)
    call_seconds: float = Field(default=30, gt=0, le=240)


class Desk(Record):
    name: str = Field(pattern=r"\S", max_length=200)
    number: Annotated[str, AfterValidator(_number)]
    # Whom a call is put through to.
    transfer: Annotated[str, AfterValidator(_number)] | None = None
    # For speech, as Twilio names it.
    language: str = Field(default="en-US", pattern=r"^[a-z]{2,3}(-[A-Za-z]{2,4}){0,2}$")
    hours: str = spans.USUAL
    quiet: str = ""
    model: str | None = None
    persona: str = Field(default="", max_length=4000)
    grants: Grants = Grants()
    policies: Policies = Policies()
    limits: Limits = Limits()
    templates: dict[Name, Template] = Field(default={}, max_length=100)
    phrases: dict[str, Annotated[str, Field(pattern=r"\S", max_length=600)]] = {}
    # For one of our topics, more ways to ask for it.
    asked: dict[str, AnyOf] = {}
    fields: tuple[FormField, ...] = Field(default=(), max_length=20)
    prices: Prices | None = None
    # Only `equerry eval` reads these.
    tests: tuple[dict[str, Any], ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        spans.read(self.hours)
        spans.read_quiet(self.quiet)
        names = [field.name for field in self.fields]
        for key, ours in (("phrases", stock()["phrases"]), ("asked", stock()["topics"])):
            if odd := getattr(self, key).keys() - ours:
                raise ValueError(f"{key}: {min(odd)} is none of {some(list(ours), 50)}")
        if taken := self.templates.keys() & {*stock()["topics"], "unsure"}:
            raise ValueError(f"templates: {min(taken)} is a topic of Equerry's. Use another name")
        if len(set(names)) < len(names):
            raise ValueError("two fields have the same name")
        if self.transfer == self.number:
            raise ValueError("transfer must be another number than the desk's own")
        if self.grants.bookings and not self.grants.calendar:
            raise ValueError("grants.bookings needs grants.calendar")
        if any(".." in name.split("/") for name in self.grants.folders):
            raise ValueError("grants.folders: leave out the ..")
        if self.prices:
            self.prices.check(self.fields)
        known = dict.fromkeys(_FILLED) | {"fields": names}
        texts = [*self.phrases.values(), *(each.say for each in self.templates.values())]
        try:
            for source in templates.holes([*texts, *(field.ask for field in self.fields)]):
                templates.check(source, known)
        except templates.Fault as fault:
            raise ValueError(fault.message.rstrip(".")) from None
        return self

    def phrase(self, name: str) -> str:
        return self.phrases.get(name) or str(stock()["phrases"][name])

    def filled(self, template: str, **values: Any) -> str:
        blank = dict.fromkeys(_FILLED, "")
        fields = {each.name: "" for each in self.fields} | values.pop("fields", {})
        known = {"business": self.name, "hours": self.hours, "fields": fields}
        return templates.text_of(template, blank | known | values).strip()

    @cached_property
    def seal(self) -> str:
        """Of all that it may say without asking."""
        said = self.model_dump_json(include=set(_WORDS), exclude_defaults=True)
        return hashlib.sha256(said.encode()).hexdigest()

    def narrowing(self, lines: list[str]) -> Narrowing:
        grants = self.grants
        limits = [Limit(server="message", access="change", name=name) for name in lines]
        limits += (Limit(server="files", access="read", name=placed(n)) for n in grants.folders)
        tools = ["message_answer", "files_search", "calendar_free"]
        if grants.calendar:
            # Code names the one calendar in each call.
            account = grants.calendar.partition("/")[0]
            access: Any = "change" if grants.bookings else "read"
            limits.append(Limit(server="calendar", access=access, name=account))
            tools += ["calendar_list", "calendar_update", "calendar_delete"] * grants.bookings
        return Narrowing(limits=tuple(limits), tools=tuple(tools), seal=self.seal)
