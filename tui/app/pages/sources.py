"""Each source and model with its state; adding one, signing in again, and removing."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.timer import Timer

from capabilities.text import inert_name
from tui import source_words
from tui.app import asking, questions
from tui.app.lines import cell, text
from tui.app.pages.listing import Entry, ListingPage, remark
from tui.app.pages.page import Command
from tui.app.setup import states
from tui.app.setup.accounts import Login
from tui.app.setup.adder import Adder
from tui.app.setup.dialog import KINDS, Adding, Kind
from tui.app.setup.server import ServerAdder, Tools
from tui.app.sheet import Row
from tui.source_words import View

_BUSY_SECONDS, _CALM_SECONDS = 0.5, 15
_LABEL = 12
_EMPTY = "Press a to add a folder, a mail account, a calendar or a model."


class SourcesPage(ListingPage):
    TITLE = "Sources and models"
    FOLLOWS = ("grant_given", "grant_revoked", "server_changed", "paused", "resumed", "alert")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "Add", id="sources.add", tooltip="A folder, account, model or server"),
        Binding("enter", "open", "Tools", id="sources.tools", tooltip="Review a server's tools"),
        Binding("l", "login", "Sign in", id="sources.login", tooltip="Renew its password"),
        Binding("s", "sync", "Sync", id="sources.sync", tooltip="Bring every source up to date"),
        Binding("d,delete", "remove", "Remove", id="sources.remove", tooltip="Take it away"),
        Binding("t", "test", "Test all", False, id="sources.test", tooltip="Try each, and models"),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._views: list[View] = []
        # What the last test found wrong. Nothing else tries a model.
        self._faults: dict[str, str] = {}
        self._syncs = 0
        self._timer: Timer | None = None

    async def entries(self) -> Iterable[Entry]:
        self._views = [
            view | {"starting": bool(self._syncs)} | self._fault_of(view["name"])
            for view in await self.link.get("sources")
        ]
        if self._timer:
            self._timer.stop()
        busy = self._syncs or any(view["state"] == "syncing" for view in self._views)
        self._timer = self.set_timer(_BUSY_SECONDS if busy else _CALM_SECONDS, self._tick)
        return self._entries()

    def _entries(self) -> list[Entry]:
        rows = states.rows(self._views, self.list.size.width or self.app.size.width)
        listed = [Entry([row], row.key, view) for row, view in zip(rows, self._views, strict=True)]
        return listed or [remark("Nothing has been added yet."), remark(_EMPTY)]

    async def details(self, record: View) -> Sequence[Row]:
        return list(_facts(record))

    def _fault_of(self, name: str) -> View:
        return {"state": "trouble", "trouble": self._faults[name]} if name in self._faults else {}

    def _tick(self) -> None:
        # A request would start a daemon that the owner has stopped.
        if not self.frame.state.trouble:
            self.reload()

    def on_resize(self) -> None:
        if self._views:
            self.draw(self._entries())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        view = self.chosen
        shown = dict.fromkeys(("sync", "remove", "test"), bool(view))
        shown["open"] = view.get("kind") == "server"
        shown["login"] = bool(view) and source_words.signs_in(view)
        return shown.get(action, True)

    def commands(self) -> Iterable[Command]:
        for kind, about in KINDS.items():
            yield Command(f"Add: {kind.TITLE}", about, partial(self._add, kind))
        yield Command("Set up", "Be led through it all, with the service", self.frame.guide)

    def action_add(self) -> None:
        self.act(self._add())

    async def _add(self, kind: type[Adder] | None = None) -> None:
        if not (kind := kind or await self.app.push_screen_wait(Kind())):
            return
        if await self.app.push_screen_wait(Adding(adder := kind())):
            self._faults.clear()
            await self.frame.look_again()
            if isinstance(adder, ServerAdder):
                await self._tools(adder.added)
            elif not self.frame.state.daemon["paused"]:
                await self._sync(quietly=True)

    async def open(self, record: View) -> None:
        if record["kind"] == "server":
            await self._tools(record["name"])

    async def _tools(self, name: str) -> None:
        await self.app.push_screen_wait(Tools(self.link, await self.link.get("servers", name)))
        await self.frame.look_again()

    def action_login(self) -> None:
        self.act(self._login(self.chosen))

    async def _login(self, view: View) -> None:
        if await self.app.push_screen_wait(Adding(Login(view))):
            self._faults.pop(view["name"], None)
            await self._sync(quietly=True)

    def action_sync(self) -> None:
        self.act(self._sync(quietly=False))

    async def _sync(self, *, quietly: bool) -> None:
        self._syncs += 1
        self.reload()
        try:
            findings = await self.link.post("sync")
        finally:
            self._syncs -= 1
            self.reload()
        if not quietly:
            self._report(findings, "All are up to date.")

    def action_test(self) -> None:
        self.frame.tell("Trying every source and model…")
        self.act(self._test())

    async def _test(self) -> None:
        self._report(await self.link.get("doctor"), "All of them work.")

    def _report(self, findings: list[View], well: str) -> None:
        faults = {each["name"]: each["text"] for each in findings if not each["ok"]}
        tried = {each["name"] for each in findings}
        self._faults = {n: why for n, why in self._faults.items() if n not in tried} | faults
        first = next((f"{name}: {why}" for name, why in faults.items()), None)
        self.frame.tell(first or well, "bad" if first else "plain")
        self.reload()

    def action_remove(self) -> None:
        self.act(self._remove(self.chosen))

    async def _remove(self, view: View) -> None:
        stays = {"folder": " Your files stay.", "mail": " Your mail stays where it is."}
        stays["calendar"] = " Your events stay where they are."
        stays["repo"] = " So will work on it that is not pushed. Your checkout stays."
        stays["web"] = " So will every host that you have granted."
        goes = "Its key" if view["kind"] == "model" else "Its index, its grants and any password"
        said = f"{goes} will be deleted.{stays.get(view['kind'], '')}"
        question = questions.confirm("Remove this?", source_words.name(view), [said], "remove it")
        if await asking.agreed(self.app, question):
            await self.link.post("remove", names=[view["name"]])
            self.frame.tell(f"Removed {source_words.name(view)}.")
            await self.frame.look_again()


def _facts(view: View) -> Iterator[Row]:
    yield Row(text(inert_name(view["name"]), "strong"))
    if view["state"] == "trouble":
        again = " Press l to sign in again." * source_words.signs_in(view)
        yield Row(cell(view["trouble"] + again, "bad"), text("Trouble".ljust(_LABEL), "bad"))
    if view["state"] == "review":
        yield Row(text("Press Enter to see what.", "heed"), text("Changed".ljust(_LABEL), "heed"))
    for label, value in source_words.facts(view):
        yield Row(cell(value), text(label.ljust(_LABEL), "quiet"))
