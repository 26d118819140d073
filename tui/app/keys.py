"""A line of keys and what each does. A click on one counts as its key."""

from collections.abc import Mapping

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.style import Style
from textual.widget import Widget

from tui.app.lines import text
from tui.app.sheet import NOTHING

_GAP = "  "
_NAMES = {"esc": "escape", "-": "minus"}


class Keys(Widget):
    """It breaks between keys, and never within one."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Keys { height: auto; }"

    def __init__(self, keys: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self._keys, self._lead, self._live = keys or {}, NOTHING, True

    def show(self, keys: Mapping[str, str], lead: Content = NOTHING, *, live: bool = True) -> None:
        self._keys, self._lead, self._live = keys, lead, live
        self.refresh(layout=True)

    def lines_at(self, width: int) -> list[Content]:
        lines = [self._lead]
        for key, words in self._keys.items():
            name = Content.styled(key, "bold $text-accent" if self._live else "$text-muted")
            piece = name + text(f" {words}", "plain" if self._live else "quiet")
            piece = piece.stylize(Style.from_meta({"key": _NAMES.get(key, key)}))
            if not lines[-1]:
                lines[-1] = piece
            elif lines[-1].cell_length + len(_GAP) + piece.cell_length <= width:
                lines[-1] += Content(_GAP) + piece
            else:
                lines.append(piece)
        return lines

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines_at(width))

    def render(self) -> Content:
        return Content("\n").join(self.lines_at(self.size.width))

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
