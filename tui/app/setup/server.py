"""The form that adds a third-party MCP server, and the review of its tools."""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from capabilities.errors import EquerryError
from capabilities.trace import Line
from tui.app.keys import Keys
from tui.app.lines import cell, text
from tui.app.link import Link
from tui.app.setup.adder import LOCAL_ONLY, Adder, Values, mark
from tui.app.setup.asks import Ask
from tui.app.sheet import Row, Sheet, rows_of
from tui.cli import launching, servers
from tui.source_words import View

_WAYS = {"command": "A command on this machine", "url": "A URL", "sse": "A URL, by the older SSE"}


class ServerAdder(Adder):
    TITLE = "MCP server"
    INTRO = "Each of its tools asks first, and cannot be undone, until you mark it as a read."
    VERB = "Start and add"
    ASKS = (
        Ask("name", "Name", "Its tools will be NAME_TOOL", needed=True),
        Ask("way", "Reached by", kind="menu", choices=_WAYS),
        Ask("command", "Command", "As you would type it in a shell", needed=True),
        Ask("env", "Variables", "NAME=VALUE …, kept in the vault", "secret"),
        Ask("url", "URL", "https://HOST/mcp", needed=True),
        Ask("token_stdin", "Token", "If it needs one; kept in the vault", "secret"),
        LOCAL_ONLY,
    )
    added = ""

    def shown(self, values: Values) -> Collection[str]:
        own = ("command", "env") if values["way"] == "command" else ("url", "token_stdin")
        return "name", "way", *own, "local_only"

    def advice(self, values: Values) -> str:
        said = "The command runs as you, outside the sandbox. Add only a server that you trust."
        return said if values["way"] == "command" else ""

    async def submit(self, values: Values) -> Sequence[Line]:
        self.require_free(values["name"])
        if "url" in values:
            token = values.get("token_stdin", "").strip()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            source = {"url": values["url"], "headers": headers, "sse": values["way"] == "sse"}
        else:
            env = dict(map(launching.variable, _words(values.get("env", ""))))
            command = list(map(os.path.expanduser, _words(values["command"])))
            source = launching.by_command(command, env, os.getcwd())
        lines = await self.add("servers", values["name"], source=source | mark(values))
        self.added = values["name"]
        return lines


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise EquerryError("invalid_argument", f"{error}. Check the quotes.") from None


class Tools(ModalScreen[None]):
    """All that a server tells a model, or all that has changed in it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", show=False),
        Binding("y", "accept", show=False),
        Binding("escape", "dismiss", show=False),
    ]
    DEFAULT_CSS = """
    Tools .dialog { height: 100%; max-height: 34; }
    Tools Sheet { margin: 1 0; background: $surface; scrollbar-background: $surface; }
    """

    def __init__(self, link: Link, view: View) -> None:
        super().__init__()
        self._link, self._view = link, view
        self._about, self._sheet, self._keys = Static(), Sheet(), Keys()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = cell(f"The tools of {self._view['server']}")
            yield from (self._about, self._sheet, self._keys)

    def on_mount(self) -> None:
        self._draw()

    def _draw(self) -> None:
        if self._view["needs_review"]:
            self._about.update(
                text("! It has changed since your yes. What changed is off.", "heed")
            )
            self._sheet.show(rows_of(servers.differences(self._view)), top=True)
            self._keys.show({"y": "enable it like this", "esc": "not now"})
            return
        self._about.update(text("Tick only tools that change nothing and send nothing out."))
        self._sheet.show(self._rows())
        marks = {} if self._view["launch"].get("kit") else {"space": "let it run without asking"}
        self._keys.show({**marks, "esc": "done"})

    def _rows(self) -> Iterator[Row]:
        for tool in self._view["tools"]:
            box = text("[x] ", "good") if tool["read"] else text("[ ] ", "quiet")
            how = text("runs without asking" if tool["read"] else servers.how(tool), "quiet")
            yield Row(cell(tool["tool"], "strong"), box, how, tool["tool"])
            said = tool["definition"].get("description") or "(no description)"
            yield Row(cell(said, "quiet"), text("    "), key=tool["tool"])

    def action_mark(self) -> None:
        for tool in self._view["tools"] if not self._view["needs_review"] else ():
            if tool["tool"] == self._sheet.cursor:
                self.run_worker(self._post("reads", tools=[tool["tool"]], read=not tool["read"]))

    def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        if event.gutter:
            self.action_mark()

    def action_accept(self) -> None:
        if not self._view["needs_review"]:
            return
        if self._sheet.below:
            self._about.update(text("! Scroll to the end first: more has changed.", "heed"))
        else:
            self.run_worker(self._post("review", seal=self._view["seal"]))

    async def _post(self, step: str, **body: object) -> None:
        try:
            self._view = await self._link.post("servers", self._view["server"], step, **body)
        except EquerryError as error:
            self._about.update(text(f"✗ {error.message}", "bad"))
        else:
            self._draw()
