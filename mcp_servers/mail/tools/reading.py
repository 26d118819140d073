"""The tools that read one mail, or a whole thread."""

from typing import Annotated

from capabilities.records import Record
from mcp_servers.kit.index import Hit
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.mail import quoting
from mcp_servers.mail.account import Account
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.searching import day, moment, noted

PAGE_CHARACTERS = 40_000
_THREAD_BODY_CHARACTERS = 8000
_THREAD_PAGE = 50
_MAX_LISTED = 500

toolbox = Toolbox()


class Attached(Record):
    name: str
    type: str
    size: int


class MailText(Answer):
    id: str
    subject: str
    sender: str
    to: list[str]
    cc: list[str]
    date: str
    body: str
    attachments: list[Attached]
    account: str
    folders: list[str]
    can_unsubscribe: bool
    list_id: str | None = None

    def words(self) -> str:
        attached = "".join(f"\nAttached: {file.name}" for file in self.attachments)
        return f"“{self.subject}” from {self.sender}, {day(self.date)}:\n{self.body}{attached}"


class Thread(Answer):
    total: int
    messages: list[MailText]

    def words(self) -> str:
        return "\n\n".join(message.words() for message in self.messages)


@toolbox.tool(
    "read",
    "Read a mail",
    untrusted=("subject", "sender", "to", "cc", "body", "attachments", "list_id"),
)
def mail_read(
    server: MailServer,
    call: Call,
    id: a.MailId,
    offset: a.Characters = 0,
    quoted: Annotated[bool, about("Also show the earlier mails that it quotes")] = False,
    account: a.AccountName = None,
) -> MailText:
    """Read one whole email that was found before."""
    holder, hit = server.message(call, id, account)
    return _text(server, holder, hit, quoted, slice(offset, offset + PAGE_CHARACTERS))


@toolbox.tool(
    "read", "Read a thread", untrusted=("messages",), cues=("thread", "conversation", "exchange")
)
def mail_thread(
    server: MailServer,
    call: Call,
    id: a.MailId,
    offset: a.Offset = 0,
    account: a.AccountName = None,
) -> Thread:
    """Read the whole conversation that an email belongs to, oldest first."""
    holder, hit = server.message(call, id, account)
    holder.follower.soon()
    index, where = holder.mailbox.index, messages.thread(holder.mailbox, hit.number)
    members = index.ranking("", where, index.count(None, where))[::-1]
    page: list[MailText] = []
    for *_, passage in members[offset : offset + _THREAD_PAGE]:
        if sum(len(text.body) for text in page) > PAGE_CHARACTERS - _THREAD_BODY_CHARACTERS:
            break
        if member := index.at(passage):
            # What the first mail quotes may be nowhere else.
            first = passage == members[0][-1]
            page.append(_text(server, holder, member, first, slice(0, _THREAD_BODY_CHARACTERS)))
    end = offset + len(page)
    more = [f"For the later ones, pass offset={end}."] * (end < len(members))
    return Thread(total=len(members), messages=page, note=noted([holder], more))


def _text(server: MailServer, account: Account, hit: Hit, quoted: bool, part: slice) -> MailText:
    mail = mail_of(hit)
    body, hidden = (mail.body, 0) if quoted else quoting.folded(mail)
    notes = ["Quoted history is folded; mail_read with quoted=true shows it."] * bool(hidden)
    if body[part.stop :]:
        again = ", quoted=true" * quoted
        notes.append(f"The body was cut. For the rest, pass mail_read offset={part.stop}{again}.")
    if max(len(mail.to), len(mail.cc), len(mail.attachments)) > _MAX_LISTED:
        notes.append(f"Each list shows its first {_MAX_LISTED}.")
    return MailText(
        id=hit.id,
        subject=mail.subject[:2000],
        sender=str(mail.sender)[:2000],
        to=list(map(str, mail.to[:_MAX_LISTED])),
        cc=list(map(str, mail.cc[:_MAX_LISTED])),
        date=moment(server, hit.date),
        body=body[part],
        attachments=[
            Attached(name=file.name, type=file.type, size=file.size)
            for file in mail.attachments[:_MAX_LISTED]
        ],
        account=account.name,
        folders=messages.homes(messages.copies(account.mailbox, [hit.id])[hit.id]),
        can_unsubscribe=bool(mail.unsubscribe),
        list_id=mail.list_id or None,
        note=" ".join(notes) or None,
    )
