"""The icon, as a StatusNotifierItem."""

from launchd.tray.desk import Action, Listener, View
from launchd.tray.linux import dbusmenu, icons
from launchd.tray.linux.bus import Bus, Method, Served, Service, Variant

WATCHER = Service("org.kde.StatusNotifierWatcher", "/StatusNotifierWatcher")
PATH = "/StatusNotifierItem"


class StatusItem:
    def __init__(self, bus: Bus, listener: Listener, view: View) -> None:
        self._bus, self._view = bus, view
        self._menu = dbusmenu.Menu(bus, listener)
        self._menu.show(view.items)
        ignored = Method(("i", "i"), (), lambda *_: None)
        self._served = Served(
            PATH,
            "org.kde.StatusNotifierItem",
            self._properties,
            {
                "Activate": Method(("i", "i"), (), lambda *_: listener.choose(Action("open"))),
                "SecondaryActivate": ignored,
                "ContextMenu": ignored,
                "Scroll": ignored._replace(takes=("i", "s")),
            },
            {"NewIcon": (), "NewAttentionIcon": (), "NewToolTip": (), "NewStatus": ("s",)},
        )
        bus.serve(self._served)
        # At login the panel may come after us, and one that restarts has forgotten us.
        bus.on_arrival(WATCHER, self._register)
        self._register()

    def show(self, view: View) -> None:
        before, self._view = self._view, view
        self._menu.show(view.items)
        if view.headline != before.headline:
            self._bus.emit(self._served, "NewToolTip")
        if view.state != before.state:
            self._bus.emit(self._served, "NewIcon")
            self._bus.emit(self._served, "NewAttentionIcon")
            self._bus.emit(self._served, "NewStatus", _status(view))

    def _register(self) -> None:
        self._bus.ask(WATCHER, "RegisterStatusNotifierItem", "s", self._bus.name)

    def _properties(self) -> dict[str, Variant]:
        view = self._view
        icon = "a(iiay)", [(size, size, icons.pixels(view.state, size)) for size in icons.SIZES]
        unnamed = ("IconName", "AttentionIconName", "OverlayIconName", "IconThemePath")
        return {
            "Id": ("s", "equerry"),
            "Title": ("s", "Equerry"),
            "Category": ("s", "ApplicationStatus"),
            "Status": ("s", _status(view)),
            "WindowId": ("i", 0),
            **dict.fromkeys((*unnamed, "AttentionMovieName"), ("s", "")),
            "IconPixmap": icon,
            "AttentionIconPixmap": icon,
            "OverlayIconPixmap": ("a(iiay)", []),
            "ToolTip": ("(sa(iiay)ss)", ("", [], "Equerry", view.headline)),
            "ItemIsMenu": ("b", True),
            "Menu": ("o", dbusmenu.PATH),
        }


def _status(view: View) -> str:
    """Never Passive, which would hide it."""
    return "NeedsAttention" if view.state in ("waiting", "trouble") else "Active"
