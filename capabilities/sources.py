"""A source is one folder, account or the like that the owner added. Secrets are in the vault."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.messages import NUMBER
from capabilities.records import Record

# The kinds of source that are named by a path.
BY_PATH = ("folder", "tools")
# The commands that a repo may have.
CHECKS = ("test", "lint", "build", "coverage")


def _http(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError("must start with https://, and have no password in it")
    return url


def _is_safe(url: str) -> bool:
    parts = urlsplit(url)
    local = parts.scheme == "http" and is_loopback(parts.hostname)
    return bool(parts.hostname) and (parts.scheme == "https" or local)


def _encrypted(url: str) -> str:
    if not _is_safe(url):
        raise ValueError("must start with https://")
    return url


HttpUrl = Annotated[str, AfterValidator(_http)]
# One that a secret may go to.
SafeUrl = Annotated[str, AfterValidator(_encrypted)]


class _Source(Record):
    servers: ClassVar[tuple[str, ...]]
    # Settings that can change while the account stays the same one.
    incidental: ClassVar[set[str]] = {"local_only", "ca_file"}
    # Adding it again changes only the settings that are given, and keeps its secret.
    cumulative: ClassVar[bool] = False
    local_only: bool = False

    @property
    def identity(self) -> str:
        """Differs when the same name has come to mean another account."""
        settings = self.model_dump_json(exclude=self.incidental, exclude_none=True)
        return hashlib.sha256(settings.encode()).hexdigest()[:16]


class Folder(_Source):
    """Named by its absolute path, with links resolved."""

    servers = ("files", "shell")
    kind: Literal["folder"] = "folder"


class ToolFolder(_Source):
    """Programs that commands may run. Named like a folder."""

    servers = ("shell",)
    kind: Literal["tools"] = "tools"


class NamedCommand(_Source):
    """Written by the owner, and run exactly so."""

    servers = ("shell",)
    kind: Literal["command"] = "command"
    command: str = Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$", max_length=30_000)
    cwd: str
    seconds: int = Field(default=600, ge=1, le=86_400)


class OAuth(Record):
    """The owner's own registration with a provider. Its secret and tokens live in the vault."""

    client_id: str = Field(min_length=1)
    auth_url: SafeUrl
    token_url: SafeUrl
    scope: str


class MailAccount(_Source):
    servers = ("mail",)
    incidental = _Source.incidental | {"full_name", "signature", "aliases", "sent_copy", "oauth"}
    kind: Literal["mail"] = "mail"
    address: str
    imap: str | None = None
    maildir: str | None = None
    smtp: str | None = None
    user: str
    ca_file: str | None = None
    oauth: OAuth | None = None
    full_name: str | None = None
    signature: str | None = None
    # Other addresses of the owner. `*@example.org` stands for a whole domain.
    aliases: tuple[str, ...] = ()
    # False where the provider files a copy of each sent mail itself.
    sent_copy: bool = True

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if bool(self.imap) == bool(self.maildir):
            raise ValueError("a mail account needs either imap or maildir")
        return self

    @property
    def addresses(self) -> tuple[str, ...]:
        return self.address, *self.aliases


class CalendarAccount(_Source):
    servers = ("calendar",)
    incidental = _Source.incidental | {"address", "oauth"}
    kind: Literal["calendar"] = "calendar"
    # A CalDAV server's URL, or its bare host.
    url: str | None = None
    user: str | None = None
    # A file, a folder or a feed. A feed's address is often its secret: if the vault holds one,
    # that is the address, and this only shows its host.
    ics: str | None = None
    ca_file: str | None = None
    oauth: OAuth | None = None
    # The owner's address among attendees, where the server does not tell it.
    address: str | None = None

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if bool(self.url and self.user) == bool(self.ics):
            raise ValueError("a calendar needs either url and user, or ics")
        return self


class PluggedServer(_Source):
    """A third-party MCP server. It is a server and a source at once, under one name. In the
    config, `${vault:1}` stands for a secret."""

    servers: ClassVar[tuple[str, ...]] = ()
    incidental = _Source.incidental | {"seconds"}
    kind: Literal["server"] = "server"
    command: tuple[str, ...] = ()
    cwd: str | None = None
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    # The transport that came before Streamable HTTP.
    sse: bool = False
    # It is written on our kit, and the owner trusts its previews, receipts and reads.
    kit: bool = False
    seconds: int = Field(default=120, ge=1, le=86_400)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url) or (self.kit and self.url):
            raise ValueError("a server needs either a command or a url, and on the kit a command")
        if self.url and not _is_safe(self.url):
            raise ValueError("url must start with https://, or be on this machine")
        return self


class Web(_Source):
    """Named `web`. Its secret is the search engine's key."""

    servers = ("web",)
    incidental = _Source.incidental | {"wikipedia_url", "weather_url", "places_url"}
    cumulative = True
    kind: Literal["web"] = "web"
    search: Literal["duckduckgo", "searxng", "brave"] = "duckduckgo"
    # Where each service is, if not at its usual address. Empty for that.
    search_url: HttpUrl | Literal[""] = ""
    wikipedia_url: HttpUrl | None = None
    weather_url: HttpUrl | None = None
    places_url: HttpUrl | None = None
    ca_file: str | None = None

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if self.search == "searxng" and not self.search_url:
            raise ValueError("SearXNG needs its address, in --search-url")
        return self


