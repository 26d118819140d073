"""The menu bar and Notification Center, through PyObjC. It has not been run on a Mac."""

import subprocess
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import AppKit
import Foundation
from PyObjCTools import AppHelper

from launchd.tray.desk import Action, Listener, Note, State, View

# SF Symbols. The menu bar draws them in one colour.
_SYMBOLS: dict[State, str] = {
    "idle": "e.circle",
    "working": "ellipsis.circle",
    "waiting": "questionmark.circle.fill",
    "paused": "pause.circle",
    "stopped": "xmark.circle",
    "trouble": "exclamationmark.triangle.fill",
}
# The words travel as arguments, and so are never read as AppleScript.
_SCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)
_ANSWER_SECONDS = 25


class EquerryTarget(Foundation.NSObject):  # type: ignore[misc]
    """Cocoa calls these by their selectors."""

    listener: Listener

    def chosen_(self, item: Any) -> None:
        self.listener.choose(_unpacked(item.representedObject()))

    def userNotificationCenter_didActivateNotification_(self, center: Any, shown: Any) -> None:
        center.removeDeliveredNotification_(shown)
        if packed := (shown.userInfo() or {}).get("action"):
            self.listener.choose(_unpacked(packed))

    def userNotificationCenter_shouldPresentNotification_(self, center: Any, shown: Any) -> bool:
        return True


class MenuBar:
    """UNUserNotificationCenter serves only a signed application, so this uses its forerunner."""

    def __init__(self, *, icon: bool) -> None:
        self._app = AppKit.NSApplication.sharedApplication()
        self._app.setActivationPolicy_(AppKit.NSApplicationActivationPolicyAccessory)
        self._target = EquerryTarget.alloc().init()
        bar, length = AppKit.NSStatusBar.systemStatusBar(), AppKit.NSVariableStatusItemLength
        self._item = bar.statusItemWithLength_(length) if icon else None
        self._drawn: View | None = None
        # None for a Python that is not a framework build, and so has no bundle identifier.
        self._center = Foundation.NSUserNotificationCenter.defaultUserNotificationCenter()

    def attach(self, listener: Listener) -> None:
        self._target.listener = listener
        if self._center:
            self._center.setDelegate_(self._target)

    def run(self) -> None:
        self._app.run()

    def draw(self, view: View) -> None:
        if self._item and view != self._drawn:
            self._drawn = view
            AppHelper.callAfter(self._draw, self._item, view)

    def notify(self, note: Note) -> bool:
        if not self._center:
            return _by_script(note)
        taken = SimpleQueue[bool]()
        AppHelper.callAfter(lambda: taken.put(self._deliver(note)))
        with suppress(Empty):
            return taken.get(timeout=_ANSWER_SECONDS)
        return False

    def withdraw(self, key: str) -> None:
        if self._center:
            AppHelper.callAfter(self._remove, key)

    def quit(self) -> None:
        AppHelper.callAfter(self._app.terminate_, None)

    def _draw(self, item: Any, view: View) -> None:
        said, button = f"Equerry: {view.headline}", item.button()
        image = AppKit.NSImage.imageWithSystemSymbolName_accessibilityDescription_
        button.setImage_(image(_SYMBOLS[view.state], said))
        button.setImagePosition_(AppKit.NSImageLeft)
        button.setTitle_(str(view.waiting or ""))
        button.setToolTip_(said)
        menu = AppKit.NSMenu.alloc().init()
        menu.setAutoenablesItems_(False)
        for label, action in view.items:
            if not label:
                menu.addItem_(AppKit.NSMenuItem.separatorItem())
                continue
            line = menu.addItemWithTitle_action_keyEquivalent_(label, "chosen:", "")
            line.setTarget_(self._target)
            line.setEnabled_(bool(action))
            line.setRepresentedObject_(action and _packed(action))
        item.setMenu_(menu)

    def _deliver(self, note: Note) -> bool:
        # One with the identifier of a delivered one would replace it without being presented.
        self._remove(note.key)
        shown = Foundation.NSUserNotification.alloc().init()
        shown.setIdentifier_(note.key)
        shown.setTitle_(note.title)
        shown.setInformativeText_(note.text)
        shown.setHasActionButton_(bool(note.action))
        if note.action:
            shown.setActionButtonTitle_(note.button)
            shown.setUserInfo_({"action": _packed(note.action)})
        if note.kind == "reminder":
            shown.setSoundName_(Foundation.NSUserNotificationDefaultSoundName)
        self._center.deliverNotification_(shown)
        return True

    def _remove(self, key: str) -> None:
        for shown in self._center.deliveredNotifications() or ():
            if shown.identifier() == key:
                self._center.removeDeliveredNotification_(shown)


def _by_script(note: Note) -> bool:
    """Choosing such a notification cannot open anything of ours."""
    text = note.text + "\nAnswer it from the menu bar." * (note.kind == "approval")
    script = [word for line in _SCRIPT for word in ("-e", line)]
    line = ["/usr/bin/osascript", *script, "--", note.title, text]
    try:
        return not subprocess.run(line, capture_output=True, timeout=_ANSWER_SECONDS).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def _packed(action: Action) -> list[str]:
    return [action.verb, *action.arguments]


def _unpacked(packed: Any) -> Action:
    verb: Any = str(packed[0])
    return Action(verb, tuple(map(str, packed))[1:])
