"""Diffs, and a rehearsed command with its output and effects."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import Any

from textual.content import Content

from capabilities import preview
from tui.app.lines import text
from tui.app.sheet import Row

_HUNK = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_FILLS = {"+": "added", "-": "removed"}
_EMPHASIS = {"+": "bold on $success 30%", "-": "bold on $error 30%"}


def is_rehearsal(change: dict[str, Any]) -> bool:
    by_shell = change.get("tool", "").startswith("shell_")
    return bool(by_shell and change["preview"].startswith("Rehearsed in "))


def rows(change: dict[str, Any]) -> list[Row]:
    lines = preview.unpadded(change["preview"]).split("\n")
    at = lines.index("") if is_rehearsal(change) else 0
    found = list(map(rehearsed, lines[:at]))
    while at < len(lines):
        if _starts_diff(lines[at : at + 3]):
            at = _diff(lines, at, found)
        else:
            found.append(Row(text(lines[at])))
            at += 1
    return found


def rehearsed(line: str) -> Row:
    if line.startswith("$ "):
        return Row(text(line[2:], "strong"), text("$ ", "quiet"))
    if line.startswith("> "):
        return Row(text(line[2:], "quiet"), text("  │ ", "quiet"))
    return Row(text(line, "quiet"))


def _starts_diff(lines: Sequence[str]) -> bool:
    return [line[:4] for line in lines] == ["--- ", "+++ ", "@@ -"]


def _diff(lines: Sequence[str], at: int, into: list[Row]) -> int:
    """Lines are counted off by their hunk's header, so a file's text cannot pass for a header."""
    new, name = lines[at] == f"--- {os.devnull}", lines[at + 1][4:]
    at += 2
    body: list[Row] = []
    while at < len(lines) and (hunk := _HUNK.fullmatch(lines[at])):
        old_first, old_left, new_first, new_left = map(int, hunk.groups())
        digits = max(3, len(str(max(old_first + old_left, new_first + new_left))))
        start = at = at + 1
        while at < len(lines) and (old_left > 0 or new_left > 0 or lines[at][:1] == "\\"):
            old_left -= lines[at][:1] in " -"
            new_left -= lines[at][:1] in " +"
            at += 1
        body += [Row(text("⋮".rjust(digits), "quiet"))] * bool(body)
        body += _hunk(lines[start:at], old_first, new_first, digits)
    added, removed = (sum(row.fill == fill for row in body) for fill in _FILLS.values())
    tally = text(f"  +{added:,}", "good") + text(
        " new" if new else f" -{removed:,}", "bad" if removed else "quiet"
    )
    into += [Row(Content.styled(name.expandtabs(4), "bold $text-primary") + tally), *body]
    return at


def _hunk(lines: Sequence[str], old: int, new: int, digits: int) -> Iterator[Row]:
    for line, drawn in zip(lines, _emphasised(lines), strict=True):
        sign = line[:1]
        if sign == "\\":
            yield Row(text(f"({line[2:].lower()})", "quiet"), Content(" " * (digits + 2)))
            continue
        number = text(f"{old if sign == '-' else new:>{digits}} ", "quiet")
        mark = text(sign, "good" if sign == "+" else "bad")
        yield Row(drawn, number + mark, fill=_FILLS.get(sign, ""))
        old, new = old + (sign != "+"), new + (sign != "-")


def _emphasised(lines: Sequence[str]) -> list[Content]:
    """Where as many lines come as go, the part of each that differs stands out."""
    drawn = [text(line[1:]) for line in lines]
    runs = [list(run) for _, run in groupby(range(len(lines)), lambda at: lines[at][:1])]
    for gone, come in pairwise(runs):
        if lines[gone[0]][:1] + lines[come[0]][:1] != "-+" or len(gone) != len(come):
            continue
        for pair in zip(gone, come, strict=True):
            both = [drawn[at].plain for at in pair]
            head = alike(both)
            tail = alike([each[head:][::-1] for each in both])
            for at in pair if head or tail else ():
                drawn[at] = drawn[at].stylize(_EMPHASIS[lines[at][0]], head, len(drawn[at]) - tail)
    return drawn


def alike(texts: Sequence[str]) -> int:
    """For how many characters they all begin the same."""
    return sum(1 for _ in takewhile(lambda each: len(set(each)) == 1, zip(*texts, strict=False)))
