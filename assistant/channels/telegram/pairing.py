"""Ties a bot to one account, by a code that works once."""

import hmac
import secrets
import time
from typing import Any

from assistant.journal import Journal
from capabilities.text import one_line

CODE_MINUTES = 15

_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
# Long enough that guesses need no limit, which a stranger could use up.
_LENGTH = 12
_KEY = "telegram"


class Pairing:
    """What is kept about the chat. With another bot, it all starts afresh."""

    def __init__(self, journal: Journal, bot: str) -> None:
        self._journal, self._bot = journal, bot

    @property
    def state(self) -> dict[str, Any]:
        state = self._journal.channels.state(_KEY)
        return state if state.get("bot") == self._bot else {}

    @property
    def user(self) -> int | None:
        """Also the id of the private chat with them."""
        return self.state.get("user")

    def update(self, **values: Any) -> None:
        self._journal.channels.update(_KEY, **values)

    def invite(self) -> str:
        """Whoever was paired is so no longer."""
        code = "".join(secrets.choice(_ALPHABET) for _ in range(_LENGTH))
        end(self._journal)
        self.update(bot=self._bot, code=self._sealed(code), until=time.time() + CODE_MINUTES * 60)
        return code

    def accept(self, text: str, person: dict[str, Any]) -> bool:
        state, journal = self.state, self._journal
        code = "".join(text.strip().removeprefix("/start").split()).upper()
        open = state.get("code") and time.time() < state["until"]
        if not (open and hmac.compare_digest(self._sealed(code), state["code"])):
            return False
        name = one_line(str(person.get("username") or person.get("first_name", "")), 64)
        with journal.transaction():
            # What happened before is no news.
            told = {
                "notice": max((entry.number for entry in journal.notices.after(0)), default=0),
                "job": max((job.number for job in journal.jobs.latest(1)), default=0),
            }
            self.update(user=person["id"], name=name, code=None, follows=None, **told)
            # It goes into each button, so that none outlives this pairing.
            self.update(epoch=secrets.token_hex(8))
            journal.events.record("telegram_paired", {"name": name})
        return True

    def _sealed(self, code: str) -> str:
        return self._journal.channels.seal("code", code).hex()


def end(journal: Journal) -> None:
    journal.channels.update(_KEY, user=None, name=None, code=None)
