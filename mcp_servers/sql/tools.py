"""The two tools: what a database has, and one query."""

import json
import math
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

from capabilities.errors import EquerryError
from capabilities.text import count, one_line, size
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.sql.engine import Table
from mcp_servers.sql.server import Sql

MAX_ROWS = 1000
MAX_CELL_CHARACTERS = 2000
MAX_CHARACTERS = 100_000

toolbox = Toolbox()

Name = Annotated[str | None, about("Its name, if there are several")]


class Schema(Answer):
    # Listed if there are several and none was named.
    databases: list[str] | None = None
    database: str | None = None
    dialect: str | None = None
    tables: list[Table] = []

    def words(self) -> str:
        if self.databases:
            return f"Databases: {', '.join(self.databases)}."
        tables = (f"{table.name}({', '.join(table.columns)})" for table in self.tables)
        return "\n".join([f"{self.database} ({self.dialect})", *tables])


class Rows(Answer):
    columns: list[str]
    rows: list[list[Any]]

    def words(self) -> str:
        cells = (["" if cell is None else one_line(str(cell)) for cell in row] for row in self.rows)
        return "\n".join(map(" | ".join, (self.columns, *cells))) + "\nNo rows." * (not self.rows)


@toolbox.tool(
    "read",
    "List a database's tables",
    untrusted=("tables",),
    examples={"Which tables does my database have?": {}},
)
def sql_schema(
    sql: Sql,
    call: Call,
    database: Name = None,
    table: Annotated[str, about("Only those with this in their name")] = "",
) -> Schema:
    """The tables and columns of a database or of CSV files. Call it before sql_query."""
    if not database and call.scope.read[1:]:
        call.cited.update(call.scope.read)
        return Schema(databases=list(call.scope.read), note="Name one to see its tables.")
    name, engine = sql.engine(call, database)
    found = [each for each in engine.tables() if table.lower() in each.name.lower()]
    if table and not found:
        raise EquerryError("not_found", f"No table is named like {table[:80]!r}. Leave that out.")
    shown, room = list[Table](), MAX_CHARACTERS
    for each in found:
        if (room := room - len(each.model_dump_json())) > 0 or not shown:
            shown.append(each)
    more = f"{count(len(found) - len(shown), 'more table')} left out. Pass `table`."
    note = " ".join([*[more] * (shown != found), *engine.remarks[:10]]) or None
    return Schema(database=name, dialect=engine.dialect, tables=shown, note=note)


@toolbox.tool(
    "read",
    "Query a database",
    untrusted=("columns", "rows"),
    seconds=180,
    examples={"How many rows has the table orders?": {"query": "SELECT count(*) FROM orders"}},
)
def sql_query(
    sql: Sql,
    call: Call,
    query: Annotated[str, about("One SELECT", pattern=r"^[^\x00]+$", max_length=100_000)],
    database: Name = None,
    limit: Annotated[int, about("At most this many rows", ge=1, le=MAX_ROWS)] = 100,
    seconds: Annotated[float, about("Time limit, up to 120", gt=0, le=120)] = 20,
) -> Rows:
    """Read from a database, or from CSV files, with SQL."""
    engine, rows, room = sql.engine(call, database)[1], list[list[Any]](), MAX_CHARACTERS
    notes: dict[str, None] = {}
    with engine.query(query, seconds) as found:
        if not found.columns:
            raise EquerryError("invalid_argument", "That asks for nothing. Use one SELECT.")
        for row in found.rows:
            if len(rows) == limit or room <= 0:
                more = "Raise `limit`, add OFFSET, or let the query sum up."
                notes[f"Cut after {count(len(rows), 'row')}. {more}"] = None
                break
            rows.append([_shown(cell, notes) for cell in row])
            room -= len(str(rows[-1]))
    note = " ".join([*notes, *engine.remarks[:10]]) or None
    return Rows(columns=found.columns, rows=rows, note=note)


def _shown(cell: object, notes: dict[str, None]) -> object:
    if cell is None or isinstance(cell, int):
        return cell
    if isinstance(cell, float):
        # The last digits of a sum of floats are noise.
        return float(f"{cell:.15g}") if math.isfinite(cell) else str(cell)
    if isinstance(cell, Decimal):
        cell = f"{cell:f}"
    elif isinstance(cell, bytes | memoryview):
        cell = f"<{size(len(cell))} of binary data>"
    elif isinstance(cell, datetime):
        cell = cell.isoformat()
    elif isinstance(cell, dict | list | tuple):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    if len(text := str(cell)) > MAX_CELL_CHARACTERS:
        notes[f"Values are cut at {MAX_CELL_CHARACTERS:,} characters; use substr for more."] = None
        return text[:MAX_CELL_CHARACTERS] + "…"
    return text
