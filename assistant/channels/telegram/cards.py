"""A waiting change as a message with buttons, and what a press on one does."""

import hmac
from typing import Any

from assistant.api import views
from assistant.channels.telegram.bot import Buttons, pieces
from assistant.channels.telegram.chat import Chat
from assistant.journal.changes import Entry, refusal
from capabilities import preview
from capabilities.errors import EquerryError

# A yes needs the whole preview, and a phone is no place for a longer one.
MOST_MESSAGES = 8

_YES, _DESPITE, _NO, _BACK = "y", "w", "n", "b"


def asking(chat: Chat, change: str) -> int:
    """The event by which it last came to wait. A yes that a restart has voided is asked anew."""
    clause = """change = :change AND (type = 'change_proposed'
        OR type = 'change_status' AND json_extract(body, '$.status') = 'proposed')"""
    return next((e.seq or 0 for e in chat.journal.events.latest(clause, 1, change=change)), 0)


def _data(chat: Chat, verb: str, change: str) -> str:
    """Good for one verb, on one asking about one change, in this pairing."""
    epoch = chat.pairing.state["epoch"]
    seal = chat.journal.channels.seal("button", epoch, verb, change, asking(chat, change))
    return f"{verb}:{change}:{seal.hex()}"


def _buttons(chat: Chat, change: str, *verbs: tuple[str, str]) -> Buttons:
    return [(label, _data(chat, verb, change)) for label, verb in verbs]


async def show(chat: Chat, entry: Entry, heading: str = "") -> None:
    at_home = f"Review it at your computer: equerry review {entry.id}"
    if not chat.may_see(entry):
        await chat.say(f"A change waits that may draw on a local-only source. {at_home}")
        return
    change, no = views.change_whole(chat.daemon, entry), ("Reject", _NO)
    if chat.has_secret_mail:
        change["origins"] = [each for each in change["origins"] if each["kind"] != "written"]
    lines = preview.drawn(change, heading + change["summary"])
    text, verbs = "\n".join(line.text for line in lines), [("Approve", _YES), no]
    if len(pieces(text)) > MOST_MESSAGES:
        text, verbs = f"{lines[0].text}\nIts preview is too long to show here. {at_home}", [no]
    await chat.say(text, _buttons(chat, entry.id, *verbs), about=entry.job)


async def pressed(chat: Chat, press: dict[str, Any]) -> None:
    bot, answers, data = chat.bot, chat.daemon.answers, str(press.get("data", ""))
    verb, _, id = data.rpartition(":")[0].partition(":")
    message = press.get("message", {}).get("message_id", 0)
    try:
        if not hmac.compare_digest(data.encode(), _data(chat, verb, id).encode()):
            raise EquerryError("denied", "This button no longer works. Send /approvals.")
        entry = chat.journal.changes.get(id)
        if entry.status != ("approved" if verb == _BACK else "proposed"):
            raise refusal(entry)
        if verb == _YES and entry.change.warnings:
            second = ("Approve despite the warning", _DESPITE), ("Reject", _NO)
            await bot.rekey(chat.user, message, _buttons(chat, id, *second))
            await bot.acknowledge(press["id"], "It has a warning. Read that, and press again.")
            return
        held = 0.0
        if verb == _NO:
            answers.reject(id, None)
        elif verb == _BACK:
            await answers.cancel(id)
        else:
            held = answers.begin(id)
    except EquerryError as error:
        await bot.acknowledge(press["id"], error.message)
        return
    chat.pairing.update(watched=list({*chat.pairing.state.get("watched", ()), id}))
    await bot.rekey(chat.user, message, _buttons(chat, id, *[("Take it back", _BACK)] * bool(held)))
    said = {_NO: "Rejected.", _BACK: "Taken back."}.get(verb, "Approved.")
    await bot.acknowledge(press["id"], f"It goes in {held:g} s." if held else said)
