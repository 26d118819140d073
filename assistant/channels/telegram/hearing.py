"""What the owner writes to the bot: a request, a reply, or one of a few commands."""

from collections.abc import Sequence
from typing import Any

from assistant.channels.telegram import cards
from assistant.channels.telegram.chat import VIA, Chat
from assistant.jobs import piped, waiting
from assistant.journal.jobs import Job, Terms
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from capabilities.text import count

HELP = """Ask for anything, as you would at your computer. Nothing changes until you approve it.
Reply to one of my messages to go on from there. Text that you forward counts as someone else's.

/new starts a new conversation
/cancel stops what you asked for
/approvals shows what waits
/pause stops everything, until `equerry resume`"""
_ABOUT_FORWARDED = (
    "I have forwarded this text. If my last request was about it, carry that out. Otherwise say in "
    "brief what it is about, and do nothing else."
)
_SHOWN = 10
Message = dict[str, Any]


def is_foreign(message: Message) -> bool:
    """Whether someone other than the owner wrote its text."""
    return bool(message.keys() & {"forward_origin", "forward_date", "via_bot"})


def _text(message: Message) -> str:
    return str(message.get("text") or message.get("caption") or "").strip()


async def command(chat: Chat, message: Message) -> bool:
    """False if it is none. A request may begin with a path."""
    daemon, word = chat.daemon, _text(message).partition(" ")[0].partition("@")[0].lower()
    match "" if is_foreign(message) else word:
        case "/start" | "/help":
            await chat.say(HELP)
        case "/new":
            chat.pairing.update(follows=None)
            await chat.say("Your next message starts a new conversation.")
        case "/cancel":
            going = _unfinished(chat)
            for job in going:
                daemon.queue.cancel(job.id)
            await chat.say(
                f"Stopped {count(len(going), 'job')}." if going else "Nothing is at work."
            )
        case "/approvals":
            entries = chat.journal.changes.with_status("proposed")
            for entry in entries[:_SHOWN]:
                await cards.show(chat, entry)
            if not entries or entries[_SHOWN:]:
                await chat.say(f"{len(entries):,} wait in all." if entries else "Nothing waits.")
        case "/pause":
            await daemon.pause()
            await chat.say("Paused. Run `equerry resume` at your computer to go on.")
        case _:
            return False
    return True


def _unfinished(chat: Chat) -> list[Job]:
    jobs = chat.journal.jobs.by_way_of(VIA, chat.pairing.state["job"])
    return [job for job in jobs if job.status not in ENDED]


def request(chat: Chat, messages: Sequence[Message]) -> None:
    """Any message of the owner's own comes first, and those that they forward with it follow."""
    journal, daemon, first = chat.journal, chat.daemon, messages[0]
    typed = "" if is_foreign(first) else _text(first)
    foreign = [_text(each) for each in messages if is_foreign(each)]
    if "external_reply" in first:
        foreign.append(first.get("quote", {}).get("text", ""))
    if not (typed or any(foreign)):
        raise EquerryError("invalid_argument", "I can read only text. Please type it.")
    answered = chat.handled("message", first.get("reply_to_message", {}).get("message_id"))
    about = journal.jobs.get(answered) if answered else None
    if about and about.desk and not foreign:
        daemon.desks.door.reply(about.id, typed, via=VIA)
        return
    for job in [about] if about else _unfinished(chat):
        wait = waiting.of(journal, job)
        if wait and wait.kind != "model" and not foreign and chat.may_see_job(job):
            daemon.queue.reply(job.id, typed)
            return
    last = chat.pairing.state.get("follows")
    before = about or (journal.jobs.get(last) if last else None)
    follows = before.id if before and chat.may_see_job(before) else None
    job = daemon.queue.submit(
        typed or _ABOUT_FORWARDED, "mechanic", None, follows, terms=Terms(via=VIA)
    )
    piped.record(daemon.gate, job.id, "\n\n".join(foreign))
    chat.pairing.update(follows=job.id)
