"""Brings up whatever waits for the owner, one thing at a time, and takes changes back."""

from typing import TYPE_CHECKING, Any

from capabilities.errors import EquerryError
from tui.app import asking
from tui.app.history import History
from tui.app.review import Review

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

_ABOUT_CLIENTS = ("client_seen", "client_set", "grant_given")


class Approvals:
    def __init__(self, app: "EquerryApp") -> None:
        self._app, self._link, self._state = app, app.link, app.state
        self._asking = False

    async def connected(self) -> None:
        self._state.note_clients(await self._link.get("clients"))
        await self.refresh()

    async def heard(self, event: dict[str, Any]) -> None:
        if event["type"] in _ABOUT_CLIENTS:
            self._state.note_clients(await self._link.get("clients"))
            self.offer()
        elif event["type"] in ("change_proposed", "change_status") or (
            event["type"] == "job_status" and self._state.waiting
        ):
            await self.refresh()

    def review(self, change: str | None = None) -> None:
        """Bring up again all that was put off; `change` first, if one is named."""
        state = self._state
        state.put_aside.clear()
        state.offered.clear()
        if change in state.waiting:
            state.waiting = {change: state.waiting[change]} | state.waiting
        self.offer()

    async def refresh(self) -> None:
        self._state.waiting = {c["change"]: c for c in await self._link.get("approvals")}
        shown = self._app.screen
        asked = shown.change.get("change") if isinstance(shown, Review) else None
        if asked and asked not in self._state.waiting:
            # It was answered somewhere else.
            await shown.dismiss(None)
        self.offer()

    def offer(self) -> None:
        self._app.redraw()
        state = self._state
        if self._asking or len(self._app.screen_stack) > 1:
            return
        if change := next(iter(state.queue), None):
            self._asking = True
            self._app.attempt(self._review(change))
        elif asker := next((each for each in state.offers if each not in state.offered), None):
            self._asking = True
            self._app.attempt(self._offer_grant(asker))

    async def _offer_grant(self, asker: tuple[str, str]) -> None:
        self._state.offered.add(asker)
        try:
            await asking.offer_grant(
                self._app, self._link, *asker, self._state.offers.get(asker, [])
            )
        finally:
            self._asking = False
        self.offer()

    async def _review(self, change: dict[str, Any]) -> None:
        state = self._state
        try:
            answer = await asking.decide(self._app, self._link, change, state.queue)
            state.put_aside.update(answer.changes)
            if answer.kind == "yes":
                # Or the next change would come up over the question for the passphrase.
                await self._link.unlock()
            route = "changes", change["change"]
            if answer.kind == "no":
                self._app.attempt(self._link.post(*route, "reject", reason=answer.reason))
            elif answer.changes[1:]:
                self._app.attempt(self._link.post("approvals", changes=answer.changes))
            elif answer.kind == "yes":
                self._app.attempt(self._link.post(*route, "approve"))
        except EquerryError:
            state.put_aside.add(change["change"])
            raise
        finally:
            self._asking = False
        await self.refresh()

    async def undo_latest(self) -> None:
        for change in await self._link.get("history"):
            if change["can_undo"] and not change["undoes"]:
                await self.undo(change["change"])
                return
        self._app.tell("There is nothing to undo.")

    async def browse_history(self) -> None:
        if chosen := await self._app.push_screen_wait(History(await self._link.get("history"))):
            await self.undo(chosen)
        self.offer()

    async def undo(self, id: str) -> None:
        # Stopping a held mail is urgent and changes nothing, so it does not ask.
        if (await self._link.get("changes", id))["status"] == "approved":
            await self._link.post("changes", id, "cancel")
            return
        inverse = await self._link.get("changes", id, "undo")
        agreed = await asking.agreed(self._app, Review.of_undo(inverse))
        self.offer()
        if agreed:
            await self._link.post("changes", id, "undo")
