"""Brings up whatever waits for the owner, one thing at a time, and takes changes back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from capabilities.errors import EquerryError
from tui.app import asking
from tui.app.review import Answer, Change

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

_ABOUT_CLIENTS = ("client_seen", "client_set", "grant_given")


class Approvals:
    def __init__(self, app: "EquerryApp") -> None:
        self._app, self._link, self._state = app, app.link, app.state
        self._asking = False
        # What to ask about first, and the change that the owner has just edited or picked.
        self._first: str | None = None
        self._revised: str | None = None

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
        """Bring up again all that was put off; first this change, or those of this job."""
        self._state.put_aside.clear()
        self._state.offered.clear()
        self._first = change
        self.offer()

    async def refresh(self) -> None:
        await self._fetch()
        await asking.withdraw(self._app, self._state.waiting)
        self.offer()

    async def _fetch(self) -> None:
        self._state.waiting = {c["change"]: c for c in await self._link.get("approvals")}

    def offer(self) -> None:
        self._app.redraw()
        state = self._state
        if self._asking or len(self._app.screen_stack) > 1:
            return
        if queue := asking.ordered(state.queue, self._first):
            self._asking = True
            self._app.attempt(self._review(queue))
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

    async def _review(self, queue: list[Change]) -> None:
        state = self._state
        together = asking.is_a_run(queue[0]) and queue[0]["change"] != self._revised
        try:
            answer = await asking.decide(self._app, self._link, queue, together=together)
            if answer.kind in ("again", "revised"):
                self._first = next(iter(answer.changes), None)
                self._revised = self._first if answer.kind == "revised" else None
            else:
                state.put_aside.update(answer.changes)
            if answer.kind == "yes":
                # Or the next change would come up over the question for the passphrase.
                await self._link.unlock()
            if answer.kind in ("yes", "no"):
                self._app.attempt(self._send(answer))
            await self._fetch()
        except EquerryError:
            state.put_aside.update(each["change"] for each in queue)
            raise
        finally:
            self._asking = False
            self._app.redraw()
        self.offer()

    async def _send(self, answer: Answer) -> None:
        self._tell(await asking.send(self._link, answer))

    def _tell(self, outcomes: Sequence[Change]) -> None:
        """The conversation shows outcomes itself."""
        if outcomes and self._app.page is not self._app.chat:
            self._app.tell(*asking.summed_up(outcomes))

    async def undo_latest(self) -> None:
        for change in await self._link.get("history"):
            if change["can_undo"] and not change["undoes"]:
                await self.undo(change["change"])
                return
        self._app.tell("There is nothing to undo.")

    async def undo(self, id: str) -> None:
        """A change, or all that a job changed."""
        try:
            self._tell(await asking.undo(self._app, self._link, id))
        finally:
            self.offer()
