"""The tool that lists who waits for an answer, and from whom the owner does."""

from datetime import datetime

from capabilities.records import Record
from capabilities.text import count
from mcp_servers.kit import dates
from mcp_servers.kit.tools import Answer, Call, Toolbox
from mcp_servers.mail import quoting
from mcp_servers.mail.index import people
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.searching import moment, noted

toolbox = Toolbox()


class Wait(Record):
    id: str
    subject: str
    people: list[str]
    date: str
    days: int
    # Whether its own text has a question mark.
    asks: bool
    account: str


class Waiting(Answer):
    owed: list[Wait]
    awaited: list[Wait]

    def words(self) -> str:
        lines = []
        for heading, waits in (("Waiting for you", self.owed), ("You wait for", self.awaited)):
            lines.append(f"{heading}:{' nobody.' * (not waits)}")
            lines += [
                f"- {', '.join(w.people)}: “{w.subject}”, {count(w.days, 'day')} (id {w.id})"
                for w in waits
            ]
        return "\n".join(lines)


@toolbox.tool(
    "read",
    "Who is waiting",
    untrusted=("owed", "awaited"),
    self_explaining=True,
    cues=("owe", "waiting", "unanswered", "answered"),
)
def mail_waiting(
    server: MailServer,
    call: Call,
    since: a.Since = "30 days ago",
    limit: a.Limit = 25,
    account: a.AccountName = None,
) -> Waiting:
    """List who waits for an answer from the owner, and from whom the owner waits for one."""
    accounts, now = server.current(call, account), datetime.now(server.zone)
    first = dates.resolve(since or "30 days ago", now, lean="back").start.timestamp()
    owns = [each.own() for each in accounts]
    owed: list[Wait] = []
    awaited: list[Wait] = []
    for each in accounts:
        for hit in filter(
            None, map(each.mailbox.index.item, people.last_words(each.mailbox, first))
        ):
            mail = mail_of(hit)
            others = [p for p in mail.to if not any(p.address in own for own in owns)]
            mine = any(mail.sender.address in own for own in owns)
            if others if mine else len(others) < len(mail.to):
                wait = Wait(
                    id=hit.id,
                    subject=mail.subject[:500],
                    people=[
                        str(person)[:300] for person in (others[:5] if mine else [mail.sender])
                    ],
                    date=moment(server, hit.date),
                    days=max(0, int(now.timestamp() - hit.date) // 86400),
                    asks=quoting.asks(mail),
                    account=each.name,
                )
                (awaited if mine else owed).append(wait)
    for waits in (owed, awaited):
        waits.sort(key=lambda wait: (not wait.asks, -wait.days))
    cut = (
        f"There are {len(owed)} and {len(awaited)} in all. Raise `limit`, or pass a later `since`."
    )
    note = noted(accounts, [cut] * (max(len(owed), len(awaited)) > limit))
    return Waiting(owed=owed[:limit], awaited=awaited[:limit], note=note)
