"""Who may be written to: those who have not opted out, and on WhatsApp only in their window."""

import re
import time

from assistant.journal import Journal
from capabilities.sources import Line

# WhatsApp's 24 hours, less a minute for clocks that differ.
WINDOW_SECONDS = 24 * 3600 - 60

_STOP = {"stop", "stopall", "unsubscribe", "optout"}
# Twilio stops delivering after one of these too, whatever the sender meant.
_STOP_BY_SMS = _STOP | {"cancel", "end", "quit", "revoke"}
_START = {"start", "unstop", "yes"}


class Contact:
    """One person on one line. What they have asked for outlives the line's name, and `forget`."""

    def __init__(self, journal: Journal, line: Line, number: str) -> None:
        self._store, self._key = journal.channels, ("contact", line.kind, line.number, number)
        self._stops = _STOP_BY_SMS if line.kind == "twilio" else _STOP

    @property
    def opted_out(self) -> bool:
        return bool(self._store.state(*self._key).get("opted_out"))

    @property
    def in_window(self) -> bool:
        return time.time() - self._last_wrote < WINDOW_SECONDS

    @property
    def _last_wrote(self) -> float:
        return float(self._store.state(*self._key).get("wrote", 0))

    def opt(self, *, out: bool) -> None:
        self._store.update(*self._key, opted_out=out)

    def wrote(self, text: str, at: float) -> bool | None:
        """Note a message of theirs. True if it opts them out, and False if back in."""
        word, last = re.sub(r"[\W_]", "", text.casefold()), self._last_wrote
        self._store.update(*self._key, wrote=max(last, min(at, time.time())))
        # Messages may come out of order, and a START must not undo the STOP that followed it.
        if word in self._stops or (word in _START and self.opted_out and at >= last):
            self.opt(out=word in self._stops)
            return word in self._stops
        return None
