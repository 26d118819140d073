"""Reads JSON that may have comments and trailing commas, and sets one value in its text."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# Strings are matched so that what looks like a comment or a comma inside one is passed over.
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)")
_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s:,]*")


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def load(text: str) -> Any:
    """None if there is no value. The ValueError for bad text says where."""
    plain = _blanked(_LAST_COMMA, _blanked(_COMMENT, text))
    try:
        return json.loads(plain) if plain.strip() else None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise ValueError(f"{cause} at line {error.lineno}, column {error.colno}") from None


def is_strict(text: str) -> bool:
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text)) == text


def dump(value: Any, indent: str | None = "  ") -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def put(text: str, route: Sequence[str], value: Any, newline: str) -> str:
    """Set `value` under an object that exists. All other text stays as it is."""
    bare = _blanked(_COMMENT, text)
    plain = _blanked(_LAST_COMMA, bare)
    if not plain.strip():
        ended = text + newline * (text[-1:] not in ("", "\n"))
        return ended + (dump({route[0]: value}) + "\n").replace("\n", newline)
    opening = plain.index("{")
    members, closing = _members(plain, opening)
    one_line = bool(members) and "\n" not in plain[opening:closing]
    step = (_margin(text, members[0].start) if members else "") or "  "
    for key in route[:-1]:
        # Of two members with one key, the later counts.
        opening = {member.key: member for member in members}[key].value_start
        members, closing = _members(plain, opening)

    def written(margin: str) -> str:
        return dump(value, None if one_line else step).replace("\n", newline + margin)

    if old := {member.key: member for member in members}.get(route[-1]):
        return text[: old.value_start] + written(_margin(text, old.start)) + text[old.end :]

    outer = _margin(text, opening)
    own_line = members and "\n" in plain[opening : members[-1].start]
    margin = _margin(text, members[-1].start) if own_line else outer + step
    added = (" " if one_line else newline + margin) + f"{dump(route[-1])}: {written(margin)}"
    last = members[-1].end if members else opening + 1
    trailing = "," in bare[last:closing]
    # After any comments, so that each stays beside what it is about.
    at = len(text[:closing].rstrip())
    if not one_line and "\n" not in text[at:closing]:
        tail = newline + outer + text[closing:]
    else:
        tail = text[at:]
    comma = "," * (bool(members) and not trailing)
    return text[:last] + comma + text[last:at] + added + "," * trailing + tail


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces take the place of what is found, so that every position holds for the original."""
    return pattern.sub(lambda m: re.sub(r"[^\r\n]", " ", m[0]) if m[1] else m[0], text)


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """Those of the object that opens there, and where it closes."""

    def past_gap(at: int) -> int:
        gap = _GAP.match(plain, at)
        return gap.end() if gap else at

    decode, members = json.JSONDecoder().raw_decode, []
    at = past_gap(opening + 1)
    while plain[at] != "}":
        key, key_end = decode(plain, at)
        value_start = past_gap(key_end)
        members.append(_Member(key, at, value_start, decode(plain, value_start)[1]))
        at = past_gap(members[-1].end)
    return members, at


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line.removesuffix(line.lstrip(" \t"))
