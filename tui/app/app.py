"""The main screen. It shows what the event stream says, and holds no truth of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.suggester import SuggestFromList
from textual.widgets import Footer, Input, Static

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.text import inert
from tui.app import asking
from tui.app.conversation import Conversation, Trace
from tui.app.history import History
from tui.app.lines import content
from tui.app.link import Link
from tui.app.passphrase import Passphrase
from tui.app.review import Review
from tui.app.state import State
from tui.trace import Line

_RETRY_SECONDS = 2
_RESUMED_JOBS = 20
_ABOUT_CLIENTS = ("client_seen", "client_set", "grant_given")


class EquerryApp(App[None]):
    TITLE = "Equerry"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", "Stop", id="stop", tooltip="Cancel the running job"),
        Binding("ctrl+o", "review", "Review", id="review", tooltip="Open a waiting change"),
        Binding("ctrl+g", "go_on", "Go on", id="go_on", tooltip="Help a stuck job along"),
        Binding("ctrl+z", "undo", "Undo", id="undo", tooltip="Take back the latest change"),
        Binding("ctrl+r", "history", "History", id="history", tooltip="All answered changes"),
        Binding("ctrl+n", "new", "New", id="new", tooltip="Start a new conversation"),
        Binding("ctrl+p", "pause", "Pause", id="pause", tooltip="Stop it all", priority=True),
        Binding("ctrl+q", "quit", "Quit", id="quit", tooltip="Jobs go on", priority=True),
        Binding("ctrl+y", "rate('good')", "Good", id="good", tooltip="Mark the latest answer good"),
        Binding("ctrl+t", "rate('bad')", "Bad", id="bad", tooltip="Mark the latest answer bad"),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
    ]

    def __init__(
        self, connect: Callable[[], Client], welcome: str = "", suggestions: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._link = Link(connect, lambda again: self.push_screen_wait(Passphrase(again=again)))
        self._state = State(welcome, suggestions)
        self._conversation, self._trace = Conversation(), Trace()
        self._status = Static(id="status")
        self._prompt = Input(
            placeholder="Ask for something",
            suggester=SuggestFromList(suggestions, case_sensitive=False),
            select_on_focus=False,
        )
        self._submitting = asyncio.Lock()
        self._asking = False

    def compose(self) -> ComposeResult:
        yield Horizontal(self._conversation, self._trace, id="panes")
        yield self._prompt
        yield self._status
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self._state
        shown = {"stop": bool(state.open_jobs), "review": bool(state.waiting or state.offers)}
        shown["go_on"] = bool(state.stuck or state.waiting_for("model"))
        shown["rate"] = bool(state.jobs) and not state.open_jobs
        return shown.get(action, True)

    async def _follow(self) -> None:
        """Show events for as long as the app is open, across restarts of the daemon."""
        state = self._state
        while True:
            try:
                state.daemon, state.trouble = await self._link.get("status"), None
                if state.seen is None:
                    await self._resume()
                state.note_clients(await self._link.get("clients"))
                await self._refresh_waiting()
                async with aclosing(self._link.events(state.seen or 0)) as events:
                    async for event in events:
                        await self._show(event)
                state.trouble = "Reconnecting to the daemon…"
            except EquerryError as error:
                state.trouble = error.message
            self._redraw()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _resume(self) -> None:
        """Pick up the latest conversation, as it was when the status was taken."""
        await self._conversation.welcome(self._state.greeting())
        until = self._state.daemon["seq"]
        for latest in await self._link.get("jobs", limit=1):
            self._state.conversation = latest["conversation"]
            jobs = await self._link.get("jobs", latest["job"], "conversation", limit=_RESUMED_JOBS)
            for event in (e for job in jobs for e in job["events"] if e["seq"] <= until):
                await self._draw(event)
        self._state.seen = until

    async def _show(self, event: dict[str, Any]) -> None:
        # A new job's first event can come before the reply that names its conversation.
        async with self._submitting:
            await self._draw(event)
        self._state.seen = event.get("seq", self._state.seen)
        if event["type"] in _ABOUT_CLIENTS:
            self._state.note_clients(await self._link.get("clients"))
            self._offer()
        elif event["type"] in ("change_proposed", "change_status") or (
            event["type"] == "job_status" and self._state.waiting
        ):
            await self._refresh_waiting()
        elif event["type"] != "text":
            self._redraw()

    async def _draw(self, event: dict[str, Any]) -> None:
        if self._state.absorb(event):
            if any("name" not in each for each in event.get("citations", ())):
                # The event only points to what an earlier job read.
                job = await self._link.get("jobs", event["job"])
                event = event | {"citations": job["citations"]}
            await self._conversation.show(event)
        await self._trace.show(event)

    def _redraw(self) -> None:
        self._status.update(content([self._state.status_line()]))
        self.refresh_bindings()

    async def _refresh_waiting(self) -> None:
        self._state.waiting = {c["change"]: c for c in await self._link.get("approvals")}
        shown = self.screen
        asked = shown.change.get("change") if isinstance(shown, Review) else None
        if asked and asked not in self._state.waiting:
            # It was answered somewhere else.
            await shown.dismiss(None)
        self._offer()

    def _offer(self) -> None:
        self._redraw()
        state = self._state
        if self._asking or len(self.screen_stack) > 1:
            return
        if change := next(iter(state.queue), None):
            self._asking = True
            self._attempt(self._review(change))
        elif asker := next((each for each in state.offers if each not in state.offered), None):
            self._asking = True
            self._attempt(self._offer_grant(asker))

    async def _offer_grant(self, asker: tuple[str, str]) -> None:
        self._state.offered.add(asker)
        try:
            await asking.offer_grant(self, self._link, *asker, self._state.offers.get(asker, []))
        finally:
            self._asking = False
        self._offer()

    async def _review(self, change: dict[str, Any]) -> None:
        state = self._state
        try:
            answer = await asking.decide(self, self._link, change, state.queue)
            state.put_aside.update(answer.changes)
            if answer.kind == "yes":
                # Or the next change would come up over the question for the passphrase.
                await self._link.unlock()
            route = "changes", change["change"]
            if answer.kind == "no":
                self._attempt(self._link.post(*route, "reject", reason=answer.reason))
            elif answer.changes[1:]:
                self._attempt(self._link.post("approvals", changes=answer.changes))
            elif answer.kind == "yes":
                self._attempt(self._link.post(*route, "approve"))
        except EquerryError:
            state.put_aside.add(change["change"])
            raise
        finally:
            self._asking = False
        await self._refresh_waiting()

    def _attempt(self, work: Awaitable[object]) -> None:
        async def reporting() -> None:
            try:
                await work
            except EquerryError as error:
                await self._conversation.note(Line(inert(error.message), "bad"))
                self._conversation.scroll_end(animate=False)

        self.run_worker(reporting())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value.strip():
            self._prompt.clear()
            self._attempt(self._ask(event.value))

    async def _ask(self, goal: str) -> None:
        async with self._submitting:
            try:
                if asker := self._state.waiting_for("question", "review"):
                    job = await self._link.post("jobs", asker, "reply", text=goal)
                else:
                    job = await self._link.post("jobs", goal=goal, follows=self._state.conversation)
            except EquerryError:
                self._prompt.value = self._prompt.value or goal
                raise
            self._state.conversation = job["conversation"]
        self._state.daemon = await self._link.get("status")

    def action_stop(self) -> None:
        for job in self._state.open_jobs:
            self._attempt(self._link.post("jobs", job, "cancel"))

    def action_go_on(self) -> None:
        if job := self._state.waiting_for("model"):
            self._attempt(self._link.post("jobs", job, "retry"))
        elif job := self._state.stuck:
            self._state.stuck = None
            self._attempt(self._link.post("jobs", job, "escalate"))

    def action_review(self) -> None:
        self._state.put_aside.clear()
        self._state.offered.clear()
        self._offer()

    def action_pause(self) -> None:
        self._attempt(self._link.post("resume" if self._state.daemon.get("paused") else "pause"))

    def action_rate(self, rating: str) -> None:
        self._attempt(self._link.post("jobs", list(self._state.jobs)[-1], "rate", rating=rating))

    def action_undo(self) -> None:
        self._attempt(self._undo_latest())

    def action_history(self) -> None:
        self._attempt(self._browse_history())

    async def action_new(self) -> None:
        self._state.forget_conversation()
        await self._conversation.welcome(self._state.greeting())
        self._redraw()

    def action_page(self, direction: int) -> None:
        self._conversation.scroll_relative(y=direction * (self._conversation.size.height - 2))

    async def _undo_latest(self) -> None:
        for change in await self._link.get("history"):
            if change["can_undo"] and not change["undoes"]:
                await self._undo(change["change"])
                return
        await self._conversation.note(Line("There is nothing to undo.", "quiet"))

    async def _browse_history(self) -> None:
        if chosen := await self.push_screen_wait(History(await self._link.get("history"))):
            await self._undo(chosen)
        self._offer()

    async def _undo(self, id: str) -> None:
        # Stopping a held mail is urgent and changes nothing, so it does not ask.
        if (await self._link.get("changes", id))["status"] == "approved":
            await self._link.post("changes", id, "cancel")
            return
        inverse = await self._link.get("changes", id, "undo")
        agreed = await asking.agreed(self, Review.of_undo(inverse))
        self._offer()
        if agreed:
            await self._link.post("changes", id, "undo")
