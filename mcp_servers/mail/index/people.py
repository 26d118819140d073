"""Who writes to the owner, whom the owner writes to, and who is waiting."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from capabilities.addresses import is_among
from capabilities.sources import MailAccount
from mcp_servers.kit import words
from mcp_servers.kit.headers import Person
from mcp_servers.kit.index import Filter
from mcp_servers.mail.index.mailbox import Mailbox
from mcp_servers.mail.store.base import ANSWERED, SEEN


def _filed(*roles: str) -> str:
    """SQL that is true for a row of `mails` with a copy in a folder of one of these roles."""
    return (
        "EXISTS (SELECT 1 FROM places WHERE places.item = mails.item AND folder IN "
        f"(SELECT name FROM folders WHERE role IN ({', '.join(map(repr, roles))})))"
    )


_AMONG = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Own:
    """The owner's addresses on one account."""

    addresses: frozenset[str]

    @classmethod
    def of(cls, mailbox: Mailbox, account: MailAccount) -> "Own":
        """Those in the settings, and those that the mailbox shows to be the owner's.

        Such an address has sent mail that is in Sent, has got mail that names no other address of
        the owner, and has never written to the owner. Someone else's mail can end up in Sent too.
        """
        stated = cls(frozenset(address.lower() for address in account.addresses))
        same = "(SELECT person FROM people WHERE address = sent_from)"
        to_owner = (
            "EXISTS (SELECT 1 FROM recipients AS others WHERE others.item = mails.item "
            "AND others.listed AND +others.person IN stated)"
        )
        rows = mailbox.index.rows(
            f"WITH stated AS MATERIALIZED {_AMONG}, candidates AS MATERIALIZED ("
            "SELECT DISTINCT address AS sent_from FROM places CROSS JOIN mails USING (item) "
            "CROSS JOIN people ON person = sender WHERE address != '' AND person NOT IN stated "
            "AND folder IN (SELECT name FROM folders WHERE role = 'sent')) "
            "SELECT sent_from FROM candidates "
            f"WHERE NOT EXISTS (SELECT 1 FROM mails WHERE sender IN {same} AND {to_owner}) "
            "AND EXISTS (SELECT 1 FROM recipients CROSS JOIN mails USING (item) "
            f"WHERE person IN {same} AND listed AND NOT {to_owner} "
            f"AND NOT {_filed('sent', 'drafts')})",
            [stated.people(mailbox)],
        )
        return cls(stated.addresses | {address for (address,) in rows})

    def __contains__(self, address: str) -> bool:
        return is_among(address, self.addresses)

    def people(self, mailbox: Mailbox) -> str:
        """Their numbers in `people`, as JSON."""
        rows = mailbox.index.rows(
            "SELECT person, address FROM people "
            f"WHERE substr(address, instr(address, '@') + 1) IN {_AMONG}",
            [json.dumps([address.rpartition("@")[2] for address in self.addresses])],
        )
        return json.dumps([person for person, address in rows if address in self])


class Contact(NamedTuple):
    address: str
    name: str
    received: int
    sent: int
    last: float
    last_item: int
    last_was_sent: bool


class Sender(NamedTuple):
    address: str
    messages: int
    unread: int
    last: float
    last_item: int


def contacts(mailbox: Mailbox, own: Own, who: Filter) -> list[Contact]:
    """People who wrote in person or were written to. `who` is a condition on `people`."""
    chosen = (
        f"SELECT person FROM people WHERE address IN (SELECT address FROM people WHERE {who.sql})"
    )
    rows = mailbox.index.rows(
        f"WITH chosen AS MATERIALIZED ({chosen}) "
        "SELECT address, count(DISTINCT item) - sum(mine), sum(mine), max(sent), item, mine FROM ("
        "SELECT address, item, sent, 0 AS mine FROM mails JOIN people ON person = sender "
        f"WHERE sender IN chosen AND NOT automated AND NOT {_filed('junk')} UNION "
        "SELECT address, item, sent, 1 FROM recipients JOIN mails USING (item) "
        f"JOIN people USING (person) WHERE person IN chosen AND {_filed('sent')} "
        f"AND +sender IN {_AMONG}) WHERE address != '' GROUP BY address",
        (*who.values, own.people(mailbox)),
    )
    # A person's own spelling of their name beats what others call them.
    names = dict(
        mailbox.index.rows(
            f"SELECT address, name FROM people WHERE name != '' AND person IN ({chosen}) "
            "ORDER BY (SELECT count(*) FROM mails WHERE sender = person)",
            who.values,
        )
    )
    return [Contact(row[0], names.get(row[0], ""), *row[1:]) for row in rows if row[0] not in own]


def called(mailbox: Mailbox, name: str) -> list[Person]:
    """Everyone outside the junk whose name, or address before the @, has the words of `name`."""
    wanted = _name_words(name)
    rows = mailbox.index.rows(
        "SELECT name, address FROM people WHERE instr(folded, ?) AND address != '' AND ("
        f"EXISTS (SELECT 1 FROM mails WHERE sender = person AND NOT {_filed('junk')}) OR "
        "EXISTS (SELECT 1 FROM recipients JOIN mails USING (item) "
        f"WHERE recipients.person = people.person AND NOT {_filed('junk')})) ORDER BY name",
        [max(wanted, key=len, default="\n")],
    )

    def matches(known: str, address: str) -> bool:
        has = _name_words(f"{known} {address.partition('@')[0]}")
        # Chinese and Japanese names are written without spaces.
        return all(
            word in has or (" " in words.searchable(word) and word in words.fold(known))
            for word in wanted
        )

    return [Person(known, address) for known, address in rows if matches(known, address)]


def with_addresses(addresses: list[str]) -> Filter:
    return Filter(f"address IN {_AMONG}", (json.dumps(addresses),))


def senders(mailbox: Mailbox, where: Filter) -> list[Sender]:
    rows = mailbox.index.rows(
        "SELECT iif(address = '', name, address) AS who, count(*), sum(EXISTS (SELECT 1 "
        f"FROM places WHERE places.item = mails.item AND NOT flags & {SEEN})), max(sent), item "
        "FROM mails CROSS JOIN people ON person = sender "
        f"WHERE item IN (SELECT number FROM items WHERE {where.sql}) GROUP BY who",
        where.values,
    )
    return [Sender(*row) for row in rows]


def last_words(mailbox: Mailbox, since: float) -> list[int]:
    """The mails since then that nothing follows in their thread, and that were not put away.

    Drafts and automatic replies do not count as answers.
    """
    rows = mailbox.index.rows(
        "SELECT item FROM (SELECT item, max(sent) FROM mails WHERE sent >= ? AND NOT automated "
        f"AND NOT {_filed('drafts', 'junk')} GROUP BY thread) AS mails "
        "WHERE EXISTS (SELECT 1 FROM places JOIN folders ON name = folder "
        "WHERE places.item = mails.item AND coalesce(role, 'inbox') IN ('inbox', 'sent')) "
        "AND NOT EXISTS (SELECT 1 FROM places "
        f"WHERE places.item = mails.item AND flags & {ANSWERED})",
        [since],
    )
    return [item for (item,) in rows]


def _name_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", words.fold(name)))
