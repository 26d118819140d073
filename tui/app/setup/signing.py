"""The dialog of a sign-in through the browser."""

import asyncio
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from capabilities.errors import EquerryError
from tui.app.keys import Keys
from tui.app.lines import text
from tui.app.link import in_thread
from tui.cli import browser


class SignIn(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+o", "open", show=False, priority=True),
        Binding("ctrl+y", "copy", show=False, priority=True),
        Binding("escape", "leave", show=False),
    ]
    DEFAULT_CSS = """
    SignIn #address { margin: 1 0; color: $text-primary; }
    SignIn Input { margin-top: 1; }
    """

    def __init__(self, pasted: int) -> None:
        super().__init__()
        self.address, self.left, self._pasted = "", threading.Event(), pasted
        self._address, self._remark = Static(id="address"), Static()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Sign in at this address"
            yield self._address
            yield Static(
                "If the browser is on another machine, paste the address where it ends up."
            )
            yield Input()
            yield self._remark
            opens = {"ctrl+o": "open it"} if _has_browser() else {}
            yield Keys({**opens, "ctrl+y": "copy it", "esc": "cancel"})

    def offer(self, address: str) -> None:
        self.address = address
        self._address.update(text(address))

    def complain(self, words: str) -> None:
        self._remark.update(text(f"✗ {words}", "bad"))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        os.write(self._pasted, event.value.encode(errors="replace")[:16_000] + b"\n")

    def action_open(self) -> None:
        if self.address and _has_browser():
            browser.open_page(self.address)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.address)
        self._remark.update(text("Copied, if your terminal allows that.", "quiet"))

    def action_leave(self) -> None:
        self.left.set()


def _has_browser() -> bool:
    """Elsewhere Python would start a text browser, on top of the app."""
    return "BROWSER" in os.environ or browser.on_a_desktop()


async def sign_in(
    app: App[Any], oauth: dict[str, str], user: str, secret: str | None
) -> dict[str, Any]:
    keyboard, pasted = os.pipe()
    dialog, loop = SignIn(pasted), asyncio.get_running_loop()

    def soon(show: Callable[[str], None], text: str) -> None:
        loop.call_soon_threadsafe(show, text)

    attendant = browser.Attendant(
        partial(soon, dialog.offer), partial(soon, dialog.complain), keyboard, dialog.left.is_set
    )

    def wait() -> dict[str, Any]:
        try:
            return browser.sign_in(oauth, user, secret, attendant)
        finally:
            os.close(keyboard)

    await app.push_screen(dialog)
    try:
        return await in_thread(wait)
    except EquerryError:
        if dialog.left.is_set():
            raise EquerryError("denied", "The sign-in was cancelled.") from None
        raise
    finally:
        dialog.left.set()
        os.close(pasted)
        if dialog.is_active:
            dialog.dismiss()
