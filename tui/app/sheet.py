"""Rows of text that scroll. Only those in view are drawn, so a long list or diff stays quick."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from capabilities.trace import Line
from tui.app.lines import text

NOTHING = Content("")
_LEAST_WIDTH = 8


class Row(NamedTuple):
    text: Content = NOTHING
    # Stands before its first line. Further lines are indented as far, so none can pass for a row.
    gutter: Content = NOTHING
    # Stands at the end of its line, and has the text cut to fit rather than wrapped.
    right: Content | None = None
    # Rows with a key can be chosen. Those that share one go together.
    key: str | None = None
    fill: str = ""


def rows_of(lines: Iterable[Line], gutter: Content = NOTHING) -> list[Row]:
    return [Row(text(each, tone), gutter) for said, tone in lines for each in said.split("\n")]


class Sheet(ScrollView, can_focus=True):
    """If any row has a key, the arrows move a cursor. Otherwise they scroll."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"sheet--cursor", "sheet--added", "sheet--removed"}
    DEFAULT_CSS = """
    Sheet { overflow-x: hidden; height: 1fr; }
    Sheet > .sheet--cursor { background: $block-cursor-blurred-background; }
    Sheet:focus > .sheet--cursor { background: $block-cursor-background; }
    Sheet > .sheet--added { background: $success 14%; }
    Sheet > .sheet--removed { background: $error 14%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "leaf(-1)", show=False),
        Binding("pagedown", "leaf(1)", show=False),
        Binding("home", "move(-1_000_000_000)", show=False),
        Binding("end", "move(1_000_000_000)", show=False),
    ]

    @dataclass
    class Moved(Message):
        sheet: "Sheet"

    @dataclass
    class Clicked(Message):
        """`again` is true for the row that had the cursor already, and `gutter` at its start."""

        sheet: "Sheet"
        again: bool
        gutter: bool

    def __init__(self, rows: Iterable[Row] = (), *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.cursor: str | None = None
        self._strips = LRUCache[object, Strip](500)
        self._keep(rows)

    def _keep(self, rows: Iterable[Row]) -> None:
        self.rows = list(rows)
        self.keys = list(dict.fromkeys(row.key for row in self.rows if row.key))
        self._width, self._lines = -1, list[Row]()
        self._strips.clear()
        if self.cursor not in self.keys:
            self.cursor = next(iter(self.keys), None)

    def show(self, rows: Iterable[Row], *, top: bool = False) -> None:
        """The cursor keeps to its row, or to its place if the row has gone."""
        was, place = self.cursor, self.keys.index(self.cursor) if self.cursor else 0
        self._keep(rows)
        if self.keys and (top or was != self.cursor):
            self.cursor = self.keys[0 if top else min(place, len(self.keys) - 1)]
        self._fit()
        if top:
            self.scroll_to(y=0, animate=False, immediate=True)

    def height_at(self, width: int) -> int:
        return len(self._laid(width))

    @property
    def below(self) -> int:
        """How many lines are still to be scrolled to."""
        return max(0, len(self._lines) - self.scroll_offset.y - self.size.height)

    def _laid(self, width: int) -> list[Row]:
        if width != self._width:
            # One column is the scrollbar's, and one the cursor's.
            room = width - 1 - bool(self.keys)
            self._width = width
            self._lines = [line for row in self.rows for line in _lines_of(row, room)]
        return self._lines

    def _fit(self) -> None:
        if self.size.width:
            self.virtual_size = Size(self.size.width - 1, self.height_at(self.size.width))
        self.refresh()

    def on_resize(self) -> None:
        self._fit()

    def gutter_of(self, row: Row) -> Content:
        return row.gutter

    def is_marked(self, row: Row) -> bool:
        return row.key is not None and row.key == self.cursor

    def render_line(self, y: int) -> Strip:
        lines, width = self._laid(self.size.width), self.size.width - 1
        if (at := y + self.scroll_offset.y) >= len(lines):
            return Strip.blank(width + 1, self.rich_style)
        row = lines[at]
        chosen, gutter = self.is_marked(row), self.gutter_of(row)
        key = at, width, chosen, gutter.plain
        if key not in self._strips:
            self._strips[key] = self._strip(row, gutter, width, chosen=chosen)
        return self._strips[key]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def _strip(self, row: Row, drawn: Content, width: int, *, chosen: bool) -> Strip:
        if self.keys:
            drawn = Content.styled("▌" if chosen else " ", "$text-primary") + drawn
        drawn += row.text
        if row.right is not None:
            room = max(width - row.right.cell_length - 1, _LEAST_WIDTH)
            drawn = drawn.truncate(room, ellipsis=True, pad=True) + " " + row.right
        fill = "cursor" if chosen else row.fill
        style = self.get_visual_style(f"sheet--{fill}") if fill else self.visual_style
        whole = max(width, drawn.cell_length)
        strips = Visual.to_strips(self, drawn, whole, 1, style, apply_selection=False, pad=True)
        strip = strips[0] if strips else Strip.blank(width, style.rich_style)
        return strip.crop(0, width).extend_cell_length(width + 1, self.rich_style)

    def point_at(self, key: str) -> None:
        self.cursor = key
        at = [y for y, line in enumerate(self._lines) if line.key == key] or [0]
        # What stands above the first row, such as a heading, comes into view with it.
        first = 0 if key == self.keys[0] and at[-1] < self.size.height else at[0]
        self.scroll_to_region(
            Region(0, first, 1, at[-1] - first + 1), animate=False, immediate=True
        )
        self.refresh()
        self.post_message(self.Moved(self))

    def action_move(self, step: int) -> None:
        if self.cursor is not None:
            place = min(max(self.keys.index(self.cursor) + step, 0), len(self.keys) - 1)
            if self.keys[place] != self.cursor:
                self.point_at(self.keys[place])
                return
        self.scroll_to(y=self.scroll_y + step, animate=False, immediate=True)

    def action_leaf(self, direction: int) -> None:
        each = max(1, len(self._lines) // len(self.keys)) if self.keys else 1
        self.action_move(direction * max(1, (self.size.height - 1) // each))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        at = offset.y + self.scroll_offset.y if offset else len(self._lines)
        if offset and at < len(self._lines) and (key := self._lines[at].key):
            again = key == self.cursor
            self.point_at(key)
            self.post_message(self.Clicked(self, again, offset.x <= len(self._lines[at].gutter)))


def _lines_of(row: Row, width: int) -> Iterator[Row]:
    room = max(width - row.gutter.cell_length, _LEAST_WIDTH)
    if row.right is not None or row.text.cell_length <= room:
        yield row
        return
    indent = Content(" " * row.gutter.cell_length)
    for number, piece in enumerate(row.text.wrap(room)):
        yield row._replace(text=piece, gutter=indent if number else row.gutter)


class Checklist(Sheet):
    """A row whose gutter is `BOX` can be ticked. All start so."""

    BOX = Content("[x] ")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "tick", show=False),
        Binding("minus", "tick_all", show=False),
    ]

    class Ticked(Message):
        pass

    def __init__(self, rows: Iterable[Row], *, id: str | None = None) -> None:
        super().__init__(rows, id=id)
        self.boxes = [row.key for row in self.rows if row.key and row.gutter is self.BOX]
        self._off: set[str | None] = set()

    @property
    def ticked(self) -> list[str]:
        return [key for key in self.boxes if key not in self._off]

    def gutter_of(self, row: Row) -> Content:
        if row.gutter is not self.BOX:
            return row.gutter
        return text("[ ] ", "quiet") if row.key in self._off else text("[x] ", "good")

    def action_tick(self) -> None:
        self._set(self._off ^ {self.cursor})

    def action_tick_all(self) -> None:
        self._set(set(self.boxes) if self.ticked else set())

    def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        if event.gutter or event.again:
            self.action_tick()

    def _set(self, off: set[str | None]) -> None:
        self._off = off
        self.refresh()
        self.post_message(self.Ticked())
