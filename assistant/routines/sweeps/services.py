"""The services in a table that fall due."""

import re
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from assistant.routines.sweeps.cells import BadCell, Notation, quoted, word
from assistant.routines.sweeps.due import Due, Found, tokens
from assistant.routines.sweeps.people import People
from assistant.routines.sweeps.settings import Settings
from assistant.routines.sweeps.table import Row, Table

# A first sweep over an old list must not write to people who left years ago.
LAPSED = timedelta(days=30)

_SEEN_TO = ("booked", "scheduled", "done", "completed", "cancelled", "canceled", "inactive")
_INTERVAL = re.compile(r"(\d{1,3}(?:[.,]\d+)?(?:e\+?0?[0-2])?) ?(?:(y|yrs?|years?)|m|mo|months?)?")


def coming(table: Table, people: People, settings: Settings, today: date) -> Found:
    table.require("due", "last")
    if "due" not in table.columns:
        table.require("months")
    found, notation = Found(), Notation.of(table, settings.dates, settings.decimal)
    ahead = timedelta(settings.stages[0])
    for row in table.rows:
        with found.reading(row.where):
            if word(row["status"]) in _SEEN_TO:
                continue
            if today - LAPSED <= (due := _due(row, notation)) <= today + ahead:
                found.due.append(
                    Due(
                        row.where,
                        people.of(row.cells, own=True),
                        " ".join(("service", due.isoformat(), *tokens(row["service"]))),
                        {"service": row["service"], "due": due.isoformat()},
                        row.cells | {"days": (due - today).days},
                        since=due - ahead,
                    )
                )
    return found


def _due(row: Row, notation: Notation) -> date:
    if row["due"] or not row["last"]:
        return notation.day(row["due"])
    every = _INTERVAL.fullmatch(word(row["months"]))
    months = float(every[1].replace(",", ".")) * (12 if every[2] else 1) if every else 0.0
    if not (1 <= months <= 600 and months.is_integer()):
        raise BadCell(f"{quoted(row['months'])} is not a number of months. Write it like 12.")
    due: date = notation.day(row["last"]) + relativedelta(months=int(months))
    return due
