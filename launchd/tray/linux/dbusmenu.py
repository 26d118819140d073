"""The menu, as com.canonical.dbusmenu: the tray's host draws it from this description."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from launchd.tray.desk import Item, Listener
from launchd.tray.linux.bus import Bus, Method, Served, Variant

PATH = "/MenuBar"

_ROOT = 0
_REMEMBERED = 200
_PROPERTIES: dict[str, Variant] = {
    "Version": ("u", 3),
    "TextDirection": ("s", "ltr"),
    "Status": ("s", "normal"),
    "IconThemePath": ("as", []),
}


class Menu:
    """An id never comes to mean another line, so a click on a stale menu does what it showed."""

    def __init__(self, bus: Bus, listener: Listener) -> None:
        self._bus, self._listener = bus, listener
        self._ids = count(1)
        # Replaced whole and never edited, as the bus's thread reads them.
        self._layout: tuple[int, dict[int, Item]] = 1, {}
        self._known: dict[int, Item] = {}
        self._served = Served(
            PATH,
            "com.canonical.dbusmenu",
            lambda: _PROPERTIES,
            {
                "GetLayout": Method(("i", "i", "as"), ("u", "(ia{sv}av)"), self._get_layout),
                "GetGroupProperties": Method(("ai", "as"), ("a(ia{sv})",), self._get_group),
                "GetProperty": Method(("i", "s"), ("v",), lambda id, n: (self._of(id, [])[n],)),
                "Event": Method(("i", "s", "v", "u"), (), self._event),
                "EventGroup": Method(("a(isvu)",), ("ai",), self._events),
                "AboutToShow": Method(("i",), ("b",), lambda _: (False,)),
                "AboutToShowGroup": Method(("ai",), ("ai", "ai"), lambda _: ([], [])),
            },
            {"LayoutUpdated": ("u", "i"), "ItemsPropertiesUpdated": ("a(ia{sv})", "a(ias)")},
        )
        bus.serve(self._served)

    def show(self, items: Sequence[Item]) -> None:
        revision, before = self._layout
        if list(before.values()) == list(items):
            return
        unused, shown = dict(before), {}
        for item in items:
            same = next((id for id, old in unused.items() if old == item), None)
            shown[same or next(self._ids)] = unused.pop(same) if same else item
        gone = [(id, item) for id, item in self._known.items() if id not in shown]
        self._known = {**dict(gone[-_REMEMBERED:]), **shown}
        self._layout = revision + 1, shown
        self._bus.emit(self._served, "LayoutUpdated", revision + 1, _ROOT)

    def _get_layout(self, parent: int, depth: int, names: list[str]) -> tuple[Any, ...]:
        revision, shown = self._layout
        below = shown if parent == _ROOT and depth else {}
        children: list[Variant] = [("(ia{sv}av)", (id, self._of(id, names), [])) for id in below]
        return revision, (parent, self._of(parent, names), children)

    def _get_group(self, ids: list[int], names: list[str]) -> tuple[Any, ...]:
        wanted = (id for id in ids or self._layout[1] if id == _ROOT or id in self._known)
        return ([(id, self._of(id, names)) for id in wanted],)

    def _of(self, id: int, names: list[str]) -> dict[str, Variant]:
        found: dict[str, Variant] = {"children-display": ("s", "submenu")}
        if id != _ROOT:
            label, action = self._known[id]
            # An underscore alone would vanish, and make the next letter a shortcut for the line.
            found = {"label": ("s", label.replace("_", "__")), "enabled": ("b", bool(action))}
            found = found if label else {"type": ("s", "separator")}
        return {name: value for name, value in found.items() if not names or name in names}

    def _event(self, id: int, kind: str, *_: Any) -> None:
        if kind == "clicked" and (action := self._known.get(id, Item()).action):
            self._listener.choose(action)
        elif kind == "opened":
            # No event tells that quiet hours have begun, or that the daemon hangs.
            self._listener.refresh()

    def _events(self, events: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        for event in events:
            self._event(*event)
        return ([id for id, *_ in events if id != _ROOT and id not in self._known],)
