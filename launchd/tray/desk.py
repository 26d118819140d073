"""What the tray needs of a desktop, and the words that they share."""

from typing import Literal, NamedTuple, Protocol

State = Literal["idle", "working", "waiting", "paused", "stopped", "trouble"]


class Action(NamedTuple):
    verb: Literal["open", "pause", "resume", "start", "quit"]
    # For `open`, the arguments of the command to run in a terminal. None at all opens the app.
    arguments: tuple[str, ...] = ()


class Item(NamedTuple):
    """A line of the menu. With no action it is only read, and with no label it is a rule."""

    label: str = ""
    action: Action | None = None


class View(NamedTuple):
    state: State
    # It holds no outside text, as some hosts take a tooltip for markup.
    headline: str
    items: tuple[Item, ...]
    waiting: int = 0


class Note(NamedTuple):
    """A notification. Its title and text are plain, and the desktop must keep them so."""

    # It takes the place of an earlier one with the same key.
    key: str
    kind: str
    title: str
    text: str
    action: Action | None = None
    button: str = "Open"
    # It should not go away by itself.
    stays: bool = False


class Listener(Protocol):
    """Both return at once."""

    def choose(self, action: Action) -> None: ...

    def refresh(self) -> None:
        """Something has come that may show what could not be shown before."""


class Desk(Protocol):
    """`run` has the main thread, and the rest is called from others."""

    def attach(self, listener: Listener) -> None:
        """Comes before all the rest."""

    def run(self) -> None:
        """Returns after `quit`, or when the desktop's session ends."""

    def draw(self, view: View) -> None: ...

    def notify(self, note: Note) -> bool:
        """True only if the desktop has taken it."""

    def withdraw(self, key: str) -> None: ...

    def quit(self) -> None: ...
