"""Reads a unified diff, and applies it to a text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from capabilities.errors import EquerryError
from mcp_servers.kit import decoding

_HUNK = re.compile(r"@@(?: -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))?)?")
_UNSUPPORTED = ("GIT binary patch", "Binary files ", "rename from ", "copy from ", "old mode ")
_GIT = re.compile(r'diff --git ("a/.*"|a/.*) ("b/.*"|b/.*)')
_MODE = re.compile(r"(new|deleted) file mode (\d+)")


@dataclass
class Hunk:
    # The line that it claims to start at, counted from 0.
    start: int | None
    # Each begins with a space, a minus or a plus, and has its line end unless the file lacks one.
    lines: list[str] = field(default_factory=list)


@dataclass
class Patch:
    """One file's hunks. A name is None for a file that does not exist on that side."""

    old: str | None
    new: str | None
    hunks: list[Hunk] = field(default_factory=list)
    executable: bool = False

    def names(self) -> list[str]:
        """What the file may be called, most likely first."""
        given = [name for name in (self.old, self.new) if name]
        bare = [name.partition("/")[2] for name in given if "/" in name]
        prefixed = (self.old or "a/").startswith("a/") and (self.new or "b/").startswith("b/")
        return bare if prefixed else given + bare


def parse(text: str) -> list[Patch]:
    """Models miscount lines, so a hunk's counts only settle what would otherwise be unclear."""
    patches: list[Patch] = []
    hunk, owed, named, announced = None, 0, None, None
    # If its own lines end in CR LF, those say nothing about the file's.
    text = text.replace("\r\n", "\n") if re.search(r"(?m)^@@.*\r$", text) else text
    lines = text.rstrip("\n").split("\n")
    rows = zip(lines, [*lines[1:], ""], [*lines[2:], "", ""], strict=False)
    for line, following, third in rows:
        header = line.startswith("--- ") and following.startswith("+++ ")
        if header and (owed <= 0 or third.startswith("@@")):
            patches += [] if announced else [Patch(_name(line[4:]), _name(following[4:]))]
            hunk = announced = None
            next(rows)
        elif found := _GIT.fullmatch(line):
            hunk, owed, named, announced = None, 0, found, None
        elif named and (found := _MODE.fullmatch(line)):
            # An empty file has no other header.
            patches.append(announced := _announced(named, found[1] == "new", found[2]))
        elif found := _HUNK.match(line):
            patches = patches or [Patch("", "")]
            hunk = Hunk(int(found[1]) - (found[2] != "0") if found[1] else None)
            owed = int(found[2] or 1) + int(found[3] or 1) if found[1] else 0
            patches[-1].hunks.append(hunk)
        elif line.startswith(_UNSUPPORTED):
            raise _bad(
                "A patch changes only text, not names, modes or binary files. Leave that out"
            )
        elif hunk and hunk.lines and line.startswith("\\"):
            hunk.lines[-1] = hunk.lines[-1].removesuffix("\n")
        elif hunk and line[:1] in " +-" and (owed > 0 or line != "-- "):
            # Editors strip the space from a blank line of context.
            hunk.lines.append(f"{line}\n" if line or owed > 0 else "")
            owed -= 1 if line[:1] in ("+", "-") else 2
        elif hunk and owed > 0 and not line.startswith(("diff ", "```")):
            raise _bad(f"The line {line[:60]!r} must start with a space, - or +. Correct it")
        else:
            hunk, owed = None, 0
    if not patches or not all(p.hunks or None in (p.old, p.new) for p in patches):
        raise _bad("That is no unified diff. Give lines with --- and +++, then hunks after @@")
    for hunk in (hunk for patch in patches for hunk in patch.hunks):
        while hunk.lines and not hunk.lines[-1]:
            hunk.lines.pop()
        hunk.lines = [" \n" if line in ("", "\n") else line for line in hunk.lines]
    return patches


def _announced(names: re.Match[str], is_new: bool, mode: str) -> Patch:
    if mode not in ("100644", "100755"):
        raise _bad("A patch changes only text, not links or submodules. Leave that out")
    if is_new:
        return Patch(None, _name(names[2]), executable=mode == "100755")
    return Patch(_name(names[1]), None)


def _name(header: str) -> str | None:
    name, _, time = header.strip().partition("\t")
    if name.startswith('"'):
        # Git quotes an unusual name, with its bytes in octal.
        try:
            name = name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
        except ValueError:
            raise _bad(f"The name {name[:80]} cannot be read. Write it without quotes") from None
    # `diff -N` dates a missing file at the start of the epoch, in the local zone.
    return None if name == "/dev/null" or time.startswith(("1970-01-01", "1969-12-31")) else name


def applied(patch: Patch, saved: decoding.Saved, name: object) -> str:
    """Lines that the patch does not change keep their line ends and accents as stored."""
    stored = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", saved.stored)
    keys, result, at = [_key(line) for line in stored], [], 0
    # A patch with line ends of its own means them.
    literal = any(line.endswith("\r\n") for hunk in patch.hunks for line in hunk.lines)
    line_end = "\n" if literal else saved.line_end
    for number, hunk in enumerate(patch.hunks, 1):
        wanted = [_key(line[1:]) for line in hunk.lines if line[0] != "+"]
        start = _place(keys, wanted, at, hunk.start, f"Hunk {number} for {name}")
        result += stored[at:start]
        at = start
        for line in hunk.lines:
            if line[0] != "-":
                if result and not result[-1].endswith(("\r", "\n")):
                    result[-1] += saved.line_end
                result.append(stored[at] if line[0] == " " else line[1:].replace("\n", line_end))
            at += line[0] != "+"
    return "".join(result + stored[at:]).removeprefix("\ufeff" * bool(saved.mark))


def _key(line: str) -> str:
    return unicodedata.normalize("NFC", line.rstrip("\r\n").lstrip("\ufeff"))


def _place(keys: list[str], wanted: list[str], first: int, claimed: int | None, what: str) -> int:
    def fits(start: int) -> bool:
        return first <= start <= len(keys) and keys[start : start + len(wanted)] == wanted

    def places() -> Iterator[int]:
        starts = (n for n in range(first, len(keys) + 1) if keys[n : n + 1] == wanted[:1])
        return filter(fits, starts)

    if claimed is not None and fits(max(claimed, 0)):
        return max(claimed, 0)
    found = places()
    start, another = next(found, None), next(found, None)
    if start is None:
        raise EquerryError("not_found", f"{what} matches nowhere. Read the file and copy exactly.")
    if another is not None:
        raise EquerryError("ambiguous", f"{what} matches in several places. Give more context.")
    return start


def _bad(message: str) -> EquerryError:
    return EquerryError("invalid_argument", message + ".")
