"""One job in the conversation: the request, the answer, its sources and its receipt."""

import gc
from itertools import cycle
from typing import TYPE_CHECKING, Any, cast

from textual.containers import VerticalGroup
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Markdown, Static
from textual.widgets.markdown import MarkdownStream

from capabilities import trace
from capabilities.jobs import ENDED
from capabilities.text import count, inert, one_line
from capabilities.trace import Line
from tui import findings
from tui.app.answer import Answer
from tui.app.lines import cell, content, folded, text
from tui.app.viewer import KINDS

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

UNSAID = ("proposed", "approved", "started", "superseded")
_REQUEST_LINES = 12
# A full collection stops the screen for up to 80 ms, so they are made rare while words come in.
_USUAL = gc.get_threshold()
_STREAMING = (*_USUAL[:2], 1000)

Event = dict[str, Any]


def note(*lines: Line) -> Static:
    return Static(content(lines), classes="note")


def _request(said: str) -> Static:
    lines = folded(said).strip("\n").split("\n")
    shown = text("\n".join(lines[:_REQUEST_LINES]))
    if more := len(lines[_REQUEST_LINES:]):
        shown += text(f"\nand {count(more, 'more line')}", "quiet")
    return Static(shown, classes="goal")


def can_open(cited: Event) -> bool:
    return bool(cited.get("id")) and cited["kind"] in (*KINDS, "conversation")


class Citation(Static):
    def __init__(self, cited: Event, label: str) -> None:
        name = cited["name"]
        if cited["kind"] == "file":
            name = "/".join(name.split("/")[-2:])
        shown = cell(name, width=200).stylize("$text-primary underline" * can_open(cited))
        super().__init__(Content.assemble(text(f"{label}{cited['kind']} ", "quiet"), shown))
        self._cited = cited

    def on_click(self) -> None:
        if can_open(self._cited):
            cast("EquerryApp", self.app).chat.show_source(self._cited)


class Activity(Static):
    """Its timer is gone with it, so an idle app draws nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.doing, self._frames = "", cycle("◐◓◑◒")

    def on_mount(self) -> None:
        self._turn()
        self.set_interval(0.25, self._turn)

    def _turn(self) -> None:
        self.update(cell(f"{next(self._frames)} {self.doing}", "quiet"), layout=False)


class Exchange(VerticalGroup):
    def __init__(self, job: str, past: list[Event]) -> None:
        """`past` is drawn in one go. Later events are given to `show`."""
        self.job, self.ended = job, False
        self.citations: list[Event] = []
        self.answer = ""
        self._outcomes, self._doing = trace.Outcomes(), ""
        self._writing: tuple[Answer, MarkdownStream] | None = None
        self._activity: Activity | None = None
        super().__init__(*(part for event in past for part in self._parts(event)))

    async def on_mount(self) -> None:
        await self._show_activity()

    async def on_unmount(self) -> None:
        await self._finish()

    async def show(self, event: Event) -> None:
        if event["type"] == "text":
            await self._write(event)
            return
        if trace.is_said(event) and (written := await self._finish()):
            # The journal's text is whole, whereas the stream may have been joined late.
            self._outcomes.receipt_after(event)
            self.answer = event["text"]
            if written.source != folded(event["text"]):
                await written.update(folded(event["text"]))
            return
        again = event["type"] == "model_trouble" or event.get("status") == "queued"
        if (again or event["type"] == "job_status") and (written := await self._finish()) and again:
            # The model will begin anew.
            await written.remove()
        if parts := self._parts(event):
            await self.mount(*parts, before=self._activity)
        await self._show_activity()

    async def _write(self, event: Event) -> None:
        if self.ended:
            return
        self._outcomes.receipt_after(event)
        if self._writing is None:
            await self.mount(answer := Answer(), before=self._activity)
            self._writing = answer, Markdown.get_stream(answer)
            gc.set_threshold(*_STREAMING)
        await self._writing[1].write(inert(event["text"]))

    async def _finish(self) -> Answer | None:
        if self._writing is None:
            return None
        (answer, stream), self._writing = self._writing, None
        await stream.stop()
        gc.set_threshold(*_USUAL)
        return answer

    async def _show_activity(self) -> None:
        if self._doing and not self._activity:
            self._activity = Activity()
            self._activity.doing = self._doing
            await self.mount(self._activity)
        elif self._activity and self._doing:
            self._activity.doing = self._doing
        elif gone := self._activity:
            self._activity = None
            await gone.remove()

    def _parts(self, event: Event) -> list[Widget]:
        self._follow(event)
        parts = self._own_parts(event)
        if receipt := self._outcomes.receipt_after(event):
            parts.append(note(*receipt))
        return parts

    def _follow(self, event: Event) -> None:
        match event["type"]:
            case "job_created":
                self._doing = "queued"
            case "job_status":
                self.ended = event["status"] in ENDED
                self._doing = {"queued": "queued", "running": "thinking"}.get(event["status"], "")
            case "tool_call" if self._doing:
                self._doing = event["tool"]
            case "tool_result" if self._doing:
                self._doing = "thinking"
            case "progress" if self._doing:
                share = f" {event['done'] / event['total']:.0%}" if event["total"] else ""
                self._doing = event["text"] + share

    def _own_parts(self, event: Event) -> list[Widget]:
        match event["type"]:
            case "job_created":
                return [_request(event["goal"])]
            case "erased" if event["was"] == "job_created":
                return [note(Line("(This was forgotten.)", "quiet"))]
            case "job_reply" | "job_steered":
                return [_request(event["text"])]
            case "job_waits" if event["kind"] == "model":
                return [note(Line(event["text"], "heed"))]
            case "job_waits":
                return [note(*trace.question_lines(event | {"text": folded(event["text"])}))]
            case "items_read":
                return [note(Line(event["text"], "quiet"))]
            case "model_turn" if trace.is_said(event):
                if not self._outcomes.repeated_by(event["text"]):
                    self.answer = event["text"]
                    return [Answer(folded(event["text"]))]
            case "job_status" if event["status"] in ("failed", "aborted"):
                return [note(Line(f"✗ {one_line(event['answer'])}", "bad"))]
            case "job_status" if event["status"] == "succeeded" and event["answer"]:
                # A reminder or a routine has an answer that no model gave.
                unsaid = not self.answer and not self._outcomes.repeated_by(event["answer"])
                self.answer = event["answer"]
                return [Answer(folded(event["answer"]))] if unsaid else []
            case "answer_checked":
                return self._findings(event)
            case "job_rated":
                return [note(findings.mark_line(event))]
            case "change_status" if event["status"] not in (*UNSAID, "undone"):
                return [note(trace.outcome_line(event))]
        return []

    def _findings(self, checked: Event) -> list[Widget]:
        self.citations = [each for each in checked.get("citations", ()) if "name" in each]
        shown, parts = self.citations[: findings.SOURCES_SHOWN], list[Widget]()
        rows: list[Widget] = [Citation(each, "↳ " if shown[1:] else "Source: ") for each in shown]
        if shown[1:]:
            rows.insert(0, Static(text("Sources:", "quiet")))
        if more := len(self.citations) - len(shown):
            rows.append(Static(text(f"and {more:,} more: /sources", "quiet")))
        if rows:
            parts.append(VerticalGroup(*rows, classes="note"))
        if flags := findings.lines(checked | {"citations": ()}):
            parts.append(note(*flags))
        return parts
