"""A model's words as Markdown, and the question that stands between a link and the browser."""

import os
import sys
import webbrowser
from functools import partial
from typing import ClassVar
from urllib.parse import quote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Markdown, Static

from tui.app import blocks
from tui.app.lines import cell, text
from tui.app.link import in_thread

# A longer address could not be seen whole at 80x24, so it stays text.
LONGEST_LINK = 1000


def _openable(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    sound = bool(parts.hostname) and "@" not in parts.netloc
    return parts.scheme in ("http", "https") and sound and len(address) <= LONGEST_LINK


def _show_addresses(state: StateCore) -> None:
    for block in state.tokens:
        spelled, address = [], ""
        for token in block.children or ():
            spelled.append(token)
            if token.type == "link_open":
                address = str(token.attrs["href"])
                # Textual undoes one layer of percent signs, which would change the address.
                token.attrs["href"] = quote(address, safe="")
            elif token.type == "link_close" and spelled[-2].content != address:
                spelled.append(Token("text", "", 0, content=f" ({address})"))
        block.children = spelled or block.children


class _Parser(MarkdownIt):
    """With no entities, no control character can be smuggled past `inert`. A link is followed by
    its address, and whatever is no plain link to the web stays as it was written."""

    def __init__(self) -> None:
        super().__init__("commonmark", {"breaks": True})
        self.enable(["table", "strikethrough"])
        self.disable(["image", "autolink", "reference", "entity", "html_inline", "html_block"])
        self.core.ruler.push("addresses", _show_addresses)

    def validateLink(self, url: str) -> bool:
        return _openable(url)


_PARSER = _Parser()


class Answer(Markdown):
    """Indented, so that nothing in it can pass for a receipt or a note of ours."""

    DEFAULT_CSS = """
    Answer { padding: 0 0 0 2; background: transparent; }
    Answer > MarkdownBlock:last-child { margin-bottom: 0; }
    Answer MarkdownHeader { margin: 0 0 1 0; text-align: left; content-align: left top;
        color: $text-primary; background: transparent; text-style: bold; }
    Answer MarkdownFence, Answer MarkdownFence:light { margin: 0 0 1 0; background: $surface; }
    Answer MarkdownFence > Label { padding: 0 1; width: 1fr; }
    Answer MarkdownBlockQuote, Answer MarkdownBlockQuote:light { margin: 0 0 1 0;
        border-left: solid $border-blurred; background: transparent; }
    """

    BLOCKS = Markdown.BLOCKS | blocks.BLOCKS

    def __init__(self, said: str | None = None) -> None:
        """`said` must be inert, like all that is added later."""
        super().__init__(said, open_links=False, parser_factory=lambda: _PARSER)

    def on_enter(self, event: events.Enter) -> None:
        # Textual gives a table's cell its own text as a tooltip, and parses that as markup.
        if isinstance(event.node, Widget):
            event.node.tooltip = None

    def on_markdown_link_clicked(self, event: Markdown.LinkClicked) -> None:
        event.stop()
        if _openable(event.href):
            self.app.push_screen(LinkQuestion(event.href))


class LinkQuestion(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "open", "Open"),
        Binding("c", "copy", "Copy"),
        Binding("escape", "dismiss", "Back"),
    ]

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Open this link?"
            yield Static(cell(urlsplit(self._address).hostname, "strong"))
            yield Static(text(self._address))
            warning = "\nA model wrote it. The site gets all that the address holds.\n"
            yield Static(text(warning, "heed"))
            yield Static("o open in the browser   c copy   esc back", classes="keys")

    def action_open(self) -> None:
        self.app.run_worker(_browse(self.app, self._address))
        self.dismiss()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._address)
        self.dismiss()


async def _browse(app: App[object], address: str) -> None:
    # With no desktop, `webbrowser` would start a text browser on top of the app.
    desktop = sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ})
    if not (desktop and await in_thread(partial(webbrowser.open, address))):
        app.copy_to_clipboard(address)
        app.notify("There is no browser here, so the address was copied.")
