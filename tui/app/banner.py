"""Alerts and notices, on a line or two above every page until they are cleared."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from textual.content import Content
from textual.widgets import Static

from capabilities.trace import Tone
from tui.app.lines import cell
from tui.app.pages import Command
from tui.app.picker import among

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

# The app brings these up in other ways.
_SHOWN_ELSEWHERE = ("approval", "client", "alert")
_LINES = 2


class Banner(Static):
    DEFAULT_CSS = """
    Banner { display: none; padding: 0 1; background: $panel; text-wrap: nowrap; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._alerts: list[dict[str, Any]] = []
        self._notices: dict[int, dict[str, Any]] = {}
        self._unacknowledged: set[int] = set()

    @property
    def _frame(self) -> "EquerryApp":
        return cast("EquerryApp", self.app)

    async def connected(self) -> None:
        self._alerts = self._frame.state.daemon.get("alerts", [])
        await self._fetch()

    async def heard(self, event: dict[str, Any]) -> None:
        if event["type"] in ("alert", "alert_cleared"):
            others = [each for each in self._alerts if each["key"] != event["key"]]
            self._alerts = others + [event] * (event["type"] == "alert")
            self._draw()
        elif event["type"] == "forgotten":
            self._notices = {n: e for n, e in self._notices.items() if _job(e) not in event["jobs"]}
            self._draw()
        elif event["type"] == "notices":
            await self._fetch()

    async def _fetch(self) -> None:
        listed = await self._frame.link.get("notices")
        due = {each["notice"]: each for each in listed if each["state"] == "due"}
        self._unacknowledged = set(due)
        # A question that has been answered is over; a reminder stays until it is cleared.
        kept = {n: each for n, each in self._notices.items() if not each["pressing"]}
        self._notices = kept | {n: each for n, each in due.items() if self._is_news(each)}
        self._draw()

    def _is_news(self, notice: dict[str, Any]) -> bool:
        in_view = notice["pressing"] and _job(notice) in self._frame.state.jobs
        return not in_view and notice["kind"] not in _SHOWN_ELSEWHERE

    def noticed(self) -> None:
        """A key or a click shows that the owner is here. Until then the desktop still tells them,
        as the app may be in a window that nobody looks at."""
        if self._unacknowledged and len(self.app.screen_stack) == 1:
            taken, self._unacknowledged = sorted(self._unacknowledged), set()
            self._frame.attempt(self._frame.link.post("notices", "ack", notices=taken, via="app"))

    def _rows(self) -> Iterator[tuple[str, Tone]]:
        for each in reversed(self._notices.values()):
            bad = each["kind"] in ("failed", "stalled")
            yield (
                f"{'✗' if bad else '●'} {each['title']}: {each['text']}",
                "bad" if bad else "strong",
            )
        yield from ((f"⚠ {each['message']}", "heed") for each in self._alerts)

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        rows = list(self._rows())
        self.display = bool(rows)
        more = f"{len(rows) - _LINES} more · " * (len(rows) > _LINES)
        hint, lines = cell(f"{more}f4 opens", "quiet"), list[Content]()
        room = max(self.app.size.width - hint.cell_length - 4, 10)
        for said, tone in rows[:_LINES]:
            line = cell(said, tone).truncate(room, ellipsis=True, pad=True)
            lines.append(line if lines else Content.assemble(line, "  ", hint))
        self.update(Content("\n").join(lines))

    def on_click(self) -> None:
        self._frame.attempt(self.browse())

    async def browse(self) -> None:
        frame = self._frame
        commands = [
            Command(each["title"], each["text"], partial(self._open, number), each["kind"])
            for number, each in reversed(self._notices.items())
        ]
        commands += [Command("Clear them all", "", self._clear)] * bool(commands)
        commands += [
            Command(each["message"], "", partial(frame.tell, each["message"], "heed"), "alert")
            for each in self._alerts
        ]
        await frame.pick("Notices", among(commands))

    async def _open(self, number: int) -> None:
        notice = self._notices.pop(number, None)
        self._draw()
        if job := notice and _job(notice):
            await self._frame.chat.open(job)

    def _clear(self) -> None:
        self._notices = {}
        self._draw()


def _job(notice: dict[str, Any]) -> str | None:
    return notice["opens"][1] if notice["opens"][1:] else None
