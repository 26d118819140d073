"""The pane with what was said. It holds only the latest jobs, and fetches more on the way up."""

from collections.abc import Sequence
from typing import Any

from textual import events
from textual.containers import VerticalGroup, VerticalScroll
from textual.message import Message
from textual.widgets import Static

from capabilities import trace
from capabilities.trace import Line
from tui.app.exchange import UNSAID, Event, Exchange, note
from tui.app.lines import cell, content, text

# Every one that is kept makes each streamed word a little dearer to lay out.
_KEPT_JOBS = 30


class Suggestion(Static):
    class Chosen(Message):
        def __init__(self, words: str) -> None:
            super().__init__()
            self.words = words

    def __init__(self, words: str) -> None:
        super().__init__(text("› ", "quiet") + cell(words))
        self._words = words

    def on_click(self) -> None:
        self.post_message(self.Chosen(self._words))


class Conversation(VerticalScroll, can_focus=False):
    """Fills from the top, then follows the end unless the owner is reading back."""

    DEFAULT_CSS = """
    Conversation { padding: 1 0 0 1; scrollbar-gutter: stable; }
    Conversation > * { margin: 0 1 1 0; }
    Conversation .goal { margin: 1 0; padding: 0 1; border-left: outer $primary;
        background: $surface; text-style: bold; }
    Conversation Answer { margin: 1 0; }
    Conversation Activity { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Conversation Suggestion:hover { color: $text-primary; }
    """

    class AtTop(Message):
        """There are earlier jobs, and the owner could see them if they were here."""

    def __init__(self) -> None:
        super().__init__()
        self.earlier = False

    @property
    def exchanges(self) -> list[Exchange]:
        return [each for each in self.children if isinstance(each, Exchange)]

    def watch_virtual_size(self) -> None:
        overflows = self.virtual_size.height > self.container_size.height > 0
        if overflows != self.is_anchored:
            self.anchor(overflows)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self.earlier and old_value > new_value == 0:
            self.post_message(self.AtTop())

    def on_mouse_scroll_up(self) -> None:
        if self.earlier and not self.scroll_y:
            self.post_message(self.AtTop())

    def on_click(self, event: events.Click) -> None:
        if event.widget and event.widget.id == "earlier":
            self.post_message(self.AtTop())

    def turn_page(self, direction: int) -> None:
        if self.earlier and direction < 0 and not self.scroll_y:
            self.post_message(self.AtTop())
        if direction < 0:
            self.scroll_page_up(animate=False)
        else:
            self.scroll_page_down(animate=False)

    async def welcome(self, paragraphs: Sequence[Line], suggestions: Sequence[str]) -> None:
        self.earlier = False
        greeting = VerticalGroup(
            Static(content(paragraphs)), *map(Suggestion, suggestions), classes="note"
        )
        async with self.batch():
            await self.remove_children()
            await self.mount(greeting)

    async def begin(self, page: dict[str, Any]) -> None:
        """Show these jobs in place of all that is here."""
        async with self.batch():
            await self.remove_children()
            await self._prepend(page)
        self.scroll_end(animate=False)

    async def extend_back(self, page: dict[str, Any]) -> None:
        from_end = self.max_scroll_y - self.scroll_y
        await self.remove_children("#earlier")
        await self._prepend(page)
        if from_end:
            self.call_after_refresh(
                lambda: self.scroll_to(y=self.max_scroll_y - from_end, animate=False)
            )

    async def _prepend(self, page: dict[str, Any]) -> None:
        self.earlier = page["earlier"]
        jobs = [Exchange(job["job"], job["events"]) for job in page["jobs"]]
        await self.mount(*self._hint(), *jobs, before=0 if self.children else None)

    def _hint(self) -> list[Static]:
        hint = Static(text("↑ earlier: page up", "quiet"), id="earlier")
        return [hint] * self.earlier

    async def show(self, event: Event) -> None:
        exchanges = self.exchanges
        own = next((each for each in exchanges if each.job == event.get("job")), None)
        if event["type"] == "job_created":
            await self._shed(exchanges)
            await self.mount(Exchange(event["job"], [event]))
            self.scroll_end(animate=False)
        elif event["type"] == "change_status" and (not own or own.ended):
            if event["status"] not in UNSAID:
                await self.say(trace.outcome_line(event))
        elif event["type"] == "progress":
            for each in (each for each in exchanges if not each.ended):
                await each.show(event)
        elif own:
            await own.show(event)

    async def say(self, *lines: Line) -> None:
        """A note of ours, outside any job. A flood of them leaves the latest."""
        loose = [each for each in self.children if each.has_class("loose")]
        await self.remove_children(loose[:-_KEPT_JOBS])
        await self.mount(note(*lines).add_class("loose"))

    async def _shed(self, exchanges: list[Exchange]) -> None:
        old = exchanges[:-_KEPT_JOBS]
        if old and all(each.ended for each in old):
            await self.remove_children(self.children[: self.children.index(old[-1]) + 1])
            self.earlier = True
            await self.mount(*self._hint(), before=0)
