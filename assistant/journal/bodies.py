"""Keeps the vault's secrets out of stored changes and receipts."""

from collections.abc import Callable
from typing import Any

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError

Clean = Callable[[Any], Any]

# What a payload holds only to show it. All else must be applied exactly as it is.
_SHOWN = ("output", "subject", "moves", "marks", "shown")
_PASSES_ON = "It passes on one of the passwords or keys in Equerry's vault, shown as [secret]."


def without_secrets(change: Change, clean: Clean) -> Change:
    whole = change.model_dump(mode="json")
    if (cleaned := clean(whole)) == whole:
        return change
    new = Change.model_validate(cleaned)
    if list(map(_applied, new.parts)) != list(map(_applied, change.parts)):
        raise EquerryError(
            "denied",
            "This change would put a password or key from Equerry's vault in the journal. Leave "
            "that out, or make the change yourself.",
        )
    leaves = bool(change.recipients) or any(part.server == "git" for part in change.parts)
    warns = leaves and _PASSES_ON not in new.warnings
    return new.model_copy(update={"warnings": new.warnings + (_PASSES_ON,) * warns})


def receipt_without_secrets(receipt: Receipt, clean: Clean) -> Receipt:
    """An inverse that cannot be stored without a secret is not stored."""
    try:
        inverse = receipt.inverse and without_secrets(receipt.inverse, clean)
    except EquerryError:
        inverse = None
    update = {"text": clean(receipt.text), "output": clean(receipt.output), "inverse": inverse}
    return receipt.model_copy(update=update)


def _applied(part: Part) -> str:
    payload = {name: value for name, value in part.payload.items() if name not in _SHOWN}
    return part.model_copy(update={"payload": payload}).model_dump_json(exclude={"facts"})
