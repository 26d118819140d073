"""The screens on which the owner edits a change, or picks some of its items."""

import json
from contextlib import suppress
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from capabilities.errors import EquerryError
from capabilities.text import inert_name
from tui.app.form import Field, Form, Values
from tui.app.keys import Keys
from tui.app.link import Link
from tui.app.previews import items
from tui.app.review import Change
from tui.app.sheet import Checklist

_LABELS = {
    "old": "Replace",
    "new": "With",
    "cwd": "In",
    "attendees": "Guests",
    "all": "Reply to all",
}
_PROSE = ("body", "text", "description", "old", "new", "command", "code", "patch", "comment")
# These name what the change is about, and mean nothing to a person.
_HANDLES = ("id", "ids", "reply_to")


async def editing(change: Change, link: Link) -> Form:
    """The arguments that were given, and then the others that the tool takes."""
    given = {name: value for name, value in change["arguments"].items() if value is not None}
    tool = next((each for each in await link.get("tools") if each["name"] == change["tool"]), None)
    specs = tool["parameters"]["properties"] if tool else {}
    names = [name for name in specs if name in given]
    names = list(dict.fromkeys([*names, *given, *specs]))
    names = [name for name in names if name not in _HANDLES] or names
    blanks = {name: given.get(name, _blank(specs.get(name, {}))) for name in names}

    async def submit(_: Values) -> object:
        edits = {name: _read(typed, blanks[name]) for name, typed in form.touched.items()}
        edits = {name: value for name, value in edits.items() if name in given or value != ""}
        if not edits:
            return None
        return await link.post("changes", change["change"], "edit", arguments=edits)

    fields = [_field(name, value, specs.get(name, {})) for name, value in blanks.items()]
    form = Form(f"Edit: {change['summary']}", fields, submit, "preview")
    return form


def _blank(spec: dict[str, Any]) -> Any:
    """A value of the right type for an argument that was left out."""
    if isinstance(spec.get("default"), bool):
        return spec["default"]
    kinds = [each.get("type") for each in (spec, *spec.get("anyOf", ()))]
    return [] if "array" in kinds else "" if "string" in kinds else None


def _field(name: str, value: Any, spec: dict[str, Any]) -> Field:
    label = _LABELS.get(name, name.replace("_", " ").capitalize())
    hint = str(spec.get("description", ""))
    if _is_strings(value):
        return Field(name, label, "\n".join(map(inert_name, value)), "One to a line", lines=True)
    if isinstance(value, str | bool):
        return Field(name, label, value, hint, lines=name in _PROSE)
    shown = "" if value is None else json.dumps(value, indent=2, ensure_ascii=False)
    return Field(name, label, shown, hint)


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _read(typed: str | bool, before: Any) -> Any:
    if isinstance(typed, bool) or isinstance(before, str):
        return typed
    if _is_strings(before):
        return [line.strip() for line in typed.split("\n") if line.strip()]
    with suppress(ValueError, RecursionError):
        return json.loads(typed)
    if isinstance(before, list | dict) and typed.strip():
        raise EquerryError("invalid_argument", "That is no longer JSON. Correct it, or go back.")
    # The tool reads "yes" or "5" as what it needs.
    return typed.strip() or None


class Pick(ModalScreen[list[int] | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "done", "Preview"),
        Binding("a", "all", "All or none"),
        Binding("escape", "dismiss", "Back"),
    ]
    DEFAULT_CSS = """
    Pick .dialog { height: 100%; border-subtitle-color: $text-muted; }
    Pick Checklist { background: $surface; }
    """

    def __init__(self, change: Change) -> None:
        super().__init__()
        self._list = Checklist(items.boxes(change))

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Which of these?"
            yield self._list
            yield Keys(
                {"space": "on or off", "a": "all or none", "enter": "preview", "esc": "back"}
            )

    def on_mount(self) -> None:
        self.on_checklist_ticked()

    def on_checklist_ticked(self) -> None:
        chosen = f"{len(self._list.ticked):,} of {len(self._list.boxes):,} chosen"
        self.query_one(".dialog").border_subtitle = chosen

    def action_all(self) -> None:
        self._list.action_tick_all()

    def action_done(self) -> None:
        if self._list.ticked:
            self.dismiss(list(map(int, self._list.ticked)))
