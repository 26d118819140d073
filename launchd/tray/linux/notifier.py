"""Notifications, through org.freedesktop.Notifications."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from launchd.tray.desk import Action, Note
from launchd.tray.linux.bus import Bus, Service, Unanswered

SERVICE = Service("org.freedesktop.Notifications", "/org/freedesktop/Notifications")

# From the icon naming specification.
_ICONS = {
    "approval": "dialog-question",
    "question": "dialog-question",
    "reminder": "appointment-soon",
    "failed": "dialog-error",
    "stalled": "dialog-warning",
    "alert": "dialog-warning",
}
_NEVER, _AS_USUAL = 0, -1
# A service that keeps a history never says that those in it have closed.
_REMEMBERED = 200


class _Shown(NamedTuple):
    # A service that has restarted counts from 1 again, so an id needs the unique name beside it.
    service: str
    id: int
    action: Action | None


class Notifier:
    def __init__(self, bus: Bus, choose: Callable[[Action], None]) -> None:
        self._bus, self._choose = bus, choose
        self._shown: dict[str, _Shown] = {}
        self._guard = threading.Lock()
        bus.listen(SERVICE, "ActionInvoked", self._invoked)
        bus.listen(SERVICE, "NotificationClosed", self._take)

    def notify(self, note: Note) -> bool:
        try:
            service, able = self._bus.call(SERVICE, "GetCapabilities")
            earlier = self._shown.get(note.key)
            # GNOME and others draw no button for the default action, and some have only buttons.
            buttons = ["default", note.button, "open", note.button]
            service, id = self._bus.call(
                SERVICE,
                "Notify",
                "susssasa{sv}i",
                "Equerry",
                earlier.id if earlier and earlier.service == service else 0,
                _ICONS.get(note.kind, "dialog-information"),
                note.title,
                _escaped(note.text) if "body-markup" in able else note.text,
                buttons if note.action and "actions" in able else [],
                {"urgency": ("y", 1)},
                _NEVER if note.stays else _AS_USUAL,
            )
        except Unanswered:
            return False
        with self._guard:
            self._shown.pop(note.key, None)
            self._shown[note.key] = _Shown(service, id, note.action)
            if len(self._shown) > _REMEMBERED:
                del self._shown[next(iter(self._shown))]
        return True

    def withdraw(self, key: str) -> None:
        with self._guard:
            shown = self._shown.pop(key, None)
        if shown:
            self._bus.ask(SERVICE, "CloseNotification", "u", shown.id, owner=shown.service)

    def _invoked(self, service: str, id: int, _: str) -> None:
        if action := self._take(service, id):
            self._bus.ask(SERVICE, "CloseNotification", "u", id, owner=service)
            self._choose(action)

    def _take(self, service: str, id: int, *_: int) -> Action | None:
        with self._guard:
            for key, shown in self._shown.items():
                if shown[:2] == (service, id):
                    return self._shown.pop(key).action
        return None


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
