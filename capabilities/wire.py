"""What the gate and a server say to each other, on top of MCP."""

from typing import Any

from pydantic import Field

from capabilities import hours
from capabilities.changes import Change
from capabilities.grants import Access, Caller, Scope
from capabilities.records import Record
from capabilities.sources import Source

# The key in `_meta`: a `Context` on a request, a `Reply` on a result, `Traits` on a tool.
META = "equerry/gate"

# Operations travel as tool calls, but no tool list has them, and the gate relays only listed tools.
CONFIGURE = "equerry_configure"
PROBE = "equerry_probe"
SYNC = "equerry_sync"
PROGRESS = "equerry_progress"
TROUBLE = "equerry_trouble"
APPLY = "equerry_apply"
CHECK = "equerry_check"
INTERRUPT = "equerry_interrupt"
FETCH = "equerry_fetch"
RECOGNISE = "equerry_recognise"
LOOK = "equerry_look"
LISTEN = "equerry_listen"

# A listed tool, which the loop also calls of its own accord.
VOICE = "mail_voice"
# Among what a tool sends: something that the caller composed in earlier calls, such as a commit.
EARLIER_WORK = "*"


class ShellSettings(Record):
    """The limits of one command, with all that it starts."""

    memory_megabytes: int = Field(default=4000, ge=50)
    disk_megabytes: int = Field(default=5000, ge=1)
    processes: int = Field(default=512, ge=8)
    # Whether commands may run on a machine that has no sandbox.
    without_sandbox: bool = False

    @property
    def memory_bytes(self) -> int:
        return self.memory_megabytes * 1_000_000

    @property
    def disk_bytes(self) -> int:
        return self.disk_megabytes * 1_000_000


class Setup(Record):
    """The argument of `configure`: a server's sources, and only its own secrets."""

    sources: dict[str, Source]
    secrets: dict[str, str]
    zone: str
    data: str
    blobs: str
    # Equerry's own data and code, which not even an index may read.
    protected: tuple[str, ...] = ()
    # For the calendar: the owner's mail addresses, by which it knows them among the attendees.
    addresses: tuple[str, ...] = ()
    working_hours: str = hours.USUAL
    # The model for search by meaning, as a name on Hugging Face or a folder; empty for none.
    search_model: str = ""
    # Where that model is kept once it is downloaded.
    models: str = ""
    # The most that one change may put in the undo store.
    undo_bytes: int = 5_000_000_000
    shell: ShellSettings = ShellSettings()


class Probe(Record):
    """A source to try before it is stored, or when the owner asks for a diagnosis."""

    name: str
    source: Source
    secret: str = ""


class Progress(Record):
    """How many of a source's items are indexed. Both are 0 where that is not counted."""

    done: int = 0
    total: int = 0


class Enquiry(Record):
    """The argument of `recognise`."""

    addresses: tuple[str, ...]
    # The Message-IDs of sent mails that do not show that the owner knows their recipients.
    unvouched: tuple[str, ...] = ()


class Acquaintance(Record):
    """What the mail shows of people. Addresses are in lower case."""

    own: tuple[str, ...] = ()
    # Everyone whom the owner has written to.
    written: tuple[str, ...] = ()
    # For each of the addresses asked about, a mail that has it in a header.
    headers: dict[str, str] = {}
    # And the names under which they appear.
    names: dict[str, tuple[str, ...]] = {}


class FileRef(Record):
    """A file's bytes, frozen by hash so that they can cross to another server."""

    path: str
    blob: str
    size: int
    # For a part of a mail, who sent that.
    sender: str | None = None


class Fix(Record):
    """What `equerry fix` was asked for."""

    repo: str
    issue: int | None = None
    # For the name of its branch.
    topic: str


class Situation(Record):
    """What a `situated` tool is told of the work that a call belongs to."""

    # Differs for each conversation and each client, so that a server can keep their work apart.
    space: str = ""
    # Whose rules hold. None for the owner's own call.
    lane: str | None = "mechanic"
    fix: Fix | None = None
    # The private sources that the caller has read, if it composed an argument that the tool sends.
    exposed: tuple[str, ...] = ()
    # The owner is editing a waiting change, so a read that asked must not simply be done now.
    redrawn: bool = False


class Context(Record):
    scope: Scope
    files: dict[str, FileRef] = {}
    # With `apply`: the output of the part that this one comes `after`.
    earlier: dict[str, Any] = {}
    situation: Situation | None = Field(default=None, exclude_if=lambda given: given is None)
    # Only a server inside the daemon is told these.
    caller: Caller | None = Field(default=None, exclude=True)
    job: str | None = Field(default=None, exclude=True)


class Reply(Record):
    """What the gate learns from a result, beyond what the caller sees."""

    sources: tuple[str, ...] = ()
    change: Change | None = None
    error: dict[str, str] | None = None


class Example(Record):
    """A request in plain words and the arguments it calls for. Small models learn from these."""

    request: str
    arguments: dict[str, Any]
    # The tool that this request would need next, if any.
    then: str | None = None
    # Set if the arguments are those of another tool, which has to find this one its target.
    first: str | None = None
    # With `first`: this tool's own arguments then, other than that target.
    next: dict[str, Any] = {}


class Traits(Record):
    access: Access
    # For a change: it overwrites and removes nothing.
    only_adds: bool = False
    # It can reach people or hosts other than the owner's own accounts.
    outward: bool = False
    # Fields of the result that hold text written by someone other than the owner or our code.
    untrusted: tuple[str, ...] = ()
    # Arguments that name files, which the gate fetches under the caller's files grant.
    file_arguments: tuple[str, ...] = ()
    # Arguments that name a mail, whose invitation the gate fetches under the caller's mail grant.
    mail_arguments: tuple[str, ...] = ()
    # The result's text is itself an answer, which a small model would only spoil by retelling.
    self_explaining: bool = False
    # How long a call may take, if longer than a read usually may.
    seconds: int | None = None
    examples: tuple[Example, ...] = ()
    # Where room is short, a rarer tool is offered only if the request has words that start so.
    cues: tuple[str, ...] = ()
    # More cues, which count only in a request that names no date.
    undated_cues: tuple[str, ...] = ()
    # Or if it has a match for this regular expression.
    cue_pattern: str = Field(default="", exclude_if=lambda pattern: not pattern)
    # Optional parameters that a small model is offered, besides those in the examples.
    teaches: tuple[str, ...] = ()
    # Whether it is told the `Situation`. A kit server's traits are pinned, so these two appear only
    # if they are set.
    situated: bool = Field(default=False, exclude_if=lambda flag: not flag)
    # Arguments whose values leave the machine, or `EARLIER_WORK`. A read with any may ask first.
    sends: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)

    @property
    def may_ask(self) -> bool:
        return self.access == "change" or bool(self.sends)


class ToolSpec(Record):
    name: str
    server: str
    description: str
    parameters: dict[str, Any]
    traits: Traits
    title: str = ""
    # The schema of its answer, if it can give one.
    output: dict[str, Any] | None = None

    def __hash__(self) -> int:
        """So that what is worked out from it can be cached."""
        return hash((self.name, self.description))

    def as_function(self) -> dict[str, Any]:
        """The tool in the form that most model APIs take, without our own schema keywords."""
        fields = {
            name: {key: value for key, value in spec.items() if not key.startswith("x-")}
            for name, spec in self.parameters["properties"].items()
        }
        parameters = {**self.parameters, "properties": fields}
        return {"name": self.name, "description": self.description, "parameters": parameters}
