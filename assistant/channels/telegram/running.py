"""Polls for what the owner sends, and tells them what is new. Anyone else gets nothing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from assistant.channels.telegram import cards, hearing
from assistant.channels.telegram.bot import Bot, Refused
from assistant.channels.telegram.chat import Chat
from assistant.channels.telegram.pairing import Pairing
from assistant.channels.telegram.telling import Teller
from assistant.journal.events import Event
from capabilities.errors import EquerryError
from capabilities.sources import TelegramBot

if TYPE_CHECKING:
    from assistant.daemon import Daemon

log = logging.getLogger(__name__)

_STIRRING = (
    "job_created",
    "job_status",
    "tool_call",
    "change_proposed",
    "change_status",
    "notices",
)
# Telegram takes about one message a second for a chat.
_CALM_SECONDS = 0.5
_CLOCK_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60
Update = dict[str, Any]


class Telegram:
    def __init__(self, daemon: "Daemon", source: TelegramBot, token: str) -> None:
        self._daemon, self.given = daemon, (source, token)
        self.bot = Bot(source, token)
        self.pairing = Pairing(daemon.journal, self.bot.id)
        self._offset: int | None = None
        self._teller: tuple[Chat, Teller] | None = None
        self._troubles: dict[str, str] = {}
        self._stirred = asyncio.Event()
        daemon.journal.events.listeners.append(self._hear)
        self._tasks = [asyncio.create_task(self._keep(step)) for step in (self._poll, self._tell)]

    def stop(self) -> None:
        self._daemon.journal.events.listeners.remove(self._hear)
        for task in self._tasks:
            task.cancel()

    @property
    def trouble(self) -> str | None:
        unpaired = (
            None if self.pairing.user else "No account is paired. Run `equerry telegram pair`."
        )
        return next(iter(self._troubles.values()), unpaired)

    def _hear(self, event: Event) -> None:
        if event.type in _STIRRING:
            self._stirred.set()

    @property
    def _chat(self) -> Chat | None:
        user = self.pairing.user
        return Chat(self._daemon, self.bot, self.pairing, user) if user else None

    async def _keep(self, step: Callable[[], Awaitable[None]]) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                await step()
            except Exception as error:
                known = isinstance(error, EquerryError)
                cause = str(error) if known else "It hit a fault. See `equerry logs`."
                if self._troubles.get(step.__name__) != cause:
                    log.warning("Telegram: %s", cause, exc_info=not known)
                self._troubles[step.__name__] = cause
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
            else:
                self._troubles.pop(step.__name__, None)
                pause = _FIRST_PAUSE

    async def _tell(self) -> None:
        self._stirred.clear()
        unfinished = False
        if chat := self._chat:
            if not self._teller or self._teller[0] != chat:
                self._teller = chat, Teller(chat)
            await self._teller[1].tell()
            unfinished = self._teller[1].unfinished
        self._troubles.pop("_tell", None)
        await asyncio.sleep(_CALM_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOCK_SECONDS if unfinished else None):
                await self._stirred.wait()

    async def _poll(self) -> None:
        updates = await self.bot.updates(self._offset)
        # After a quiet week the numbers start anew, so none is kept beyond its use.
        self._offset = None
        if not updates:
            # A proxy that answers at once must not set off a storm of polls.
            await asyncio.sleep(_CALM_SECONDS)
        while updates:
            group = [updates.pop(0)]
            while updates and _goes_with(group[0], updates[0]):
                group.append(updates.pop(0))
            try:
                await self._take(group)
            except (Refused, LookupError, TypeError, ValueError):
                # Taken again it would fail again, and hold up all that follow.
                log.exception("a message from Telegram was left out")
            self._offset = group[-1]["update_id"] + 1

    async def _take(self, group: list[Update]) -> None:
        chat, press = self._chat, group[0].get("callback_query")
        message = press.get("message", {}) if press else group[0].get("message", {})
        person = (press or message).get("from", {})
        where = message.get("chat", {})
        if where.get("type") != "private" or where.get("id") != person.get("id"):
            return
        if not chat:
            paired = not press and self.pairing.accept(str(message.get("text", "")), person)
            if paired and (chat := self._chat):
                chat.mark("update", group[0]["update_id"])
                await chat.say(f"Paired.\n\n{hearing.HELP}")
                self._stirred.set()
            return
        fresh = [each for each in group if not chat.handled("update", each["update_id"])]
        if person["id"] == chat.user and fresh:
            await self._obey(chat, fresh)

    async def _obey(self, chat: Chat, group: list[Update]) -> None:
        """A request is marked along with its job. All else is safe to do twice."""

        def mark() -> None:
            for each in group:
                chat.mark("update", each["update_id"])

        if press := group[0].get("callback_query"):
            await cards.pressed(chat, press)
            self._stirred.set()
        elif not await hearing.command(chat, group[0]["message"]):
            try:
                with chat.journal.transaction():
                    hearing.request(chat, [each["message"] for each in group])
                    mark()
            except EquerryError as error:
                await chat.say(error.message)
        mark()


def _goes_with(first: Update, later: Update) -> bool:
    """A comment on forwarded messages is sent just before them."""
    one, other = first.get("message"), later.get("message")
    if not (one and other and hearing.is_foreign(other)):
        return False
    together = one["chat"] == other["chat"] and other["date"] - one["date"] <= 2
    return bool(together and not str(one.get("text")).startswith("/"))
