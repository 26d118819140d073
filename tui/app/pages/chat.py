"""The conversation, with the live trace beside it."""

import asyncio
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from capabilities.errors import EquerryError
from tui.app.conversation import Conversation, Trace
from tui.app.pages.page import Page

_RESUMED_JOBS = 20


class ChatPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", "Stop", id="stop", tooltip="Cancel the running job"),
        Binding("ctrl+g", "go_on", "Go on", id="go_on", tooltip="Help a stuck job along"),
        Binding("ctrl+n", "new", "New", id="new", tooltip="Start a new conversation"),
        Binding("ctrl+y", "rate('good')", "Good", id="good", tooltip="Mark the latest answer good"),
        Binding("ctrl+t", "rate('bad')", "Bad", id="bad", tooltip="Mark the latest answer bad"),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._conversation, self._trace = Conversation(), Trace()
        self._prompt = Input(placeholder="Ask for something", select_on_focus=False)
        self._submitting = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield Horizontal(self._conversation, self._trace, id="panes")
        yield self._prompt

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self.frame.state
        shown = {"stop": bool(state.open_jobs)}
        shown["go_on"] = bool(state.stuck or state.waiting_for("model"))
        shown["rate"] = bool(state.jobs) and not state.open_jobs
        return shown.get(action, True)

    async def resume(self) -> None:
        """Pick up the latest conversation, as it was when the status was taken."""
        state = self.frame.state
        await self._conversation.welcome(state.greeting())
        until = state.daemon["seq"]
        for latest in await self.link.get("jobs", limit=1):
            state.conversation = latest["conversation"]
            jobs = await self.link.get("jobs", latest["job"], "conversation", limit=_RESUMED_JOBS)
            for event in (e for job in jobs for e in job["events"] if e["seq"] <= until):
                await self.heard(event)
        state.seen = until

    async def open(self, job: str) -> None:
        """Show the conversation that a job is part of, ready to go on."""
        await self.frame.go("chat")

    async def draft(self, words: str) -> None:
        """Show the page with these words in the prompt, not yet sent."""
        await self.frame.go("chat")
        self._prompt.value = words

    async def heard(self, event: dict[str, Any]) -> None:
        # A new job's first event can come before the reply that names its conversation.
        async with self._submitting:
            if self.frame.state.absorb(event):
                if any("name" not in each for each in event.get("citations", ())):
                    # The event only points to what an earlier job read.
                    job = await self.link.get("jobs", event["job"])
                    event = event | {"citations": job["citations"]}
                await self._conversation.show(event)
            await self._trace.show(event)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value.strip():
            self._prompt.clear()
            self.frame.attempt(self._ask(event.value))

    async def _ask(self, goal: str) -> None:
        state = self.frame.state
        async with self._submitting:
            try:
                if asker := state.waiting_for("question", "review"):
                    job = await self.link.post("jobs", asker, "reply", text=goal)
                else:
                    job = await self.link.post("jobs", goal=goal, follows=state.conversation)
            except EquerryError:
                self._prompt.value = self._prompt.value or goal
                raise
            state.conversation = job["conversation"]
        state.daemon = await self.link.get("status")

    def action_stop(self) -> None:
        for job in self.frame.state.open_jobs:
            self.frame.attempt(self.link.post("jobs", job, "cancel"))

    def action_go_on(self) -> None:
        state = self.frame.state
        if job := state.waiting_for("model"):
            self.frame.attempt(self.link.post("jobs", job, "retry"))
        elif job := state.stuck:
            state.stuck = None
            self.frame.attempt(self.link.post("jobs", job, "escalate"))

    def action_rate(self, rating: str) -> None:
        job = list(self.frame.state.jobs)[-1]
        self.frame.attempt(self.link.post("jobs", job, "rate", rating=rating))

    async def action_new(self) -> None:
        self.frame.state.forget_conversation()
        await self._conversation.welcome(self.frame.state.greeting())
        self.frame.redraw()

    def action_page(self, direction: int) -> None:
        self._conversation.scroll_relative(y=direction * (self._conversation.size.height - 2))
