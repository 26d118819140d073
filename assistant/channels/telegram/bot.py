"""Telegram's Bot API. Every text goes as plain text, and no link in it is fetched."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from assistant.channels import posting
from capabilities.errors import EquerryError
from capabilities.sources import TelegramBot
from capabilities.text import inert, one_line

# Telegram counts in UTF-16 units.
MAX_UNITS = 4096
POLL_SECONDS = 50

_PAUSES = (0.5, 2, 5)
_PLAIN = {"link_preview_options": {"is_disabled": True}}
# Each a label, and the data that a press brings back.
Buttons = Sequence[tuple[str, str]]


class Refused(EquerryError):
    """Asking the same again would not help."""


class Bot:
    def __init__(self, source: TelegramBot, token: str) -> None:
        if not re.fullmatch(r"[0-9]+:[\w-]+", token, re.ASCII):
            raise EquerryError(
                "invalid_argument", "A bot's token is like 123456:ABC-def. Copy it from @BotFather."
            )
        self.id = token.partition(":")[0]
        self._url = f"{source.api.rstrip('/')}/bot{token}"

    async def call(self, method: str, **given: Any) -> Any:
        url, seconds = f"{self._url}/{method}", given.get("timeout", 0) + 20
        said = await posting.request("POST", url, _PAUSES, seconds=seconds, json=given)
        if said.body.get("ok"):
            return said.body.get("result")
        cause = one_line(str(said.body.get("description", said.status)), 200)
        if said.status in (401, 404):
            raise EquerryError(
                "denied", "Telegram refused the bot's token. Run `equerry add telegram` again."
            )
        if said.status == 409:
            raise EquerryError(
                "invalid_state",
                f"Another program takes this bot's messages ({cause}). Stop it, or use a new bot.",
            )
        if said.status in (400, 403):
            raise Refused("invalid_argument", f"Telegram refused: {cause}.")
        raise EquerryError("unavailable", f"Telegram is busy ({cause}). It will be tried again.")

    async def username(self) -> str:
        return one_line(str((await self.call("getMe"))["username"]), 64)

    async def updates(self, offset: int | None) -> list[dict[str, Any]]:
        """Waits for some. Those before `offset` are never given again."""
        asked = {"timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"]}
        return list(await self.call("getUpdates", **asked, **{"offset": offset} if offset else {}))

    async def say(self, chat: int, text: str, buttons: Buttons = (), **more: Any) -> list[int]:
        """The ids of the messages that it took. The buttons go under the last."""
        ids, parts = [], pieces(text)
        for number, part in enumerate(parts, 1):
            keys = _keyboard(buttons) if buttons and number == len(parts) else {}
            sent = await self.call("sendMessage", chat_id=chat, text=part, **_PLAIN, **keys, **more)
            ids.append(sent["message_id"])
        return ids

    async def edit(self, chat: int, message: int, text: str) -> None:
        """The owner may have deleted it, which is no matter."""
        with suppress(Refused):
            where = {"chat_id": chat, "message_id": message}
            await self.call("editMessageText", **where, text=pieces(text)[0], **_PLAIN)

    async def rekey(self, chat: int, message: int, buttons: Buttons = ()) -> None:
        with suppress(Refused):
            where = {"chat_id": chat, "message_id": message}
            await self.call("editMessageReplyMarkup", **where, **_keyboard(buttons))

    async def acknowledge(self, press: str, text: str) -> None:
        """A press that is too old can no longer be answered."""
        with suppress(Refused):
            await self.call(
                "answerCallbackQuery", callback_query_id=press, text=one_line(text, 190)
            )


def _keyboard(buttons: Buttons) -> dict[str, Any]:
    row = [{"text": label, "callback_data": data} for label, data in buttons]
    return {"reply_markup": {"inline_keyboard": [row] * bool(row)}}


def pieces(text: str) -> list[str]:
    """Inert, and cut between lines. A longer line that is set off by a bar stays so."""
    found, width = [""], MAX_UNITS // 2 - 4
    for line in inert(text).strip().split("\n"):
        bar = "│ " * line.startswith("│")
        for start in range(0, len(line) or 1, width):
            part = bar * bool(start) + line[start : start + width]
            if len(f"{found[-1]}\n{part}".encode("utf-16-le")) > MAX_UNITS * 2:
                found.append("")
            found[-1] += f"\n{part}"
    return [each.strip() for each in found if each.strip()] or ["(nothing)"]
