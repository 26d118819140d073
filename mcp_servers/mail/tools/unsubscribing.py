"""The tool that proposes to leave mailing lists, in the way that each list offers."""

from urllib.parse import unquote

from capabilities import sections
from capabilities.addresses import checked_address
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.facts import Facts
from capabilities.text import one_line
from mcp_servers.kit.mime import Mail
from mcp_servers.kit.tools import Call, Toolbox
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import deliver, one_click
from mcp_servers.mail.effects.letter import Letter, single_line
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import addressing, criteria
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.sorting import joined

MAX_LISTS = 100

toolbox = Toolbox()


@toolbox.tool("change", "Unsubscribe", outward=True, cues=("unsubscri", "opt out", "me off"))
def mail_unsubscribe(
    server: MailServer, call: Call, ids: a.MailIds, account: a.AccountName = None
) -> Change:
    """Leave the mailing lists that these emails came from."""
    lists: dict[tuple[Account, str], tuple[str, Mail]] = {}
    for each, some in criteria.chosen(server, call, ids, account).items():
        for hit in filter(None, map(each.mailbox.index.get, some)):
            mail = mail_of(hit)
            lists.setdefault((each, mail.list_id or mail.sender.either.lower()), (hit.id, mail))
            if len(lists) > MAX_LISTS:
                raise EquerryError("too_large", f"That is over {MAX_LISTS} lists. Name fewer.")
    changes, failures, warnings = {}, [], []
    for (each, _), (id, mail) in lists.items():
        sender = one_line(mail.sender.either, 80)
        try:
            needed = each.open_folders([id])
            change = sections.needing(_leaving(server, each, mail, sender), each.name, needed)
        except EquerryError as error:
            failures.append(error)
            continue
        changes[change.preview] = change
        if any(copy.role == "junk" for copy in messages.copies(each.mailbox, [id])[id]):
            warnings.append(f"{sender} is in the junk. This tells them that the address is read.")
    if not changes:
        raise failures[0]
    change = joined(list(changes.values()), "")
    warnings += [f"Left out: {failure.message}" for failure in failures]
    summary = f"Unsubscribe from {len(changes)} lists" if len(changes) > 1 else change.summary
    return change.model_copy(update={"summary": summary, "warnings": tuple(warnings)})


def _leaving(server: MailServer, account: Account, mail: Mail, sender: str) -> Change:
    pages = [url for url in mail.unsubscribe if url.lower().startswith(("http:", "https:"))]
    if mail.one_click and (url := next(filter(one_click.is_usable, pages), None)):
        return one_click.change(account, url, sender)
    mailto = next((url[7:] for url in mail.unsubscribe if url.lower().startswith("mailto:")), None)
    if mailto is None:
        how = f"only by hand, at {one_line(pages[0], 500)}" if pages else "no way to unsubscribe"
        raise EquerryError("invalid_state", f"{sender} offers {how}. Or archive its mail.")
    address, _, query = mailto.partition("?")
    # Only these two: the link could also ask for more recipients, or a file.
    asked = {k.lower(): unquote(v) for k, _, v in (f.partition("=") for f in query.split("&"))}
    letter = Letter(
        sender=addressing.written_to(account, account.own(), mail),
        to=[unquote(address)],
        subject=single_line(f"The link of {sender}", asked.get("subject", "unsubscribe")[:500]),
        body=asked.get("body", "unsubscribe")[:2000],
        facts=Facts(answers=(checked_address(unquote(address)),), wordless=True),
    )
    change = deliver.change(account, server.blobs, letter.frozen(None))
    return change.model_copy(update={"summary": f"Unsubscribe from {sender}"})
