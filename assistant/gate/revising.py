"""Editing a change, or picking some of its items, makes a new change that supersedes it."""

import re
from typing import Any

from assistant.gate.calls import Gate
from assistant.gate.origins import Tracer
from assistant.journal import Journal
from assistant.journal.changes import Entry, refusal
from capabilities import picking
from capabilities.errors import EquerryError
from capabilities.origins import spotting, strings_in


class Reviser:
    def __init__(self, journal: Journal, gate: Gate, tracer: Tracer) -> None:
        self._journal = journal
        self._gate = gate
        self._tracer = tracer

    async def edit(self, id: str, edits: dict[str, Any]) -> Entry:
        """Calls the tool again with these arguments replaced. None takes one out."""
        entry = self._waiting(id)
        if (before := entry.editable) is None:
            raise EquerryError(
                "invalid_state",
                f"Change {id} cannot be edited: it is a pick or an undo, or holds a password. "
                "Reject it, and ask again.",
            )
        edits = {name: value for name, value in edits.items() if value != before.get(name)}
        if not edits:
            raise EquerryError("invalid_argument", f"Nothing was edited. Change {id} still waits.")
        arguments = {name: value for name, value in (before | edits).items() if value is not None}
        # Only new words are the owner's: an address that they left in place is no more theirs.
        old = {word for text in strings_in(before) for word in _words(text)}
        new = [word for text in strings_in(edits) for word in _words(text) if word not in old]
        earlier = entry.revision or {}
        typed = " ".join([earlier.get("typed", ""), *new])
        change = await self._gate.redraw(entry, arguments)
        job = self._journal.jobs.get(entry.job) if entry.job else None
        change = await self._tracer.traced(change, entry.caller, arguments, job, typed)
        self._gate.admit(entry.caller, entry.tool, change, entry.job, instead_of=id)
        revision = {"typed": typed, "edited": earlier.get("edited", {}) | edits}
        return self._journal.changes.supersede(id, change, arguments, revision)

    async def pick(self, id: str, numbers: list[int]) -> Entry:
        entry = self._waiting(id)
        change, every = picking.picked(entry.change, numbers), picking.items_of(entry.change)
        if len(wanted := set(numbers)) == len(every):
            return entry
        earlier = entry.revision or {}
        job = self._journal.jobs.get(entry.job) if entry.job else None
        change = await self._tracer.traced(
            change, entry.caller, entry.arguments or {}, job, earlier.get("typed", "")
        )
        left = [item.label for number, item in enumerate(every, 1) if number not in wanted]
        revision = earlier | {"left_out": [*earlier.get("left_out", []), *left]}
        return self._journal.changes.supersede(id, change, entry.arguments, revision)

    def _waiting(self, id: str) -> Entry:
        entry = self._journal.changes.get(id)
        if entry.status != "proposed":
            raise refusal(entry)
        return entry


def _words(text: str) -> list[str]:
    """An address or a link is one word, in lower case, whatever stands round it."""
    found = [*spotting.addresses(text), *spotting.links(text)]
    return found + re.findall(r"[\w.*-]*\w", spotting.without_either(text))
