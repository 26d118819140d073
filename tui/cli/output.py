"""What commands print and ask. Outside text is made inert before it reaches the terminal."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn, TypeVar

import click

from capabilities.errors import EquerryError
from capabilities.text import inert, one_line
from capabilities.trace import Line
from tui.cli import tables

F = TypeVar("F", bound=Callable[..., Any])

state = SimpleNamespace(json=False, answered=False)

_STYLES: dict[str, dict[str, Any]] = {
    "quiet": {"dim": True},
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "heed": {"fg": "yellow"},
    "strong": {"bold": True},
}


def json_option(function: F) -> F:
    flag = click.option("--json", is_flag=True, expose_value=False, help="Print one JSON value.")
    return flag(function)


def say(*lines: Line | str, end: str = "\n") -> None:
    """Words for a person. With --json they go to standard error, to leave the value alone."""
    for line in lines:
        whole = line if isinstance(line, Line) else Line(line)
        pieces = line.pieces if isinstance(line, tables.Row) else [whole]
        click.echo("".join(_toned(*piece) for piece in pieces) + end, nl=False, err=state.json)


def _toned(text: str, tone: str) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    style = {} if plain else _STYLES.get(tone, {})
    return click.style(inert(text), **style) if style else inert(text)


def answer(value: Any, *lines: Line | str) -> None:
    """A command's result: the value with --json, or else the lines."""
    state.answered = True
    if state.json:
        click.echo(json.dumps(value))
    else:
        say(*lines)


def fail(error: EquerryError, status: int) -> NoReturn:
    if not state.answered:
        answer({"status": "error", "error": error.to_json()})
    click.echo(f"equerry: {one_line(error.message)}", err=True)
    sys.exit(status)


def table(
    rows: Iterable[dict[str, Any]], columns: Sequence[str], empty: str, *, dated: bool = False
) -> list[str]:
    """A line for each row. A terminal also gets a heading, and if `dated` each row's time."""
    terminal = sys.stdout.isatty()
    if dated and terminal:
        rows = (row | {"when": tables.when(row["created"])} for row in rows)
        columns = (columns[0], "when", *columns[1:])
    cells = [[one_line(str(row[column])) for column in columns] for row in rows]
    if not cells:
        return [empty]
    room = shutil.get_terminal_size().columns
    return tables.fitted(columns, cells, room) if terminal else tables.bare(cells)


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not state.json


def need_terminal(instead: str) -> None:
    if not interactive():
        raise EquerryError("invalid_state", f"The app needs a terminal. Use {instead}.")


def ask(question: str) -> str | None:
    """A line from the owner, or None if there is nobody to give one."""
    if sys.stdin.isatty():
        import termios

        # Whatever was typed before the question appeared is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say(question, end=" ")
    # As bytes, or a secret on the next line would be read ahead and lost.
    line = sys.stdin.buffer.readline().decode(errors="replace")
    if not line or not sys.stdin.isatty():
        say("")
    return line.strip() if line else None


def json_object(text: str, example: str) -> dict[str, Any]:
    """`-` stands for standard input."""
    try:
        given = json.loads(sys.stdin.buffer.read() if text == "-" else text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise EquerryError(
            "invalid_argument", f"The arguments must be a JSON object, like {example}."
        )
    return given


def secret(what: str, from_stdin: bool, flag: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(what, hide_input=True, err=True))
    if text := from_stdin and piped_line():
        return text
    raise EquerryError("invalid_argument", f"{what} is missing. Pipe it in, and pass {flag}.")


def piped_line() -> str:
    return sys.stdin.buffer.readline(65536).decode("utf-8-sig", "replace").rstrip("\r\n")
