"""What every page has: a line to the daemon, and a way to stay current."""

import asyncio
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

from textual.containers import Vertical

from tui.app.link import Link

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

# A burst of events costs one more `load`, and not one each.
_CALM_SECONDS = 0.25


class Command(NamedTuple):
    """An entry of the palette. `run` may be a coroutine function, and may raise EquerryError."""

    title: str
    about: str
    run: Callable[[], object]
    key: str = ""


class Page(Vertical):
    # The types of event after which `load` runs again. A hidden page waits until it is shown.
    FOLLOWS: ClassVar[tuple[str, ...]] = ()
    # For the help: keys that are no bindings, each with what it does.
    KEYS: ClassVar[tuple[tuple[str, str], ...]] = ()

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._stale, self._loading_now = True, False

    @property
    def frame(self) -> "EquerryApp":
        return cast("EquerryApp", self.app)

    @property
    def link(self) -> Link:
        return self.frame.link

    async def load(self) -> None:
        """Fetch and draw. Runs when the page is opened, after a reconnect, and after an event in
        `FOLLOWS`; never twice at once. An EquerryError is shown to the owner."""

    async def heard(self, event: dict[str, Any]) -> None:
        """Every event, once and in order, shown or hidden. It holds up the next, so be quick."""

    def commands(self) -> Iterable[Command]:
        """What the palette offers while this page is shown, besides its key bindings."""
        return ()

    def take_focus(self) -> None:
        first = next((each for each in self.screen.focus_chain if self in each.ancestors), None)
        self.screen.set_focus(first)

    def reload(self) -> None:
        self._stale = True
        if self.display and not self._loading_now:
            self._loading_now = True
            self.frame.attempt(self._load_while_stale())

    async def _load_while_stale(self) -> None:
        try:
            while self._stale and self.display:
                self._stale = False
                await self.load()
                if self.display and self.screen.focused is None:
                    self.take_focus()
                if self._stale:
                    await asyncio.sleep(_CALM_SECONDS)
        finally:
            self._loading_now = False
