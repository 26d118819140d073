"""The live trace: every step of every job and client. Only the lines in view are ever drawn."""

from itertools import chain, repeat
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

from capabilities.pruning import pruned
from capabilities.trace import Line
from tui.app.lines import cell, text
from tui.app.steps import Event, Step, Steps

# Past twice this many rows the oldest are let go. Scrolling up fetches them again.
KEPT_ROWS = 5000
_GUTTER = "│ "


class Trace(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "open", "Open step", tooltip="In the trace: open a step"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-15)", show=False),
        Binding("pagedown", "move(15)", show=False),
        Binding("home", f"move(-{2 * KEPT_ROWS})", show=False),
        Binding("end", f"move({2 * KEPT_ROWS})", show=False),
        Binding("escape", "app.focus_next", "Back", tooltip="In the trace: back to the prompt"),
    ]
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"trace--cursor"}
    DEFAULT_CSS = """
    Trace { overflow-x: hidden; scrollbar-gutter: stable; }
    Trace > .trace--cursor { background: $block-cursor-background; }
    """

    class AtTop(Message):
        """There are earlier steps, and the owner could see them if they were here."""

    def __init__(self) -> None:
        super().__init__(classes="card")
        self.border_title, self.earlier = "Trace", False
        self._steps = Steps()
        self._opened: set[int] = set()
        self._cursor: Step | None = None
        # Each line is a step's own, or with a text one that hangs below it.
        self._lines: list[tuple[Step, Content | None]] = []
        self._following, self._due = True, False

    @property
    def first(self) -> int:
        """The number of the earliest event here."""
        return abs(self._steps.rows[0].seq) if self._steps.rows else 0

    def begin(self, page: dict[str, Any]) -> None:
        self._steps, self._cursor, self._following = _steps_of(page), None, True
        self.earlier = page["earlier"]
        self._arrange_lines()

    def extend_back(self, page: dict[str, Any]) -> None:
        before = len(self._lines)
        self._steps.prepend(_steps_of(page))
        self.earlier = page["earlier"]
        self._arrange_lines()
        if not self._following:
            self.scroll_to(
                y=self.scroll_y + len(self._lines) - before, animate=False, immediate=True
            )

    def show(self, event: Event) -> None:
        if self._steps.add(pruned(event)) and not self._due:
            # A burst of events is laid out once.
            self._due = True
            self.set_timer(0.05, self._arrange_lines)

    def on_resize(self) -> None:
        self._arrange_lines()
        if self.has_focus and not self._following:
            self._reveal()

    def _arrange_lines(self) -> None:
        rows, self._due = self._steps.rows, False
        if len(rows) > 2 * KEPT_ROWS and self._following:
            del rows[:-KEPT_ROWS]
            self.earlier = True
        lines = self._lines = list[tuple[Step, Content | None]]()
        for step in rows:
            lines.append((step, None))
            if step.below or step.seq in self._opened:
                lines += ((step, each) for each in self._hanging(step))
        self.virtual_size = Size(0, len(lines))
        if self._following:
            self.scroll_end(animate=False, immediate=True, force=True)
        self.refresh()

    def _hanging(self, step: Step) -> list[Content]:
        width = max(self.scrollable_content_region.width - len(_GUTTER), 10)
        said: list[Line] = step.below + (step.details() if step.seq in self._opened else [])
        hanging = []
        for words, tone in said:
            indent = min(len(words) - len(words.lstrip(" -")), width // 2)
            pieces = Text(words[indent:]).wrap(self.app.console, width - indent)
            leads = chain([words[:indent]], repeat(" " * indent))
            hanging += [
                text(_GUTTER + lead, "quiet") + text(piece.plain, tone)
                for lead, piece in zip(leads, pieces, strict=False)
            ]
        return hanging

    def render_line(self, y: int) -> Strip:
        width, place, style = (
            self.scrollable_content_region.width,
            y + self.scroll_offset.y,
            self.visual_style,
        )
        if not self._lines and y == 0:
            shown = text("Each step shows here.", "quiet")
        elif place >= len(self._lines) or width < 4:
            return Strip.blank(width, style.rich_style)
        else:
            step, hanging = self._lines[place]
            chosen = step is self._cursor and self.has_focus and hanging is None
            shown = hanging or _row(step, width)
            if chosen:
                style = self.get_visual_style("trace--cursor") + Style(
                    bold=True, underline=self.app.no_color
                )
        shown = shown.truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, shown, width, 1, style, apply_selection=False)[0]

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = self._at_end()
        if self.earlier and old_value > new_value == 0:
            self.post_message(self.AtTop())

    def watch_show_vertical_scrollbar(self) -> None:
        # Textual moves the thumb only while it shows, and the trace goes to its end before that.
        self.vertical_scrollbar.position = self.scroll_y

    def _at_end(self) -> bool:
        reading = self.has_focus and self._cursor and self._cursor is not self._steps.rows[-1]
        return self.scroll_y >= self.max_scroll_y and not reading

    def on_focus(self) -> None:
        if self._lines and (self._following or self._cursor is None):
            bottom = self.scroll_offset.y + self.scrollable_content_region.height
            self._cursor = self._lines[min(bottom, len(self._lines)) - 1][0]
        self.refresh()

    def on_blur(self) -> None:
        self._following = self._at_end()
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y + self.scroll_offset.y < len(
            self._lines
        ):
            self._cursor = self._lines[offset.y + self.scroll_offset.y][0]
            self.action_open()

    def action_move(self, by: int) -> None:
        if rows := self._steps.rows:
            at = next((n for n in reversed(range(len(rows))) if rows[n] is self._cursor), len(rows))
            self._redraw_cursor()
            self._cursor = rows[min(max(at + by, 0), len(rows) - 1)]
            self._reveal()
            if self.earlier and at + by <= 0:
                self.post_message(self.AtTop())

    def action_open(self) -> None:
        if self._cursor:
            self._opened ^= {self._cursor.seq}
            self.set_class(bool(self._opened), "opened")
            self._following = False
            self._arrange_lines()
            self._reveal()

    def _reveal(self) -> None:
        own = [n for n, (step, _) in enumerate(self._lines) if step is self._cursor] or [0]
        height = min(len(own), self.scrollable_content_region.height)
        self.scroll_to_region(
            Region(0, own[0], 1, height), animate=False, immediate=True, force=True
        )
        self._following = self._at_end()
        self._redraw_cursor()

    def _redraw_cursor(self) -> None:
        top = self.scroll_offset.y
        for y, (step, _) in enumerate(self._lines[top : top + self.size.height], top):
            if step is self._cursor:
                self.refresh_line(y)


def _steps_of(page: dict[str, Any]) -> Steps:
    steps = Steps()
    for created in page["jobs"]:
        steps.name(created)
    for event in page["events"]:
        steps.add(event)
    return steps


def _row(step: Step, width: int) -> Content:
    figure = cell(step.figure, "quiet")
    room = width - (figure.cell_length + 1) * bool(step.figure)
    said = cell(step.said[:400], step.tone).truncate(room, ellipsis=True, pad=True)
    return Content.assemble(said, " " * bool(step.figure), figure)
