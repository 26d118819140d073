"""Finds the table in a CSV file, however it was saved. A bad row costs only itself."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from assistant.routines.sweeps import headings
from capabilities.errors import EquerryError
from capabilities.text import one_line

MAX_ROWS = 20_000

_SEPARATORS = ",;\t|"
# How far down the headings are looked for, below any title.
_TOP_ROWS = 30
# The most lines that one quoted cell may run over.
_LONGEST_ROW = 200
_SUMMING = re.compile(r"(?i)#|(?:sub|grand )?totals?\b|sum\b|summe\b|gesamt")


@dataclass(frozen=True)
class Row:
    # As in "invoices.csv, line 4".
    where: str
    # By column, for those that are known, and by placeholder for the owner's own.
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    name: str
    # Each column's heading as it is written.
    columns: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # The text of the rows that have faults.
    unread: list[str] = field(default_factory=list)

    def require(self, *either: str, advice: str = "") -> None:
        if self.columns.keys().isdisjoint(either):
            raise EquerryError(
                "invalid_argument",
                f"{self.name} has no column for {' or '.join(either)}; it has "
                f"{one_line(', '.join(self.columns.values()), 300)}. Add one, or name yours in the "
                f'routine, as in columns = {{{either[0]} = "My heading"}}.{advice}',
            )


def read(name: str, text: str, known: headings.Known, named: Mapping[str, str]) -> Table:
    """`named` are the headings that the owner gives to columns, which come before the usual."""
    ranks = headings.ranks(known)
    ranks |= {headings.key(given): (each, -1) for each, given in named.items() if each in known}
    lines = text.replace("\0", "").removesuffix("\n").split("\n")
    tops = (
        (len({ranks[key][0] for key in map(headings.key, cells) if key in ranks}), -line, sign)
        for sign in _SEPARATORS
        for line, cells in islice(_records(lines, sign), _TOP_ROWS)
        if cells and "@" not in "".join(cells)
    )
    found, top, separator = max(tops, default=(0, 0, ""))
    if not found:
        raise EquerryError(
            "invalid_argument",
            f"{name} has no row of headings. Start it with one, such as: "
            f"{','.join(islice(known, 2))}",
        )
    records = (each for each in _records(lines, separator) if each[0] >= -top)
    heads = next(records)[1] or []
    places = _places(name, heads, ranks)
    table = Table(name, {column: heads[place] for column, place in places.items()})
    for count, (line, cells) in enumerate(records):
        if count == MAX_ROWS:
            raise EquerryError(
                "too_large", f"{name} has over {MAX_ROWS:,} rows. Move old ones to another file."
            )
        where = f"{name}, line {line}"
        if cells is None:
            table.unread.append(lines[line - 1])
            table.faults.append(f"{where}: a quotation mark is not closed. Close it or remove it.")
        elif cells == heads or _is_decoration(cells):
            continue
        elif any(cells[len(heads) :]):
            table.unread.append(" ".join(cells))
            table.faults.append(
                f"{where}: it has more cells than there are headings. Put quotation marks round "
                f"a value with “{one_line(separator) or 'a tab'}” in it."
            )
        else:
            cells += [""] * len(heads)
            table.rows.append(Row(where, {column: cells[n] for column, n in places.items()}))
    return table


def _records(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row that has anything in it, with its first line. None if it cannot be read."""
    start = 0
    while start < len(lines):
        cells, length = _record(lines[start : start + _LONGEST_ROW], separator)
        if cells is None or any(cells):
            yield start + 1, cells
        start += length


def _record(lines: Sequence[str], separator: str) -> tuple[list[str] | None, int]:
    def first(*, strict: bool) -> tuple[list[str], int]:
        ended = (f"{line.rstrip(' ')}\n" for line in lines)
        reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
        return next(reader), reader.line_num

    try:
        cells, length = first(strict=False)
        # A stray quotation mark would swallow the rows below it.
        if any("\n" in cell for cell in cells):
            first(strict=True)
    except csv.Error:
        return None, 1
    # A spreadsheet is told to keep leading zeros with ="007".
    uncoloured = (re.sub(r"\x1b\[[\d;]*m", "", cell).strip() for cell in cells)
    return [re.sub(r'^="(.*)"$', r"\1", cell) for cell in uncoloured], length


def _places(name: str, heads: list[str], ranks: Mapping[str, tuple[str, int]]) -> dict[str, int]:
    best: dict[str, tuple[int, int]] = {}
    for place, head in enumerate(heads):
        if match := ranks.get(headings.key(head)):
            column, rank = match
            if column in best and best[column][0] == rank:
                raise EquerryError(
                    "ambiguous",
                    f"{name} has two columns for {column}: “{one_line(heads[best[column][1]], 60)}”"
                    f" and “{one_line(head, 60)}”. Give one another heading.",
                )
            best[column] = min(best.get(column, (rank, place)), (rank, place))
    taken, ours = {place for _, place in best.values()}, {column for column, _ in ranks.values()}
    own = {headings.placeholder(head): n for n, head in enumerate(heads) if n not in taken}
    own = {column: place for column, place in own.items() if column and column not in ours}
    return own | {column: place for column, (_, place) in best.items()}


def _is_decoration(cells: list[str]) -> bool:
    """A rule, a comment or a sum. A firm may be called Total, but then it has more to its row."""
    filled = list(filter(None, cells))
    if not re.search(r"[^\W_]", "".join(filled)):
        return True
    dated = re.search(r"@|\d[-/.]\d+[-/.]\d", " ".join(filled))
    return bool(_SUMMING.match(filled[0])) and not dated
