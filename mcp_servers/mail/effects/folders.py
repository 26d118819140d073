"""Makes a folder, and takes that back while the folder is empty."""

from capabilities.changes import Change, Part, Receipt
from capabilities.facts import Facts
from capabilities.text import one_line
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import bulk
from mcp_servers.mail.index.sync import Sync


def change(account: Account, name: str, *, exists: bool = True) -> Change:
    said = f"{'Make the' if exists else 'Remove the empty'} folder {one_line(name)}"
    facts = Facts(places=(f"{account.name}/{name}",))
    part = account.part("folder", name, payload={"exists": exists}, facts=facts)
    return Change(summary=said, preview=f"{said} in {account.name}.", parts=(part,))


def settle(account: Account, part: Part, sync: Sync, *, act: bool) -> Receipt:
    name, wanted, attempt = part.target, part.payload["exists"], bulk.Attempt()

    def as_wanted() -> bool:
        return account.mailbox.has(name) is wanted

    sync.list_folders()
    if not act:
        sync.store.tidy(name)
    if act and as_wanted():
        state = "there" if wanted else "gone"
        return Receipt(status="done", text=f"The folder {one_line(name)} was {state} already.")
    if act:
        attempt.act(lambda: (sync.store.create if wanted else sync.store.delete_if_empty)(name))
        attempt.read_back(sync.list_folders)
        if not (wanted or as_wanted() or attempt.error):
            text = f"The folder {one_line(name)} is not empty, so it stays. Move its mail first."
            return Receipt(status="stale", text=text)
    did = f"{'Made' if wanted else 'Removed'} the folder {one_line(name)}."
    back = change(account, name, exists=not wanted) if as_wanted() else None
    return attempt.receipt(did, as_wanted(), 1, back, stale=0)
