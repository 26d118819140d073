"""Draws, applies and checks a change to the memories. Each part takes one from a version to a
value, so its inverse swaps the two."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from assistant.memory.store import MAX_CHARACTERS, MAX_MEMORIES, Kind, Memory, Origin, Store
from capabilities import memory
from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.text import encodable, one_line
from mcp_servers.kit import words


class Step(NamedTuple):
    before: Memory | None
    after: Memory | None

    @property
    def subject(self) -> Memory:
        found = self.after or self.before
        assert found
        return found

    def told(self, *verbs: str) -> str:
        """The caller hears this, with no mark on it. So outside text is not quoted."""
        verb, kept = verbs[0 if not self.before else 1 if self.after else 2], self.subject
        quoted = f": “{one_line(kept.text, 120)}”" * kept.trusted
        return f"{verb} the {'untrusted ' * (not kept.trusted)}{kept.kind} {kept.id}{quoted}"


def checked(text: str) -> str:
    """On one line, so that it cannot pose as more than one memory."""
    text = " ".join(encodable(text).removeprefix("\ufeff").split())
    if not words.terms(text):
        raise EquerryError("invalid_argument", "The text has no words. Say what to remember.")
    if len(text) > MAX_CHARACTERS:
        raise EquerryError(
            "too_large",
            f"A memory holds {MAX_CHARACTERS:,} characters at most. Shorten it, or use a file.",
        )
    return text


def fresh(store: Store, text: str, kind: Kind, origin: Origin) -> Memory:
    _require_room(store)
    saved = datetime.now(UTC).isoformat(timespec="milliseconds")
    return Memory(id=store.new_id(), kind=kind, text=text, saved=saved, origin=origin)


def refuse_twin(new: Memory, known: Iterable[Memory]) -> None:
    for old in known:
        same = old.kind == new.kind and _gist(old) == _gist(new)
        if same and (old.trusted or not new.trusted):
            raise EquerryError("already_done", f"That is remembered already, as {old.id}.")


def change(steps: Sequence[Step], *warnings: str, direct: bool = False) -> Change:
    """A `direct` one comes from the owner's own command, and so needs no grant."""
    parts = tuple(
        Part(
            server=memory.SERVER,
            action="write",
            sources=(memory.FACTS,),
            target=step.subject.id,
            version=step.before.version if step.before else None,
            payload={
                "before": step.before and step.before.model_dump(mode="json"),
                "after": step.after and step.after.model_dump(mode="json"),
                "direct": direct,
            },
        )
        for step in steps
    )
    summary = steps[0].told("Remember", "Edit", "Forget")
    return Change(
        summary=f"Forget {len(steps):,} memories" if steps[1:] else summary,
        preview="\n".join(
            f"{sign} {_shown(kept)}"
            for step in steps
            for sign, kept in zip("-+", step, strict=True)
            if kept
        ),
        parts=parts,
        warnings=warnings,
    )


def apply(store: Store, part: Part) -> Receipt:
    step = step_of(part)
    if store.memories.get(part.target) != step.before:
        text = f"Not done: the memory {part.target} has changed since. See `equerry memory`."
        return Receipt(status="stale", text=text)
    if not step.before:
        _require_room(store)
    store.put(part.target, step.after)
    return check(store, part)


def check(store: Store, part: Part) -> Receipt:
    step, found = step_of(part), store.memories.get(part.target)
    if found != step.after:
        return Receipt(status="failed", text="It was interrupted, and no memory was changed.")
    return Receipt(
        status="done",
        text=step.told("Remembered", "Edited", "Forgot"),
        output={"memory": part.target},
        inverse=change([Step(step.after, step.before)], direct=part.payload["direct"]),
    )


def step_of(part: Part) -> Step:
    sides = (part.payload[side] for side in ("before", "after"))
    return Step(*(Memory.model_validate(side) if side else None for side in sides))


def _shown(kept: Memory) -> str:
    local = kept.local_only or any(kept.origin.sources.values())
    marks = [kept.kind, kept.origin.words, *["untrusted"] * (not kept.trusted)]
    return f"{one_line(kept.text)}\n  ({'; '.join(marks + ['local-only'] * local)})"


def _gist(kept: Memory) -> str:
    return words.fold(kept.text).rstrip(".!")


def _require_room(store: Store) -> None:
    if len(store.memories) >= MAX_MEMORIES:
        raise EquerryError(
            "too_large",
            f"There are {MAX_MEMORIES:,} memories, which is the limit. The owner can make room "
            "with `equerry memory delete`.",
        )
