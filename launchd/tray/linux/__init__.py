"""A Linux desktop, spoken to over the session bus. No toolkit is loaded."""

from launchd.tray.desk import Listener, Note, View
from launchd.tray.linux import notifier
from launchd.tray.linux.bus import Bus
from launchd.tray.linux.item import StatusItem


class Freedesktop:
    def __init__(self, *, icon: bool) -> None:
        self._bus, self._icon = Bus(), icon
        self._item: StatusItem | None = None

    def attach(self, listener: Listener) -> None:
        self._listener = listener
        self._notifier = notifier.Notifier(self._bus, listener.choose)
        self._bus.on_arrival(notifier.SERVICE, listener.refresh)

    def run(self) -> None:
        self._bus.run()

    def draw(self, view: View) -> None:
        if self._item:
            self._item.show(view)
        elif self._icon:
            self._item = StatusItem(self._bus, self._listener, view)

    def notify(self, note: Note) -> bool:
        return self._notifier.notify(note)

    def withdraw(self, key: str) -> None:
        self._notifier.withdraw(key)

    def quit(self) -> None:
        self._bus.close()
