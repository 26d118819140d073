"""Bytes to components. Damage stays inside the line or the event that has it."""

import quopri
import re
from collections.abc import Iterator

from mcp_servers.kit import decoding
from mcp_servers.kit.ical.lines import Component, Line, escaped, without_controls

ITEMS = ("VEVENT", "VTODO")

_MAX_DEPTH = 10
_TOP_LEVEL = {*ITEMS, "VJOURNAL", "VFREEBUSY", "VTIMEZONE"}
_TIMES = {"DTSTART", "DTEND", "DUE", "EXDATE", "RDATE", "RECURRENCE-ID"}
_PROSE = {"SUMMARY", "DESCRIPTION", "LOCATION", "COMMENT", "X-ALT-DESC"}
_OTHERS = """BEGIN END UID DTSTAMP DURATION RRULE EXRULE STATUS SEQUENCE TRANSP CLASS CREATED
LAST-MODIFIED ORGANIZER ATTENDEE URL GEO CATEGORIES PRIORITY ATTACH COMPLETED"""
_KNOWN = {*_TIMES, *_PROSE, *_OTHERS.split()}

_LINE = re.compile(r'(([A-Za-z][A-Za-z0-9_-]*+) ?(?:;(?:[^:"]++|"[^"]*+")*+)?):(.*)')
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*+(?=[;:])")
_ANY_KNOWN = rf"(?:{'|'.join(sorted(_KNOWN))}|X-[A-Z-]+)[;:]"
_SOFT_BREAKS = re.compile(
    rf"(?m)^[^:\n]{{0,200}}(?i:QUOTED-PRINTABLE)[^:\n]{{0,200}}:(?:.*=\n(?!{_ANY_KNOWN}))++"
)
_INDENTED = re.compile(r"\n[ \t]+(?:BEGIN|END):V[A-Z]+\n|\nBEGIN:V[A-Z]+\n[ \t]")
_TWO_BYTES = re.compile(rb"\xc3[\x80-\xbf]")
# What must follow these names, if the line is not prose.
_SHAPES = {"BEGIN": r"[A-Za-z-]+\s*$", "END": r"[A-Za-z-]*\s*$", "DURATION": r"\s*[+-]?[Pp]"}


def decoded(data: bytes, charset: str | None = None) -> str:
    if data[:400].count(0) > 20:
        saved = decoding.read_saved(data)
        return saved.text if saved else ""
    # A line may be folded in the middle of a character.
    whole = re.sub(rb"(?<=[\x80-\xff])(?:\r?\n|\r)[ \t]", b"", data)
    text = decoding.decode(whole, charset)
    if not whole.isascii() and text.encode() != whole and _TWO_BYTES.search(whole):
        # Events that were pasted together may each have their own encoding.
        lines = zip(whole.split(b"\n"), text.split("\n"), strict=False)
        return "\n".join(_own_way(raw, line) for raw, line in lines)
    return text


def _own_way(raw: bytes, guessed: str) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return decoding.decode(raw) if "\ufffd" in guessed else guessed


def calendars(text: str) -> list[Component]:
    """Each VCALENDAR in the text. Events outside any are put into one."""
    found: list[Component] = []
    opened: list[Component] = []

    def close(depth: int) -> None:
        for component in opened[depth:]:
            component.cut_short = True
        del opened[depth:]

    for line in _lines(text):
        if line.name == "BEGIN":
            new = Component(line.value.strip().upper())
            if new.name == "VCALENDAR" or (not opened and new.name in _TOP_LEVEL):
                close(0)
                found.append(Component("VCALENDAR"))
                opened.append(found[-1])
            if opened and new.name != "VCALENDAR":
                close(1 if new.name in _TOP_LEVEL else _MAX_DEPTH)
                opened[-1].children.append(new)
                opened.append(new)
        elif line.name == "END":
            names, name = [component.name for component in opened], line.value.strip().upper()
            if name in names:
                close(len(names) - names[::-1].index(name))
                opened.pop()
        elif opened:
            if opened[-1].name == "VALARM" and line.name in _TIMES:
                close(len(opened) - 1)
            opened[-1].lines.append(line)
    close(0)
    return found


