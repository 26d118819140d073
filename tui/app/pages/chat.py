"""The conversation, with the live trace beside it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import OptionList

from capabilities.errors import EquerryError
from capabilities.trace import Line
from tui.app.conversation import Conversation, Suggestion
from tui.app.pages.page import Command, Page
from tui.app.prompt import Prompt
from tui.app.slash import Slashes
from tui.app.tracing import Trace

# At first only a screenful or so is fetched, whatever the journal holds.
_FIRST_JOBS, _MORE_JOBS = 3, 8
_FIRST_STEPS, _MORE_STEPS = 100, 400
_LONGEST_REQUEST = 100_000


class ChatPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", "Stop", id="stop", tooltip="Cancel the running job"),
        Binding("ctrl+g", "go_on", "Go on", id="go_on", tooltip="Help a stuck job along"),
        Binding("ctrl+n", "new", "New", id="new", tooltip="Start a new conversation"),
        Binding("ctrl+y", "rate('good')", "Good", id="good", tooltip="Mark the latest answer good"),
        Binding("ctrl+t", "rate('bad')", "Bad", id="bad", tooltip="Mark the latest answer bad"),
        Binding("ctrl+b", "trace", "Trace", False, id="trace", tooltip="Show or hide the trace"),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
    ]
    KEYS = (
        ("enter", "Send. While a job is at work, this steers it"),
        ("ctrl+j", "A new line; so is shift+enter, where the terminal tells them apart"),
        ("↑ ↓", "Earlier requests"),
        ("@", "Mention a file"),
        ("/", "A command; see below"),
        ("page up, down", "Read back"),
        ("tab", "To the trace and back"),
    )
    DEFAULT_CSS = """
    ChatPage #panes { height: 1fr; }
    ChatPage Conversation { width: 5fr; }
    ChatPage Trace { width: 3fr; max-width: 64; }
    ChatPage Trace.opened:focus { width: 8fr; }
    """

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.conversation, self.trace = Conversation(), Trace()
        self.slashes = Slashes(self)
        self.prompt = Prompt(self.slashes.complete, lambda: self.link.get("requests"))
        # Held while the panes are filled, and while a request has not yet named its conversation.
        self._changing = asyncio.Lock()
        # Each pane has all up to the event of its number, which may be ahead of the stream.
        self._said_until = self._traced_until = self._heard = 0
        self._fetching = False

    def compose(self) -> ComposeResult:
        yield Horizontal(self.conversation, self.trace, id="panes")
        yield self.prompt.menu
        yield self.prompt

    def take_focus(self) -> None:
        self.screen.set_focus(self.prompt)

    def commands(self) -> Iterable[Command]:
        return self.slashes.commands()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self.frame.state
        shown = {"stop": bool(state.open_jobs)}
        shown["go_on"] = bool(state.stuck or state.waiting_for("model"))
        shown["rate"] = bool(state.jobs) and not state.open_jobs
        return shown.get(action, True)

    async def load(self) -> None:
        # A model may have been added or removed meanwhile. A broken config is told of on asking.
        with suppress(EquerryError):
            self.frame.state.lanes = await self.link.get("lanes")
        self.frame.redraw()

    async def resume(self, job: str | None = "latest") -> None:
        """Fill both panes anew, with this job's conversation or with none."""
        self.prompt.suggestions = self.frame.state.suggestions
        async with self._changing:
            tracing = self.link.get("trace", limit=_FIRST_STEPS)
            steps, _ = await asyncio.gather(tracing, self._fill(job))
            self.trace.begin(steps)
            self._traced_until, self._heard = steps["seq"], self.frame.state.daemon["seq"]

    async def open(self, job: str) -> None:
        """Show the conversation that a job is part of, ready to go on."""
        async with self._changing:
            await self._fill(job)
        await self.frame.go("chat")

    async def draft(self, words: str) -> None:
        """Show the page with these words in the prompt, not yet sent."""
        await self.frame.go("chat")
        self.prompt.put(words)

    def show_source(self, cited: dict[str, Any]) -> None:
        if cited["kind"] == "conversation":
            self.frame.attempt(self.open(cited["id"]))
        else:
            self.frame.view(cited["kind"], cited["id"])

    async def _fill(self, job: str | None) -> None:
        state = self.frame.state
        page = await self.link.get("conversations", job, limit=_FIRST_JOBS) if job else None
        state.forget_conversation()
        self._said_until = page["seq"] if page else 0
        if page and page["jobs"]:
            state.conversation = page["conversation"]
            for event in (each for job in page["jobs"] for each in job["events"]):
                state.note(event)
                state.absorb(event)
            state.cost = page["cost"]
            await self.conversation.begin(page)
        else:
            await self.conversation.welcome(state.greeting(), state.suggestions)
        self.frame.redraw()

    async def heard(self, event: dict[str, Any]) -> None:
        state = self.frame.state
        if event["type"] == "forgotten":
            self.prompt.forget()
            await self.resume(state.conversation)
        async with self._changing:
            self._heard = event.get("seq", self._heard)
            # What is only streamed comes after the last event that has a number.
            place = event.get("seq", self._heard + 0.5)
            if place > self._traced_until:
                self.trace.show(event)
            if place > self._said_until and state.absorb(event):
                if any("name" not in each for each in event.get("citations", ())):
                    event = await self._with_names(event)
                await self.conversation.show(event)

    async def _with_names(self, checked: dict[str, Any]) -> dict[str, Any]:
        """The event only points to what an earlier job read."""
        with suppress(EquerryError):
            return checked | {
                "citations": (await self.link.get("jobs", checked["job"]))["citations"]
            }
        return checked

    def on_conversation_at_top(self) -> None:
        self._fetch_once(self._earlier_jobs)

    def on_trace_at_top(self) -> None:
        self._fetch_once(self._earlier_steps)

    def _fetch_once(self, fetch: Callable[[], Awaitable[None]]) -> None:
        async def fetching() -> None:
            try:
                async with self._changing:
                    await fetch()
            finally:
                self._fetching = False

        if not self._fetching:
            self._fetching = True
            self.frame.attempt(fetching())

    async def _earlier_jobs(self) -> None:
        if self.conversation.earlier:
            first = self.conversation.exchanges[0].job
            page = await self.link.get("conversations", first, before=first, limit=_MORE_JOBS)
            await self.conversation.extend_back(page)

    async def _earlier_steps(self) -> None:
        before = self.trace.first
        self.trace.extend_back(await self.link.get("trace", before=before, limit=_MORE_STEPS))

    def on_key(self, event: events.Key) -> None:
        """Typing goes to the prompt from the trace too. Digits are the keys of the pages."""
        typed = event.character if event.is_printable else None
        if typed and self.trace.has_focus and (typed.isalpha() or typed in "/@"):
            self.take_focus()
            self.prompt.insert(typed)

    def on_suggestion_chosen(self, event: Suggestion.Chosen) -> None:
        self.frame.attempt(self.draft(event.words))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.prompt.accept(event.option_index)

    def on_prompt_sent(self, event: Prompt.Sent) -> None:
        self.frame.attempt(self._take(event.words))

    async def _take(self, words: str) -> None:
        try:
            if len(words) > _LONGEST_REQUEST:
                advice = "Save it in a folder that you have added, and mention it with @."
                raise EquerryError(
                    "too_large", f"That is over {_LONGEST_REQUEST:,} characters. {advice}"
                )
            if not await self.slashes.run(words):
                await self._say(words)
        except EquerryError:
            self.prompt.put("\n".join(filter(None, (words, self.prompt.text))))
            raise

    async def _say(self, words: str) -> None:
        state = self.frame.state
        if asker := state.waiting_for("question", "review"):
            await self.link.post("jobs", asker, "reply", text=words)
            return
        if state.at_work:
            try:
                await self.link.post("jobs", state.at_work, "steer", text=words)
                return
            except EquerryError as error:
                # It has just ended, or is not one to steer.
                if error.code not in ("already_done", "invalid_state"):
                    raise
        await self.queue(words)

    async def queue(self, goal: str) -> None:
        state = self.frame.state
        async with self._changing:
            job = await self.link.post(
                "jobs", goal=goal, follows=state.conversation, **state.choices
            )
            state.conversation = job["conversation"]
        self.reload()

    async def detach(self, goal: str) -> None:
        job = await self.link.post("jobs", goal=goal, background=True, **self.frame.state.choices)
        await self.conversation.say(Line(f"{job['job']} runs in the background.", "quiet"))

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
        async with self._changing:
            await self._fill(None)

    def action_trace(self) -> None:
        self.trace.display = not self.trace.display
        self.take_focus()

    def action_page(self, direction: int) -> None:
        self.conversation.turn_page(direction)
