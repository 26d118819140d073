"""The preview of a write: a unified diff that hides nothing, and is quick for any size."""

import os
from bisect import bisect_left
from collections import Counter
from difflib import Match, SequenceMatcher
from pathlib import Path

from capabilities.text import inert_name, size
from mcp_servers.kit import decoding
from mcp_servers.kit.blobs import digest

# Beyond this many pairs of lines, difflib can take seconds.
_THOROUGH_PAIRS = 1_000_000


def keeps_nothing(old: bytes | None, new: bytes) -> bool:
    """Whether every line is lost. A new text for a file of one line is an ordinary edit."""
    held = set(map(bytes.strip, (old or b"").splitlines())) - {b""}
    return held.isdisjoint(map(bytes.strip, new.splitlines())) and len(held) > bool(new.strip())


def unified(path: Path, old: bytes | None, new: bytes) -> str:
    before, after = _text(old or b""), _text(new)
    # Only the file's own kind of line end is taken for granted. Any other CR stays in view, since
    # a shell does not end a line there.
    end = "\r\n" if "\r\n" in before else "\r" if "\r" in before and "\n" not in before else "\n"
    a, b = (_lines(text.replace(end, "\n")) for text in (before, after))
    matcher = SequenceMatcher if len(a) * len(b) <= _THOROUGH_PAIRS else _Anchored
    shown = []
    for hunk in matcher(None, a, b).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, i_end, _, j_end) = hunk[0], hunk[-1]
        shown.append(f"@@ -{i + (i_end > i)},{i_end - i} +{j + (j_end > j)},{j_end - j} @@\n")
        for tag, i1, i2, j1, j2 in hunk:
            shown += [" -"[tag != "equal"] + line for line in a[i1:i2]]
            shown += ["+" + line for line in b[j1:j2] if tag != "equal"]
    if not shown:
        return "An empty file." if old is None else "The text stays; only how it is saved changes."
    name = inert_name(path)
    body = "".join(line if line.endswith("\n") else line + "\n\\ No line end\n" for line in shown)
    return f"--- {os.devnull if old is None else name}\n+++ {name}\n{body[:-1]}"


def _text(data: bytes) -> str:
    saved = decoding.read_saved(data)
    if saved is None:
        return f"[{size(len(data))} that are not text, {digest(data)[:12]}]\n"
    return saved.stored


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + [last] * bool(last)


class _Anchored(SequenceMatcher[str]):
    """Matches the lines that occur once on each side, and whatever equal lines adjoin them."""

    a: list[str]
    b: list[str]

    def get_matching_blocks(self) -> list[Match]:
        a, b = self.a, self.b
        blocks, i, j = [], 0, 0
        for next_i, next_j in [*self._anchors(), (len(a), len(b))]:
            room = min(next_i - i, next_j - j)
            head = next((k for k in range(room) if a[i + k] != b[j + k]), room)
            rest = range(room - head)
            tail = next((k for k in rest if a[next_i - k - 1] != b[next_j - k - 1]), len(rest))
            blocks += [Match(i, j, head), Match(next_i - tail, next_j - tail, tail)]
            i, j = next_i, next_j
        joined: list[Match] = []
        for block in (block for block in blocks if block.size):
            last = joined[-1] if joined else None
            if last and (last.a + last.size, last.b + last.size) == block[:2]:
                joined[-1] = Match(last.a, last.b, last.size + block.size)
            else:
                joined.append(block)
        return [*joined, Match(len(a), len(b), 0)]

    def _anchors(self) -> list[tuple[int, int]]:
        """The longest run of such lines that is in the same order on both sides."""
        in_a, in_b = Counter(self.a), Counter(self.b)
        place = {line: j for j, line in enumerate(self.b) if in_a[line] == in_b[line] == 1}
        ends: list[tuple[int, int]] = []
        before: dict[tuple[int, int], tuple[int, int] | None] = {}
        for pair in ((i, place[line]) for i, line in enumerate(self.a) if line in place):
            length = bisect_left(ends, pair[1], key=lambda end: end[1])
            before[pair] = ends[length - 1] if length else None
            ends[length : length + 1] = [pair]
        run, last = [], ends[-1] if ends else None
        while last:
            run.append(last)
            last = before[last]
        return run[::-1]
