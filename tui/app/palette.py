"""What can be done just now, for the palette; and every key, for the help."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.dom import DOMNode
from textual.screen import ModalScreen
from textual.widgets import Static

from tui.app.lines import cell
from tui.app.pages import PAGES, Command

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

Section = tuple[str, Iterable[tuple[str, str]]]

# The palette lists the pages themselves.
_MOVING = ("go(", "turn(", "palette", "history")


def commands(app: "EquerryApp") -> list[Command]:
    """A key that would do nothing now is left out."""
    pages = (
        Command(f"Go to {page.title}", page.about, partial(app.go, page.name), page.key)
        for page in PAGES
        if app.page.id != f"page-{page.name}"
    )
    urgent = [each for each in _usable(app, app) if each.key == "ctrl+o"]
    found = [*urgent, *_usable(app, app.page), *app.page.commands(), *pages, *_usable(app, app)]
    other = "Light theme" if app.current_theme.dark else "Dark theme"
    found.append(Command(other, "It is remembered", app.action_other_theme, "/theme"))
    if app.page is not app.chat:
        found += (each for each in app.chat.commands() if each.key == "/resume")
    first: dict[str, Command] = {}
    for each in found:
        first.setdefault(each.title, each)
    return list(first.values())


def _usable(app: "EquerryApp", node: DOMNode) -> Iterator[Command]:
    for binding in _described(node):
        # Also the page's keys that work only while the focus is on it.
        active = (each for each in app.screen.active_bindings.values() if each.node is node)
        on = any(each.enabled and each.binding.action == binding.action for each in active)
        if on and not (node is app and binding.action.startswith(_MOVING)):
            run = partial(app.run_action, binding.action, node)
            yield Command(binding.description, binding.tooltip, run, _key(binding))


def _described(node: DOMNode) -> Iterator[Binding]:
    """Its own keys, without those that Textual gives to every widget of its kind."""
    ours = (kind for kind in type(node).__mro__ if kind.__module__.startswith("tui."))
    for kind in ours:
        for binding in vars(kind).get("BINDINGS", ()):
            binding = binding if isinstance(binding, Binding) else Binding(*binding)
            if binding.description:
                yield binding


def _key(binding: Binding) -> str:
    names = {"escape": "esc", "question_mark": "?", "slash": "/"}
    return names.get(key := binding.key.partition(",")[0], key)


def help_for(app: "EquerryApp") -> "Help":
    page = next(each for each in PAGES if app.page.id == f"page-{each.name}")
    inner = (key for each in app.page.query("*") for key in _keys_of(each))
    own = dict.fromkeys([*app.page.KEYS, *_keys_of(app.page), *inner])
    everywhere = [("1 to 9, 0", "A page, while you are not typing"), *_keys_of(app)]
    slashes = [(f"/{each.name} {each.needs}", each.about) for each in app.chat.slashes.all]
    return Help([(page.title, own), ("Everywhere", everywhere), ("In the prompt", slashes)])


def _keys_of(node: DOMNode) -> list[tuple[str, str]]:
    return [
        (_key(each), each.tooltip or each.description)
        for each in _described(node)
        if not _key(each).isdigit()
    ]


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,f1,question_mark", "dismiss")]
    AUTO_FOCUS = "VerticalScroll"
    DEFAULT_CSS = """
    Help .dialog { height: 100%; }
    Help .heading { margin-top: 1; }
    Help .heading:first-child { margin-top: 0; }
    Help Horizontal { height: auto; }
    Help .key { width: 18; color: $text-accent; }
    Help .does { width: 1fr; }
    """

    def __init__(self, sections: Iterable[Section]) -> None:
        super().__init__()
        self._sections = [(title, list(rows)) for title, rows in sections]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Help"
            with VerticalScroll():
                for title, rows in (each for each in self._sections if each[1]):
                    yield Static(cell(title), classes="heading")
                    for key, does in rows:
                        yield Horizontal(
                            Static(cell(key), classes="key"), Static(cell(does), classes="does")
                        )
            yield Static("↑↓ scroll   esc close", classes="keys")
