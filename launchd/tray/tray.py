"""Keeps the desktop in step with the daemon, and does what the owner chooses."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from assistant.client import Client, Home, NeedsPassphrase
from capabilities.errors import EquerryError
from capabilities.text import one_line
from launchd import ondemand
from launchd.tray import settings, terminal
from launchd.tray.desk import Action, Desk, Note
from launchd.tray.glance import Glance, follow, look
from launchd.tray.menu import view_of
from launchd.tray.telling import Teller

# A busy job makes many events, and one look does for all of them.
_BREATH_SECONDS = 0.1
_AGAIN_SECONDS = 60
# The service restarts a daemon that crashed well within this.
DOWN_SECONDS = 30


class Tray:
    def __init__(self, home: Home, desk: Desk) -> None:
        self._home, self._desk, self._client = home, desk, Client(home)
        self._teller = Teller(desk)
        self._stale = threading.Event()
        self._complaint: str | None = None
        self._down_since: float | None = None
        self._told_down = False

    def start(self) -> None:
        _aside(self._keep_current)
        _aside(lambda: follow(self._client, self.refresh))

    def refresh(self) -> None:
        self._stale.set()

    def choose(self, action: Action) -> None:
        _aside(lambda: self._attempt(action))

    def _keep_current(self) -> None:
        while True:
            self._stale.clear()
            self._stale.wait(self.update())
            time.sleep(_BREATH_SECONDS)

    def update(self) -> float | None:
        """Gives the seconds until it is due again even if no event comes, which is seldom."""
        glance, unshown = look(self._client), 0
        if glance.running:
            unshown = self._teller.tell(glance)
            self._acknowledge()
        self._desk.draw(view_of(glance, unshown, self._complaint))
        waits: list[float] = [DOWN_SECONDS] * (self._tell_if_down(glance) or glance.there)
        if glance.running and (unshown or self._teller.unacknowledged):
            waits.append(_AGAIN_SECONDS)
        if glance.running and self._teller.next_due:
            waits.append(self._teller.next_due - time.monotonic())
        if glance.quiet_until:
            # In the hour that the clocks repeat, it may lie in the past.
            left = glance.quiet_until.timestamp() - time.time()
            waits.append(left if left > 0 else _AGAIN_SECONDS)
        return min(waits, default=None)

    def _acknowledge(self) -> None:
        if shown := self._teller.unacknowledged:
            with suppress(EquerryError):
                self._client.post("notices", "ack", notices=sorted(shown), via="desktop")
                shown.clear()

    def _tell_if_down(self, glance: Glance) -> bool:
        """No notice can come from a daemon that is down. True while that is yet to be told."""
        if not glance.fault:
            if self._told_down:
                self._desk.withdraw("down")
            self._down_since, self._told_down = None, False
            return False
        self._down_since = self._down_since or time.monotonic()
        due = time.monotonic() - self._down_since >= DOWN_SECONDS
        if due and not self._told_down and not settings.read(self._home).quiet():
            text = f"{one_line(glance.fault)} No reminder or routine runs until it is back."
            note = Note("down", "alert", "Equerry is not running", text, Action("start"), "Start")
            self._told_down = self._desk.notify(note._replace(stays=True))
        return not self._told_down

    def _attempt(self, action: Action) -> None:
        self._complain(None)
        try:
            self._do(action)
        except EquerryError as error:
            self._complain(said := one_line(error.message))
            print(f"equerry: {said}", file=sys.stderr, flush=True)
            self._desk.notify(Note("complaint", "failed", "That did not work", said))

    def _complain(self, complaint: str | None) -> None:
        self._complaint = complaint
        self.refresh()

    def _do(self, action: Action) -> None:
        match action.verb:
            case "open":
                terminal.open_on(self._home, action.arguments)
            case "start":
                ondemand.connect(prompt=True)
            case "quit":
                self._desk.quit()
            case "pause" | "resume":
                try:
                    self._client.post(action.verb)
                except NeedsPassphrase:
                    terminal.open_on(self._home, (action.verb,))


def _aside(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
