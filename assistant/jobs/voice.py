"""Gives a model examples of the owner's voice with a request to write mail, without its asking."""

import re
from collections.abc import Sequence
from dataclasses import replace

from assistant.gate.calls import Gate
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.models.protocol import Exchange
from assistant.prompts.building import SMALL_WINDOW, Prompts
from capabilities.wire import VOICE, ToolSpec

# An order, since "what did Kim write?" is no reason to show a model any sent mail.
_WRITING = re.compile(
    r"(?:^|[.,;:!?\n]|\b(?:please|you|and|then|to|also|now|just)\s)\s*(?:"
    r"draft|compose|reply|respond|write (?:to|back)|get back to|let (?!me|us)\S+ (?:\S+ )?know"
    r"|(?:send|write|answer)\b[^.?!\n]{0,60}\b(?:e-?mail|mail|message|reply)"
    r"|(?:e-?mail|mail|tell|ask|thank|remind) (?!(?:me|us|you|from|about|for|of|on|in|is)\b)\w+"
    r")\b",
    re.IGNORECASE,
)
_WRITERS = {"mail_send", "mail_reply", "mail_draft"}
# A slash marks a call as made by code.
_CALL = "/voice"


async def added(
    exchange: Exchange, thread: Thread, tools: Sequence[ToolSpec], prompts: Prompts, gate: Gate
) -> Exchange:
    """They are read once for a job, and come from the journal after that."""
    goal, job, journal = thread.goal[:2000], thread.job, prompts.journal
    if not _WRITING.search(goal):
        return exchange
    usable = {
        t.name for t in tools if t.name in {VOICE, *_WRITERS} and prompts.allows(thread, t.name)
    }
    if not usable > {VOICE}:
        return exchange
    limit = 1 if prompts.config.current.models[thread.model].window <= SMALL_WINDOW else 3
    if not exchange.steps and not _examples(journal, job.id):
        await gate.consult(thread.caller, VOICE, {"to": goal, "limit": limit}, job, _CALL)
    return replace(exchange, voice=_examples(journal, job.id)[:limit])


def _examples(journal: Journal, job: str) -> list[str]:
    return [
        journal.events.clean(example["text"])
        for event in journal.events.of_types(job, "tool_result")
        if event.body.get("call") == _CALL
        for example in event.body["result"]["examples"]
    ]
