"""The last steps of the set-up: the service, and the MCP clients that are on this machine."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd import service
from tui import hosts
from tui.app.link import in_thread
from tui.app.setup.adder import Adder, Values
from tui.app.setup.asks import Ask
from tui.source_words import short_path

_ENTRY = "equerry"


class ServiceAdder(Adder):
    TITLE = "Service"
    INTRO = (
        "As a service, Equerry starts when you log in and after a crash, so that reminders and "
        "routines run while you are away. Without it, they wait until you next use Equerry."
    )
    VERB = "Install"
    ASKS = (Ask("no_tray", "", "Leave out the menu-bar or tray item", "tick"),)

    def __init__(self, quiet: asyncio.Event) -> None:
        """Installing restarts the daemon, so it waits until `quiet` is set."""
        super().__init__()
        self._quiet = quiet
        self.status: service.Status | None = None

    async def prepare(self) -> None:
        self.status = await in_thread(service.status)

    @property
    def installed(self) -> bool:
        return bool(self.status and self.status.installed)

    def has_work(self) -> bool:
        return bool(self.status and self.status.available and not self.status.installed)

    def shown(self, values: Values) -> Collection[str]:
        return ["no_tray"] * self.has_work()

    def advice(self, values: Values) -> str:
        if not self.status:
            return "Looking for the service manager…"
        if self.status.installed:
            return " ".join(["It is installed already.", *self.status.notes])
        if not self.status.available:
            return " ".join(["It cannot be installed from here.", *self.status.notes])
        return (
            f"This writes {short_path(self.status.path)}. `equerry service uninstall` removes it."
        )

    async def submit(self, values: Values) -> Sequence[Line]:
        if not self._quiet.is_set():
            self.say(Line("Waiting for the model's download…", "quiet"))
        await self._quiet.wait()
        self.status = status = await in_thread(
            lambda: service.install(tray="no_tray" not in values)
        )
        return [Line("✓ Installed the service.", "good"), *(Line(n, "heed") for n in status.notes)]


class ClientAdder(Adder):
    TITLE = "Programs"
    INTRO = (
        "Other AI programs can use your sources through Equerry, under the same approvals. Each "
        "starts with no access: you are asked when it first connects."
    )
    VERB = "Connect"

    def __init__(self) -> None:
        self._found = hosts.installed()
        self.connected: list[str] = []
        where = {program: short_path(str(hosts.default_path(program))) for program in self._found}
        self.ASKS = (
            *(Ask(p, "", f"{hosts.HOSTS[p].title}, in {where[p]}", "tick") for p in self._found),
            Ask("passphrase", "Passphrase", "Optional", "secret"),
            Ask("again", "Once more", kind="secret"),
        )
        super().__init__()

    async def prepare(self) -> None:
        self.connected = await in_thread(lambda: list(filter(_is_connected, self._found)))
        self.put(**dict.fromkeys(self.connected, True))

    def has_work(self) -> bool:
        return len(self.connected) < len(self._found)

    @property
    def titles(self) -> list[str]:
        return [hosts.HOSTS[program].title for program in self.connected]

    def _chosen(self, values: Values) -> list[str]:
        return [each for each in self._found if values.get(each) and each not in self.connected]

    def _exposed(self, values: Values) -> bool:
        shell = any(hosts.HOSTS[each].has_shell for each in self._chosen(values))
        return shell and not self.frame.state.daemon.get("passphrase")

    def shown(self, values: Values) -> Collection[str]:
        return [*self._found, *["passphrase", "again"] * self._exposed(values)]

    def advice(self, values: Values) -> str:
        if not self._found:
            titles = ", ".join(host.title for host in hosts.HOSTS.values())
            return f"None of these was found: {titles}. `equerry connect` does this later."
        if self._exposed(values):
            return (
                "A program with a shell of its own could run `equerry approve` for itself. With a "
                "passphrase, approving and granting need something that only you know."
            )
        if not self.has_work():
            return "All that were found are connected."
        return "Equerry's entry is added to each file. The rest stays, and a backup is kept."

    async def submit(self, values: Values) -> Sequence[Line]:
        if not (chosen := self._chosen(values)):
            raise EquerryError("invalid_argument", "Tick a program with the space bar.")
        if values.get("passphrase") != values.get("again"):
            raise EquerryError("invalid_argument", "The two passphrases differ. Type them again.")
        if "passphrase" in values:
            await self.frame.link.post("passphrase", new=values["passphrase"])
            self.frame.state.daemon["passphrase"] = True
        lines = []
        for program in chosen:
            warnings = await in_thread(partial(_connect, program))
            self.connected.append(program)
            lines.append(Line(f"✓ Connected {hosts.HOSTS[program].title}. Restart it.", "good"))
            lines += (Line(warning, "heed") for warning in warnings)
        return lines


def _plan(program: str) -> hosts.Merge:
    host = hosts.HOSTS[program]
    entry = host.entry(_ENTRY, hosts.launch_entry("all", program))
    return hosts.plan(host, hosts.default_path(program), _ENTRY, entry)


def _is_connected(program: str) -> bool:
    try:
        return not _plan(program).needed
    except EquerryError:
        # Connecting will say what is wrong with its file.
        return False


def _connect(program: str) -> Sequence[str]:
    (merge := _plan(program)).apply()
    return merge.warnings