class Host(_Source):
    """Named `web:HOST`. Its secret is an API key, which goes in a header or in the query."""

    servers = ("web",)
    incidental = _Source.incidental | {"private", "key_header", "key_parameter"}
    cumulative = True
    kind: Literal["host"] = "host"
    # It may have a private address, though its name looks like one on the internet.
    private: bool = False
    key_header: str = Field(default="", pattern=r"^[A-Za-z0-9_-]*$")
    key_parameter: str = ""
    ca_file: str | None = None

    @property
    def has_key(self) -> bool:
        return bool(self.key_header or self.key_parameter)


class Database(_Source):
    servers = ("sql",)
    kind: Literal["database"] = "database"
    # An SQLite file, a CSV file, or a folder of CSV files.
    path: str | None = Field(default=None, pattern="^/")
    # PostgreSQL, without the password.
    url: str | None = Field(default=None, pattern="^postgres(ql)?://")
    ca_file: str | None = None

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if bool(self.path) == bool(self.url):
            raise ValueError("a database needs either path or url")
        if re.search("[?&](ssl)?password=", self.url or "") or urlsplit(self.url or "").password:
            raise ValueError("url must not hold the password; give that as the secret")
        return self


class Repo(_Source):
    """A git checkout. Its secret is a token for GitHub."""

    servers = ("git",)
    incidental = _Source.incidental | {*CHECKS, "tools", "seconds", "max_files", "max_lines"}
    cumulative = True
    kind: Literal["repo"] = "repo"
    path: str = Field(pattern="^/")
    # Where branches come from and go to. It is set here, as the checkout's config is not trusted.
    remote: str | None = None
    # As `owner/name`.
    github: str | None = Field(default=None, pattern=r"^[\w-]+/[\w.-]*[\w-]$")
    api: SafeUrl = "https://api.github.com"
    ca_file: str | None = None
    # Lines for /bin/sh.
    test: str = ""
    lint: str = ""
    build: str = ""
    coverage: str = ""
    # Folders that those may read, such as a virtual environment.
    tools: tuple[Annotated[str, Field(pattern="^/")], ...] = ()
    seconds: int = Field(default=600, ge=1, le=3600)
    # The most that the mechanic lane may change.
    max_files: int = Field(default=5, ge=1)
    max_lines: int = Field(default=200, ge=1)

    @model_validator(mode="after")
    def _plain_remote(self) -> Self:
        forms = r"/.*|(https?|ssh)://(\w[\w.-]*@)?[\w\[][^@]*|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//).+"
        if self.remote and not (re.fullmatch(forms, self.remote) and self.remote.isprintable()):
            raise ValueError("remote must be a path, or an HTTPS or SSH address with no password")
        return self


class TwilioLine(_Source):
    """A number for SMS and calls. Its secret is the account's auth token."""

    servers = ("message",)
    kind: Literal["twilio"] = "twilio"
    number: str = Field(pattern=NUMBER)
    account: str = Field(pattern=r"^AC[0-9a-fA-F]{32}$")
    api: SafeUrl = "https://api.twilio.com"


class WhatsAppLine(_Source):
    """A number on Meta's Cloud API. Its secret holds the access token and the app's secret."""

    servers = ("message",)
    incidental = _Source.incidental | {"template", "language"}
    kind: Literal["whatsapp"] = "whatsapp"
    number: str = Field(pattern=NUMBER)
    phone_id: str = Field(pattern=r"^[0-9]{1,30}$")
    api: SafeUrl = "https://graph.facebook.com/v23.0"
    # One that Meta has approved, with a single variable. It carries texts outside the 24 hours.
    template: str | None = Field(default=None, pattern=r"^[a-z0-9_]{1,512}$")
    language: str = Field(default="en", pattern=r"^[a-z]{2,3}(_[A-Z]{2,3})?$")


class TelegramBot(_Source):
    """Named `telegram`. Its secret is the bot's token."""

    servers = ("message",)
    kind: Literal["telegram"] = "telegram"
    api: SafeUrl = "https://api.telegram.org"

    @model_validator(mode="after")
    def _remote(self) -> Self:
        if self.local_only:
            raise ValueError("Telegram cannot be local-only, as all that it carries leaves")
        return self


Line = TwilioLine | WhatsAppLine
Source = Annotated[
    Folder
    | ToolFolder
    | NamedCommand
    | MailAccount
    | CalendarAccount
    | PluggedServer
    | Web
    | Host
    | Database
    | Repo
    | Line
    | TelegramBot,
    Field(discriminator="kind"),
]


def is_displaced(server: str, sources: Mapping[str, Source]) -> bool:
    """Whether a third-party server has the name of one of Equerry's own."""
    return server in sources and sources[server].kind == "server"


def require_sendable(secret: str, what: str) -> None:
    """For one that goes into a header."""
    if not (secret.isascii() and secret.isprintable()):
        raise EquerryError("invalid_argument", f"The {what} has odd characters. Copy it again.")
