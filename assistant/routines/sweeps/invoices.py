"""The invoices in a table that are overdue, each with its PDF."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import PurePosixPath

from assistant.routines.sweeps import cells
from assistant.routines.sweeps.cells import BadCell, Money, Notation, quoted, word
from assistant.routines.sweeps.due import Due, Found, tokens
from assistant.routines.sweeps.people import People
from assistant.routines.sweeps.settings import Settings
from assistant.routines.sweeps.table import Row, Table
from capabilities.text import some

_OPEN = (
    *("unpaid", "not paid", "open", "overdue", "past due", "due", "late", "sent", "viewed"),
    *("issued", "outstanding", "pending", "awaiting payment"),
    *("offen", "unbezahlt", "uberfallig", "impaye", "impayee", "pendiente"),
)
_CLOSED = (
    *("paid", "paid in full", "settled", "closed", "void", "voided", "cancelled", "canceled"),
    *("draft", "refunded", "credited", "written off", "disputed", "on hold"),
    *("bezahlt", "storniert", "paye", "payee", "pagado", "pagada"),
)
_IN_PART = ("partial", "part paid", "partly paid", "partially paid")


class Pdfs:
    """A cell only ever picks among the files that are there, so it cannot lead anywhere else."""

    def __init__(self, folder: str, paths: Sequence[str]) -> None:
        self._folder = folder
        self._by_name, self._by_digits = defaultdict(list), defaultdict(list)
        for path in map(PurePosixPath, paths):
            self._by_name[word(path.name)].append(path)
            self._by_digits[_digits(path.stem)].append(path)

    def of(self, row: Row) -> str:
        found = self._named(row["pdf"]) if row["pdf"] else self._numbered(row["number"])
        if not found:
            wanted = quoted(row["pdf"] or f"{row['number']}.pdf")
            raise BadCell(f"there is no {wanted} in {self._folder}. Put it there.")
        if found[1:]:
            raise BadCell(
                f"its PDF could be {some([path.name for path in found], 3)}. Name the right one in "
                "a column headed pdf."
            )
        return str(found[0])

    def _named(self, cell: str) -> list[PurePosixPath]:
        ending = "/" + word(cell).replace("\\", "/").lstrip("~./").removesuffix(".pdf") + ".pdf"
        alike = self._by_name.get(ending.rpartition("/")[2], [])
        return [path for path in alike if word(str(path)).endswith(ending)]

    def _numbered(self, number: str) -> list[PurePosixPath]:
        """A name with other digits, such as a date, may well be another customer's invoice."""
        alike = {path: tokens(path.stem) for path in self._by_digits.get(_digits(number), [])}
        wanted = f" {' '.join(tokens(number))} "
        holding = [path for path, said in alike.items() if wanted in f" {' '.join(said)} "]
        return [path for path in holding if alike[path] == tokens(number)] or holding


def _digits(text: str) -> tuple[str, ...]:
    return tuple(filter(str.isdigit, tokens(text)))


def overdue(table: Table, people: People, pdfs: Pdfs, settings: Settings, today: date) -> Found:
    table.require("number")
    table.require("due")
    table.require("amount", "balance")
    if not settings.all_unpaid:
        advice = " If it lists only unpaid invoices, set all_unpaid = true."
        table.require("paid", "status", "balance", "received", advice=advice)
    found, notation = Found(), Notation.of(table, settings.dates, settings.decimal)
    currency = cells.currency_in(table.columns.get(each, "") for each in ("balance", "amount"))
    numbered = defaultdict(list)
    for row in table.rows:
        numbered[tokens(row["number"]) or row.where].append(row)
    for row, *others in numbered.values():
        with found.reading(row.where):
            if all(_is_closed(each, notation) for each in (row, *others)):
                continue
            if other := next((each for each in others if each.cells != row.cells), None):
                raise BadCell(f"{other.where} has the same number. Keep one row for each invoice.")
            owed, due = _owed(row, notation), notation.day(row["due"])
            reached = [days for days in settings.stages if days <= (today - due).days]
            if owed.value <= 0 or not reached:
                continue
            if not tokens(row["number"]):
                raise BadCell("the invoice has no number. Give it one.")
            owed = replace(
                owed, currency=cells.currency(row["currency"]) or owed.currency or currency
            )
            facts = {"number": _number(row["number"]), "due": due.isoformat()}
            facts["amount"] = owed.written(settings.decimal or ".")
            found.due.append(
                Due(
                    row.where,
                    people.of(row.cells, own=True),
                    " ".join(("invoice", *tokens(row["number"]))),
                    facts,
                    row.cells | {"days": (today - due).days, "reminder": len(reached)},
                    since=due + timedelta(reached[-1]),
                    stage=len(reached) - 1,
                    attachment=pdfs.of(row),
                )
            )
    return found


def _number(cell: str) -> str:
    """Without what a spreadsheet adds to a number. 24.001 may well be meant."""
    found = re.fullmatch(r"(\d+|\d{1,3}(?:[,\s]\d{3})+)(?:[.,]0)?", cell)
    return re.sub(r"\D", "", found[1]) if found else cell


def _is_closed(row: Row, notation: Notation) -> bool:
    """Any sign of payment is believed, and a word that is not known is not taken for a no."""
    status, paid = word(row["status"]), word(row["paid"])
    if status in _CLOSED or paid in _CLOSED or cells.yes_or_no(paid):
        return True
    if paid not in (*_OPEN, *_IN_PART) and cells.yes_or_no(paid) is None:
        # The day of the payment.
        if len(tokens(paid)) >= 3 and _digits(paid) and not _is_money(paid, notation):
            return True
        if not _is_money(paid, notation):
            raise BadCell(f"{quoted(row['paid'])} does not say if it is paid. Write yes or no.")
    if status not in ("", *_OPEN, *_IN_PART):
        raise BadCell(f"{quoted(row['status'])} does not say if it is paid. Write paid or unpaid.")
    return False


def _is_money(text: str, notation: Notation) -> bool:
    try:
        Notation(point=notation.point or ".").money(text)
    except BadCell:
        return False
    return True


def _owed(row: Row, notation: Notation) -> Money:
    if "balance" in row.cells:
        # Accounts write a dash for nothing.
        return notation.money("0" if row["balance"] in ("-", "–") else row["balance"])
    whole = notation.money(row["amount"])
    part = row["received"] or row["paid"] * _is_money(row["paid"], notation)
    if not part and {word(row["status"]), word(row["paid"])} & {*_IN_PART}:
        raise BadCell("it is paid in part. Give what is left in a column headed balance.")
    return replace(whole, value=whole.value - notation.money(part or "0").value)
