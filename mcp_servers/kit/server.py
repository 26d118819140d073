"""What a server must be able to do besides its tools."""

import uuid
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Self
from zoneinfo import ZoneInfo

from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.watching import Look, Sightings
from capabilities.wire import Acquaintance, Enquiry, FileRef, Probe, Progress, Setup
from mcp_servers.kit import paths
from mcp_servers.kit.blobs import Blobs
from mcp_servers.kit.tools import Call


class Server(ABC):
    """Built by the first `configure`. Methods run in threads, so they may block."""

    # Whether a call cites a source before any refusal can quote it. If not, a refusal cites all.
    cites_always: ClassVar[bool] = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.born = uuid.uuid4().hex
        self.zone = ZoneInfo(setup.zone)
        self.blobs = Blobs(Path(setup.blobs))
        self.data = Path(setup.data)
        self.data.mkdir(parents=True, exist_ok=True, mode=0o700)

    @abstractmethod
    def probe(self, probe: Probe) -> str:
        """Try a source for real, and say what was found."""

    @abstractmethod
    def apply(self, call: Call, part: Part) -> Receipt:
        """Reread the target, compare its version, make the change, and read it back.

        Raising `EquerryError` asserts that nothing was changed. After any other exception the
        gate asks `check`.
        """

    @abstractmethod
    def check(self, call: Call, part: Part) -> Receipt:
        """Say whether an interrupted `apply` happened, without making it happen."""

    def interrupt(self, part: Part) -> None:  # noqa: B027 - most parts are over in a moment
        """Stop a part that is being applied, if it can be stopped. Its receipt then says so."""

    def sync(self, call: Call, source: str) -> str:
        """Return when searches of `source` are current."""
        return "nothing to index"

    def progress(self, source: str) -> Progress:
        """How far the indexing of `source` has come."""
        return Progress()

    def trouble(self, source: str) -> EquerryError | None:
        """Why `source` is not being followed just now. It must not ask the source's server."""
        return None

    def fetch(self, call: Call, path: str) -> FileRef:
        raise EquerryError("not_found", "This server holds no files. Ask the files server.")

    def recognise(self, call: Call, enquiry: Enquiry) -> Acquaintance:
        """What this server knows of people. Only the owner sees what follows from it."""
        return Acquaintance()

    def look(self, call: Call, asked: Look) -> Sightings:
        """What a trigger asks for, within the scope."""
        raise EquerryError("not_found", "This server has nothing that a trigger can look for.")

    def stamp(self) -> object:
        """Differs once a look might find something else. It is asked twice a second."""
        return None

    def refuse_if_own(self, folder: str) -> None:
        if paths.is_hidden(Scope(hidden=self.setup.protected), folder):
            raise EquerryError("denied", f"{folder} is Equerry's own. Choose another folder.")

    def reconfigured(self, setup: Setup) -> Self:
        """The server that takes over after a later `configure`."""
        self.close()
        return type(self)(setup)

    def close(self) -> None:  # noqa: B027 - most servers have nothing to stop
        """Stop background work, as a newer configuration takes over."""
