"""Asks the owner inside a client, if they have chosen that for it."""

from collections.abc import Mapping
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from assistant.gate.answers import Answers
from assistant.journal.changes import Entry
from capabilities.text import inert, one_line

# A dialog cannot be relied on to show more.
MAX_CHARACTERS = 4000

_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Make this change"}},
    "required": ["approve"],
}


def question(context: ServerRequestContext[Any], entry: Entry) -> types.ElicitRequest | None:
    """None for a change that must be answered in Equerry, as any with a warning must."""
    change, able = entry.change, context.session.client_capabilities
    forms = able and able.elicitation and (able.elicitation.form or not able.elicitation.url)
    if not forms or entry.status != "proposed" or change.warnings:
        return None
    lines = [one_line(change.summary), *(f"│ {line}" for line in inert(change.preview).split("\n"))]
    lines += [f"Goes to: {one_line(', '.join(change.recipients))}"] * bool(change.recipients)
    lines += [one_line(f"{origin.what}: {origin.words}.") for origin in change.origins]
    text = "\n".join([*lines, "Can be undone." if change.undoable else "Cannot be undone."])
    if len(text) > MAX_CHARACTERS:
        return None
    params = types.ElicitRequestFormParams(message=text, requested_schema=_FORM)
    return types.ElicitRequest(params=params)


def take(answers: Answers, id: str, reply: object) -> None:
    """A dialog that was merely closed leaves the change waiting."""
    if not isinstance(reply, types.ElicitResult) or reply.action == "cancel":
        return
    content: Mapping[str, Any] = reply.content or {}
    if reply.action == "accept" and content.get("approve") is True:
        answers.begin(id)
    else:
        answers.reject(id, None)