def calendar(text: str) -> Component:
    """For a text that should hold just one."""
    first, *others = calendars(text) or [Component("VCALENDAR")]
    first.children += [child for other in others for child in other.children]
    return first


def _unfolded(text: str) -> list[str]:
    text = without_controls(decoding.unix_lines(text.replace("\r\r\n", "\n")))
    text = re.sub(r"(\nEND:V[A-Z]+?)(?=BEGIN:V)", r"\1\n", text.replace("\ufeff", "").lstrip())
    if "QUOTED-PRINTABLE" in text or "quoted-printable" in text:
        text = _SOFT_BREAKS.sub(lambda found: found[0].replace("=\n", ""), text)
    if _INDENTED.search(text):
        # Written from an indented template.
        text = re.sub(r"\n[ \t]+(?=[A-Z][A-Z-]+[;:])", "\n", text)
    return re.sub(r"\n[ \t]", "", re.sub("\n\n+", "\n", text)).split("\n")


def _lines(text: str) -> Iterator[Line]:
    """Some programs leave raw line breaks in a value or a parameter."""
    pieces: list[str] = []
    first = None
    for raw in (*_unfolded(text), "END:"):
        found = _LINE.match(raw)
        if pieces and _goes_on(pieces[0], first, raw, found):
            pieces.append(raw)
            continue
        if len(pieces) > 1:
            first = _LINE.match("\\n".join(pieces))
        if pieces and (line := _line(first, "\\n".join(pieces))):
            yield line
        pieces, first = [raw] if found or _NAME.match(raw) else [], found


def _goes_on(
    start: str, first: re.Match[str] | None, raw: str, found: re.Match[str] | None
) -> bool:
    named = found[2] if found else (name := _NAME.match(raw)) and name[0]
    if first and named and named.isupper():
        misshapen = named in _SHAPES and found and not re.match(_SHAPES[named], found[3])
        return bool(misshapen) and first[2].upper() in _PROSE
    if named and named.upper() in _KNOWN and not first:
        return False
    if not first:
        return bool(raw) and not (named and named.startswith("X-"))
    if not raw.strip() or first[2].upper() not in _PROSE:
        return False
    if not named or not (named.upper() in _KNOWN or named.upper().startswith("X-")):
        return True
    # "Location: upstairs" is prose, in a file whose names are in capitals.
    return start[:3].isupper() and not named.upper().startswith("X-") and not named.islower()


def _line(found: re.Match[str] | None, raw: str) -> Line | None:
    if found:
        line = Line(found[2].upper(), found[1], found[3])
    elif ":" in raw:
        # A quotation mark was left open.
        head, _, value = raw.replace('"', "").partition(":")
        line = Line(head.partition(";")[0].upper(), head, value)
    else:
        return None
    if line.head == line.name:
        # A colon stands where the semicolon should.
        mistyped = line.name in _TIMES and line.value.startswith(("TZID=", "VALUE="))
        mended = raw.replace(":", ";", 1)
        return _line(_LINE.match(mended), mended) if mistyped else line
    if line.name in _TIMES and not line.value[:4].isdigit():
        # A zone such as "(UTC+01:00) Berlin" lacks its quotation marks.
        if whole := re.fullmatch(r"(?i)(.{,99}?);TZID=(.{,200}):(\d{8}.*)", raw):
            return Line(line.name, whole[1], whole[3]).having(TZID=whole[2])
    elif line.parameters.get("ENCODING", "").upper() == "QUOTED-PRINTABLE":
        data = quopri.decodestring(line.text.encode())
        value = escaped(decoding.decode(data, line.parameters.get("CHARSET")))
        return line._replace(value=value).having(ENCODING=None, CHARSET=None)
    return line
