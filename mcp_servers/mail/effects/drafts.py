"""Saves a draft, and takes that back unless the draft has been edited since."""

from capabilities.changes import Change, Part, Receipt
from mcp_servers.kit.blobs import Blobs
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import bulk
from mcp_servers.mail.effects.letter import Frozen
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store.base import DRAFT, SEEN
from mcp_servers.mail.store.roles import USUAL_NAMES, Role


def change(account: Account, blobs: Blobs, frozen: Frozen) -> Change:
    payload = {"blob": blobs.put(frozen.data), "subject": frozen.subject}
    return Change(
        summary=f"Save a draft: {frozen.subject}",
        preview=frozen.preview,
        format="mail",
        warnings=frozen.warnings,
        parts=(account.part("draft", frozen.message_id, payload=payload, facts=frozen.facts),),
    )


def special_folder(account: Account, sync: Sync, role: Role, *, make: bool) -> str | None:
    sync.list_folders()
    if folder := account.special(role):
        return folder.name
    if not make:
        return None
    sync.store.create(name := sync.store.spelt(USUAL_NAMES[role]))
    return name


def held(sync: Sync, folder: str | None, message_id: str) -> list[str]:
    """The ids of the messages in a folder that have one of our own Message-IDs."""
    if not folder:
        return []
    sync.catch_up([folder], 1)
    return messages.with_message_id(sync.mailbox, message_id, folder)


def settle(account: Account, blobs: Blobs, part: Part, sync: Sync, *, act: bool) -> Receipt:
    saving, attempt, store = part.action == "draft", bulk.Attempt(), sync.store
    folder = special_folder(account, sync, "drafts", make=act and saving)
    if folder and not act:
        store.tidy(folder)
    ids = held(sync, folder, part.target)
    if act and folder and saving and not ids:
        data = blobs.get(part.payload["blob"])
        attempt.act(lambda: store.append(folder, data, SEEN | DRAFT))
    elif act and not saving:
        found = messages.copies(account.mailbox, set(ids) & {part.version or ""})
        there = {id: [c for c in copies if c.folder == folder] for id, copies in found.items()}
        if not folder or not bulk.confirmed(sync, there):
            text = "The draft has been edited, sent or deleted since, so nothing was changed."
            return Receipt(status="stale", text=text)
        attempt.act(lambda: store.remove(folder, [c.key for id in there for c in there[id]]))

    def look() -> None:
        ids[:] = held(sync, folder, part.target)

    attempt.read_back(look)
    happened = bool(ids) if saving else part.version not in ids
    subject = f"the draft “{part.payload['subject']}”"
    said = f"{'Remove' if saving else 'Put back'} {subject}"
    update = {"action": "undraft", "version": ids[0]} if saving and ids else {"action": "draft"}
    back = Change(summary=said, preview=f"{said}.", parts=(part.model_copy(update=update),))
    did = f"Saved {subject} in {folder}. It was not sent." if saving else f"Removed {subject}."
    receipt = attempt.receipt(did, happened, 1, back if happened else None, stale=0)
    return receipt.model_copy(update={"output": {"id": ids[0]} if saving and ids else {}})
