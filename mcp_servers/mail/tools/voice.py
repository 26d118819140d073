"""The tool that shows how the owner writes, from their sent mail."""

import re
from collections.abc import Iterator
from typing import Annotated

from capabilities.origins import spotting
from capabilities.records import Record
from mcp_servers.kit.mime import Mail
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.mail import quoting
from mcp_servers.mail.account import Account
from mcp_servers.mail.index import sent
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.searching import noted

CHARACTERS = 400
_ENDING_CHARACTERS = 100
# Some of the latest will be forwards, or have no words of the owner's.
_CANDIDATES = 30
_GAP = "[…]"
# Codes, and account and phone numbers.
_NUMBER = re.compile(r"\b(?=(?:[^\W\d]*\d[ ./-]?){5})\w+(?:[ ./-]\d\w*)*|\b(?=\w*\d)\w{8,}")

toolbox = Toolbox()


class Excerpt(Record):
    id: str
    subject: str
    to: list[str]
    # Whether it went to someone who was asked about.
    same_person: bool
    text: str


class Voice(Answer):
    examples: list[Excerpt]

    def words(self) -> str:
        told = (f"To {', '.join(each.to)}:\n{each.text}" for each in self.examples)
        return "\n\n".join(told) or "There is no sent mail to go by."


@toolbox.tool(
    "read",
    "How the owner writes",
    untrusted=("examples",),
    self_explaining=True,
    cues=("my voice", "my style", "my tone", "how i write", "do i write"),
    examples={"How do I write to Omar?": {"to": "Omar"}},
)
def mail_voice(
    server: MailServer,
    call: Call,
    to: Annotated[str, about("Who it is for: names or addresses", max_length=2000)] = "",
    limit: Annotated[int, about("At most this many", ge=1, le=10)] = 3,
    account: a.AccountName = None,
) -> Voice:
    """Show how the owner words their mail. Follow the manner of these examples, not the content."""
    accounts = server.accounts(call, "read", account)
    found = [(*row, each.name) for each in accounts for row in _excerpts(each, to)]
    found.sort(key=lambda row: (row[0].same_person, row[1]), reverse=True)
    chosen: dict[str, Excerpt] = {}
    for excerpt, _, name in found:
        if len(chosen) < limit and excerpt.text not in chosen:
            chosen[excerpt.text] = excerpt
            call.cited.add(name)
    drawn_on = [each for each in accounts if each.name in call.cited]
    return Voice(examples=list(chosen.values()), note=noted(drawn_on))


def _excerpts(account: Account, to: str) -> Iterator[tuple[Excerpt, float]]:
    account.follower.soon()
    mailbox, own = account.mailbox, account.own()
    theirs = sent.latest(mailbox, own, _CANDIDATES, sent.named_in(mailbox, own, to))
    for item in dict.fromkeys([*theirs, *sent.latest(mailbox, own, _CANDIDATES)]):
        if hit := mailbox.index.item(item):
            mail = mail_of(hit)
            others = [str(person)[:300] for person in mail.to if person.address not in own]
            if others and (text := _excerpt(mail, account.settings.signature)):
                excerpt = Excerpt(
                    id=hit.id,
                    subject=mail.subject[:100],
                    to=others[:5],
                    same_person=item in theirs,
                    text=text,
                )
                yield excerpt, hit.date


def _excerpt(mail: Mail, signature: str | None) -> str:
    """How it opens and closes, without the details that show no manner and could do harm."""
    text = quoting.own_words(mail).removesuffix((signature or "").strip()).strip()
    if len(text) > CHARACTERS:
        # Cut between words, as half of a link or a code would no longer be recognised.
        start = re.sub(r"(?<=\s)\S+$", "", text[: CHARACTERS - _ENDING_CHARACTERS])
        end = re.sub(r"^\S*", "", text[-_ENDING_CHARACTERS + len(_GAP) + 2 :])
        text = f"{start.rstrip()} {_GAP} {end.lstrip()}"
    text = _NUMBER.sub(_GAP, spotting.without_either(text, _GAP))
    return text if re.search(r"\w", text) else ""
