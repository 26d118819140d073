"""Components and their lines. A line that is not changed is written back as it was read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

_PARAMETER = re.compile(r';([^=;]*)(?:=((?:[^;"]++|"[^"]*+"|")*+))?')
_ESCAPED = re.compile(r"\\([\\;,nN:\"'])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff\ud800-\udfff]")
_LINE_OCTETS = 75


class Line(NamedTuple):
    name: str
    # The name and the parameters, and the value, both as written.
    head: str
    value: str

    @classmethod
    def of(cls, name: str, value: str, **parameters: str | None) -> "Line":
        return cls(name, name, value).having(**parameters)

    @classmethod
    def saying(cls, name: str, text: str) -> "Line":
        return cls(name, name, escaped(text))

    @property
    def text(self) -> str:
        if "\\" not in self.value:
            return self.value
        return _ESCAPED.sub(lambda found: "\n" if found[1] in "nN" else found[1], self.value)

    @property
    def parameters(self) -> dict[str, str]:
        return _parameters(self.head)

    def having(self, **parameters: str | None) -> "Line":
        """With these parameters set, or for None removed. `_` in a name stands for `-`."""
        given = {name.replace("_", "-"): value for name, value in parameters.items()}
        kept = (p[0] for p in _PARAMETER.finditer(self.head) if p[1].strip().upper() not in given)
        added = (f";{name}={_quoted(value)}" for name, value in given.items() if value)
        return self._replace(head="".join([self.name, *kept, *added]))


@dataclass
class Component:
    name: str
    lines: list[Line] = field(default_factory=list)
    children: list["Component"] = field(default_factory=list)
    # Its END line was missing, so other lines may be too.
    cut_short: bool = False

    def get(self, name: str) -> Line | None:
        for line in self.lines:
            if line.name == name:
                return line
        return None

    def all(self, name: str) -> list[Line]:
        return [line for line in self.lines if line.name == name]

    def text(self, name: str) -> str:
        line = self.get(name)
        return line.text.strip() if line else ""

    def word(self, name: str) -> str:
        return self.text(name).upper()

    def number(self, name: str) -> int:
        return int(digits) if re.fullmatch("[0-9]{1,10}", digits := self.text(name)) else 0

    def put(self, name: str, *lines: Line) -> None:
        """These lines take the place of all that have this name."""
        place = next((n for n, line in enumerate(self.lines) if line.name == name), len(self.lines))
        self.drop(name)
        self.lines[place:place] = lines

    def set(self, name: str, value: str) -> None:
        self.put(name, Line.of(name, value))

    def drop(self, *names: str) -> None:
        self.lines = [line for line in self.lines if line.name not in names]

    def inside(self, *names: str) -> list["Component"]:
        return [child for child in self.children if child.name in names]

    def remove(self, child: "Component") -> None:
        self.children = [each for each in self.children if each is not child]

    def copy(self) -> "Component":
        return Component(self.name, list(self.lines), [child.copy() for child in self.children])

    def written(self) -> str:
        return "".join(f"{_folded(line)}\r\n" for line in self._unfolded())

    def _unfolded(self) -> Iterator[str]:
        yield f"BEGIN:{self.name}"
        yield from (f"{line.head}:{line.value}" for line in self.lines)
        for child in self.children:
            yield from child._unfolded()
        yield f"END:{self.name}"


def calendar_of(*children: Component) -> Component:
    lines = [Line.of("VERSION", "2.0"), Line.of("PRODID", "-//Equerry//EN")]
    return Component("VCALENDAR", lines, list(children))


def escaped(text: str) -> str:
    plain = without_controls(re.sub("\r\n?", "\n", text))
    return re.sub(r"[\\;,]", r"\\\g<0>", plain).replace("\n", "\\n")


def without_controls(text: str) -> str:
    """Neither iCalendar nor XML can carry them."""
    return _CONTROL.sub("", text)


@lru_cache(4096)
def _parameters(head: str) -> dict[str, str]:
    carets = {"^n": "\n", "^'": '"', "^^": "^"}
    return {
        name.strip().upper(): re.sub(r"\^[n'^]", lambda c: carets[c[0]], value.replace('"', ""))
        for name, value in _PARAMETER.findall(head)
    }


def _quoted(value: str) -> str:
    plain = " ".join(without_controls(value).split()).replace("^", "^^").replace('"', "^'")
    return f'"{plain}"' if re.search("[:;,]", plain) else plain


def _folded(line: str) -> str:
    if len(line) <= _LINE_OCTETS and line.isascii():
        return line
    data, pieces, start = line.encode(errors="replace"), [], 0
    while start < len(data):
        end = start + _LINE_OCTETS - bool(start)
        while end < len(data) and data[end] & 0xC0 == 0x80:
            end -= 1
        pieces.append(data[start:end])
        start = end
    return b"\r\n ".join(pieces).decode()
