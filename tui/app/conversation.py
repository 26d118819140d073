"""The two panes: what was said, and the steps behind it."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from textual.containers import VerticalScroll
from textual.widgets import Markdown, Static
from textual.widgets.markdown import MarkdownStream

from capabilities.text import inert, one_line
from tui import findings, trace
from tui.app.lines import content
from tui.trace import Line

_TRACE_LINES = 500
_UNSAID = ("proposed", "approved", "started", "superseded")


def _parser() -> MarkdownIt:
    """Links stay as they were written, so that none hides its address. With no entities, no
    control character can be smuggled past `inert`."""
    off = ["link", "image", "autolink", "reference", "entity", "html_inline", "html_block"]
    return MarkdownIt("commonmark").enable("table").disable(off)


class _Pane(VerticalScroll, can_focus=False):
    """Fills from the top, then follows the end unless the owner is reading back."""

    def watch_virtual_size(self) -> None:
        overflows = self.virtual_size.height > self.container_size.height > 0
        if overflows != self.is_anchored:
            self.anchor(overflows)


class Conversation(_Pane):
    def __init__(self) -> None:
        super().__init__()
        self._writing: tuple[Markdown, MarkdownStream] | None = None
        self._outcomes = trace.Outcomes()

    async def welcome(self, paragraphs: Sequence[Line]) -> None:
        await self._finish()
        await self.remove_children()
        await self.mount(Static(content(paragraphs), classes="welcome"))

    async def show(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "job_created":
                await self.note(Line(inert(event["goal"])), "goal")
                self.scroll_end(animate=False)
            case "text":
                if self._writing is None:
                    markdown = await self._markdown("")
                    self._writing = markdown, Markdown.get_stream(markdown)
                await self._writing[1].write(inert(event["text"]))
            case "job_waits" if event["kind"] == "model":
                await self.note(Line(inert(event["text"]), "heed"))
            case "job_waits":
                await self._finish()
                await self.mount(Static(content(trace.question_lines(event)), classes="note"))
            case "job_reply":
                await self.note(Line(inert(event["text"])), "goal")
            case "items_read":
                await self.note(Line(event["text"], "quiet"))
            case "model_trouble" if cut_short := await self._finish():
                await cut_short.remove()
            case "model_turn" if trace.is_said(event):
                # The journal's text is whole, whereas the stream may have been joined late.
                if markdown_so_far := await self._finish():
                    await markdown_so_far.update(inert(event["text"]))
                elif not self._outcomes.repeated_by(event["text"]):
                    await self._markdown(inert(event["text"]))
            case "job_status" if event["status"] in ("failed", "aborted"):
                await self.note(Line(inert(event["answer"]), "bad"))
            case "answer_checked" if found := findings.lines(event):
                await self.mount(Static(content(found), classes="note"))
            case "job_rated":
                await self.note(findings.mark_line(event))
            case "change_status" if event["status"] not in _UNSAID:
                await self.note(trace.outcome_line(event))
        if receipt := self._outcomes.receipt_after(event):
            await self._finish()
            await self.mount(Static(content(receipt), classes="note"))

    async def note(self, line: Line, classes: str = "note") -> None:
        await self._finish()
        await self.mount(Static(content([line]), classes=classes))

    async def _markdown(self, text: str) -> Markdown:
        markdown = Markdown(text, open_links=False, parser_factory=_parser)
        await self.mount(markdown)
        return markdown

    async def _finish(self) -> Markdown | None:
        if self._writing is None:
            return None
        (markdown, stream), self._writing = self._writing, None
        await stream.stop()
        return markdown


class Trace(_Pane):
    """Every step of every job, this conversation's or not."""

    BORDER_TITLE = "Trace"

    async def show(self, event: dict[str, Any]) -> None:
        line = trace.line_for(event)
        if event["type"] == "job_created":
            line = Line(one_line(f"{event['job']} {event['goal']}", 70), "strong")
        elif line and event["type"] in ("change_proposed", "change_status"):
            # The review and the conversation give the details.
            line = Line(f"  {event['change']} {event.get('status', 'waits for you')}", line.tone)
        if line:
            await self.remove_children(self.children[:-_TRACE_LINES])
            await self.mount(Static(content([line]), classes=event["type"]))
