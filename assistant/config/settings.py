"""What may be set, and the defaults."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from capabilities import hours, prices
from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.prices import Price
from capabilities.records import Record
from capabilities.sources import BY_PATH, Line, Source
from capabilities.wire import ShellSettings

LaneName = Literal["mechanic", "genius"]
NoticeKind = Literal[
    "approval", "question", "reminder", "finished", "failed", "stalled", "alert", "client"
]

_USUAL_URLS = {
    "ollama": "http://127.0.0.1:11434",
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
}


def _require_url(name: str, url: str | None) -> None:
    if url and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise ValueError(f"{name} must be like https://HOST[:PORT][/PATH], with no key in it")
    _ = urlsplit(url or "").port


class ModelConfig(Record):
    provider: Literal["embedded", "ollama", "anthropic", "openai"]
    model: str = Field(min_length=1)
    url: str | None = None
    remote: bool = False
    tools: Literal["auto", "native", "schema"] = "auto"
    context: int | None = Field(default=None, ge=2048)
    input_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    output_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        _require_url("url", self.url)
        return self

    @property
    def address(self) -> str:
        return self.url or _USUAL_URLS.get(self.provider, "")

    @property
    def is_remote(self) -> bool:
        on_this_machine = self.provider == "embedded" or is_loopback(
            urlsplit(self.address).hostname
        )
        # A local Ollama passes a model with such a name on to its cloud.
        return self.remote or not on_this_machine or self.model.endswith(("-cloud", ":cloud"))

    @property
    def window(self) -> int:
        """How many tokens a request and its reply may take together."""
        cloud = self.is_remote and self.provider != "ollama"
        return self.context or (4096 if self.provider == "embedded" else 64_000 if cloud else 8192)

    @property
    def caches(self) -> bool:
        """Whether its prompts are cached at our request, and at a price."""
        return self.provider == "anthropic"

    def price(self, table: Mapping[str, prices.Price]) -> prices.Price:
        billed = self.is_remote and self.provider != "ollama"
        usual = prices.look_up(self.model, table) if billed else prices.FREE
        own = {"input": self.input_price, "output": self.output_price}
        return usual.model_copy(update={k: v for k, v in own.items() if v is not None})


class Limits(NamedTuple):
    steps: int
    seconds: float
    cost: float


class Lane(Record):
    """The limits of one job, and of all in a day. Time spent waiting does not count."""

    model: str | None = None
    fallback: str | None = None
    steps: int = Field(default=12, ge=1)
    seconds: float = Field(default=600, gt=0)
    cost: float = Field(default=1.0, ge=0)
    items: int = Field(default=200, ge=1)
    workers: int = Field(default=2, ge=1)
    day_steps: int = Field(default=20_000, ge=0)
    day_seconds: float = Field(default=43_200, ge=0)
    day_cost: float = Field(default=10.0, ge=0)

    @property
    def daily(self) -> Limits:
        """A day that has no limit of its own allows at least one whole job."""
        given = self.model_fields_set
        return Limits(
            self.day_steps if "day_steps" in given else max(self.day_steps, self.steps),
            self.day_seconds if "day_seconds" in given else max(self.day_seconds, self.seconds),
            self.day_cost if "day_cost" in given else max(self.day_cost, self.cost),
        )


class GeniusLane(Lane):
    steps: int = Field(default=40, ge=1)
    seconds: float = Field(default=1800, gt=0)
    cost: float = Field(default=5.0, ge=0)
    items: int = Field(default=1000, ge=1)
    workers: int = Field(default=1, ge=1)
    day_cost: float = Field(default=20.0, ge=0)


class Lanes(Record):
    mechanic: Lane = Lane()
    genius: GeniusLane = GeniusLane()


class Undo(Record):
    """How much the undo store keeps, and for how long."""

    megabytes: float = Field(default=5000, gt=0, allow_inf_nan=False)
    days: float = Field(default=30, gt=0, allow_inf_nan=False)

    @property
    def bytes(self) -> int:
        return int(self.megabytes * 1e6)


class Desktop(Record):
    quiet_hours: str = ""
    # The owner chose a reminder's time, so by default quiet hours do not hold it.
    quiet_reminders: bool = False
    mute: tuple[NoticeKind, ...] = ()
    # Off, a notification says only what kind of thing has happened.
    details: bool = True
    # The tray reads this by itself, as it needs it while the daemon is stopped too.
    terminal: str | tuple[str, ...] = ""

    @model_validator(mode="after")
    def _readable(self) -> Self:
        hours.read_quiet(self.quiet_hours)
        return self


class HealthSettings(Record):
    """When to raise an alert, and who else may watch."""

    # The share of the last hour's jobs, or tool calls, that failed.
    error_rate: float = Field(default=0.5, gt=0, le=1)
    # How many jobs are queued in one lane, or for how long one is.
    backlog: int = Field(default=20, ge=1)
    backlog_minutes: float = Field(default=30, ge=0, allow_inf_nan=False)
    # The share of a lane's limit for the day.
    spend: float = Field(default=0.8, gt=0, le=1)
    sync_minutes: float = Field(default=60, ge=0, allow_inf_nan=False)
    # Where /health, /ready and /metrics are served on loopback, if at all.
    port: int | None = Field(default=None, ge=1, le=65_535)
    # The OTLP/HTTP collector that traces are sent to, if any.
    otlp_url: str | None = None

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        _require_url("otlp_url", self.otlp_url)
        return self


class Webhooks(Record):
    # On loopback.
    port: int = Field(ge=1, le=65_535)
    # Where the providers reach that port, through the owner's tunnel or proxy.
    url: str

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        _require_url("url", self.url or "?")
        if set(self.url) & set("?#"):
            raise ValueError("url must have no query")
        return self

    def address(self, line: str, provider: str, *rest: str) -> str:
        return "/".join([self.url.rstrip("/"), provider, quote(line, safe=""), *rest])


class Config(Record):
    timezone: str | None = None
    default_model: str | None = None
    # The model that gives each answer a second look, if any does.
    review_model: str | None = None
    default_persona: str | None = None
    send_hold_seconds: float = Field(default=10, ge=0, le=600)
    # How long a change waits for an answer.
    approval_days: float = Field(default=7, gt=0, le=365)
    # How long the content of a job that has ended is kept. None is for ever.
    keep_days: float | None = Field(default=None, gt=0, le=36_500)
    # How long an outside client's call waits for it. Many clients give up after a minute.
    client_wait_seconds: float = Field(default=45, ge=0, le=3600)
    # Where MCP is served over HTTP on loopback, if at all.
    mcp_port: int | None = Field(default=None, ge=1, le=65_535)
    # The same for the web page and the HTTP API.
    web_port: int | None = Field(default=None, ge=1, le=65_535)
    webhooks: Webhooks | None = None
    working_hours: str = hours.USUAL
    search_model: str = "Xenova/all-MiniLM-L6-v2"
    shell: ShellSettings = ShellSettings()
    undo: Undo = Undo()
    desktop: Desktop = Desktop()
    health: HealthSettings = HealthSettings()
    # The pauses before each new try, when a model does not answer.
    retry_seconds: tuple[Annotated[float, Field(ge=0, le=600)], ...] = (0.5, 2, 5)
    lanes: Lanes = Lanes()
    # By a pattern for the provider's name of a model.
    prices: dict[str, Price] = {}
    sources: dict[str, Source] = {}
    models: dict[str, ModelConfig] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.timezone and not _is_zone(self.timezone):
            raise ValueError("timezone must be a name like Europe/Berlin")
        hours.read(self.working_hours)
        for name, source in self.sources.items():
            if source.kind in BY_PATH and not os.path.isabs(name):
                raise ValueError(f"the folder {name} must be named by its absolute path")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or _machine_zone())

    @property
    def lines(self) -> dict[str, Line]:
        return {name: each for name, each in self.sources.items() if isinstance(each, Line)}

    def lane(self, name: LaneName) -> Lane:
        return self.lanes.genius if name == "genius" else self.lanes.mechanic

    def price(self, model: str) -> Price:
        return self.models[model].price(self.prices)

    def model_for(self, lane: LaneName, wanted: str | None = None) -> str:
        name = (
            wanted or self.lane(lane).model or self.default_model or next(iter(self.models), None)
        )
        if name in self.models:
            return name
        add = "add one with `equerry add model NAME --provider PROVIDER --model MODEL`"
        if not self.models:
            raise EquerryError("not_found", f"There is no model yet: {add}.")
        raise EquerryError(
            "not_found", f"No model is named {name}. Use {', '.join(self.models)}, or {add}."
        )


def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


@cache
def _machine_zone() -> str:
    named = os.environ.get("TZ", "").lstrip(":")
    if _is_zone(named):
        return named
    import tzlocal

    try:
        named = tzlocal.get_localzone_name() if not named or os.path.isabs(named) else named
    except (KeyError, ValueError, OSError):
        named = "unknown"
    if not _is_zone(named or "UTC"):
        raise EquerryError(
            "invalid_argument",
            f"This machine's time zone ({named}) has no usable name. Set TZ, or `timezone` in "
            "config.toml, to one like Europe/Berlin.",
        )
    return named or "UTC"
