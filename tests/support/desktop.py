"""A desktop of the tests' own: a session bus, dunst on Xvfb, and a tray host that only listens."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager

from jeepney import DBusAddress, HeaderFields, MessageType, Properties, new_method_call
from jeepney import new_method_return as reply_to
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

from tests.support.owner import eventually
from tests.support.servers import program

BUS = """<busconfig><type>session</type><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""
_NOTIFICATIONS = "org.freedesktop.Notifications"
_DUNST = DBusAddress("/org/freedesktop/Notifications", _NOTIFICATIONS, "org.dunstproject.cmd0")
_DUNSTRC = '[global]\nmarkup = full\nformat = "%b"\nicon_position = off\n'
_PRINTED = re.compile(r"\tsummary: '(.*?)'\n\tbody: '(.*?)'\n\ticon:.*?\n}\n", re.DOTALL)


@contextmanager
def started(command, env, **ends):
    ends = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **ends}
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, **ends) as process:
        try:
            yield process
        finally:
            process.terminate()


class Session(ExitStack):
    """Its bus starts no service by itself."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.address = folder, f"unix:path={folder / 'bus'}"
        self.env = {"DBUS_SESSION_BUS_ADDRESS": self.address, "WAYLAND_DISPLAY": "", "DISPLAY": ""}
        (folder / "bus.conf").write_text(BUS.format(folder / "bus"))
        line = [program("dbus-daemon"), "--nofork", "--print-address"]
        line.append(f"--config-file={folder / 'bus.conf'}")
        self.bus = self.enter_context(started(line, os.environ, stdout=subprocess.PIPE))
        self.bus.stdout.readline()
        self.connection = self.enter_context(open_dbus_connection(self.address, auth_timeout=60))
        # It stands in for an emulator, and writes down what it was asked to run.
        self.terminal = folder / "terminal"
        self.terminal.write_text(
            f'#!/bin/sh\ncd "{folder}"\nprintf "%s\\0" "$@" >draft\nmv draft run\n'
        )
        self.terminal.chmod(0o755)

    def send(self, message):
        return unwrap_msg(self.connection.send_and_get_reply(message, timeout=60))

    def opened(self):
        """The command that the next terminal is opened on."""
        eventually((self.folder / "run").exists)
        flag, *command = (self.folder / "run").read_text().split("\0")[:-1]
        (self.folder / "run").unlink()
        assert flag == "-e"
        return command

    def opened_on(self):
        """Only the arguments that it gives to `equerry`."""
        command = self.opened()
        return command[command.index("tui") + 1 :]

    @contextmanager
    def dunst(self):
        if not self.env["DISPLAY"]:
            line = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
            line += ["-extension", "GLX", "-screen", "0", "640x480x24"]
            screen = self.enter_context(started(line, os.environ, stdout=subprocess.PIPE))
            self.env["DISPLAY"] = f":{int(screen.stdout.readline())}"
        (self.folder / "dunstrc").write_text(_DUNSTRC)
        line = [program("dunst"), "-print", "-config", self.folder / "dunstrc"]
        env = {**os.environ, **self.env}
        del env["WAYLAND_DISPLAY"]
        with open(self.folder / "printed", "w") as log, started(line, env, stdout=log):
            eventually(lambda: self.send(message_bus.NameHasOwner(_NOTIFICATIONS))[0])
            yield Dunst(self)


class Dunst:
    def __init__(self, session):
        self.session, self.read = session, 0

    def news(self):
        """The title and body of each notification that has come since the last look."""
        printed = _PRINTED.findall((self.session.folder / "printed").read_text())
        news, self.read = printed[self.read :], len(printed)
        return news

    def next(self):
        (one,) = eventually(self.news)
        return one

    def on_screen(self):
        return self.session.send(Properties(_DUNST).get("displayedLength"))[0][1]

    def click(self):
        eventually(self.on_screen)
        self.session.send(new_method_call(_DUNST, "NotificationAction", "u", (0,)))

    def clear(self):
        self.session.send(new_method_call(_DUNST, "NotificationCloseAll"))
        eventually(lambda: not self.on_screen())


class Host:
    """A panel's side of StatusNotifierItem and dbusmenu. It waits for an item to register."""

    def __init__(self, session):
        self.session = session
        with open_dbus_connection(session.address, auth_timeout=60) as watcher:
            watcher.send(message_bus.RequestName("org.kde.StatusNotifierWatcher"))
            while (
                call := watcher.receive(timeout=60)
            ).header.message_type != MessageType.method_call:
                pass
            assert call.header.fields[HeaderFields.member] == "RegisterStatusNotifierItem"
            watcher.send(reply_to(call))
        (name,) = call.body
        self.item = DBusAddress("/StatusNotifierItem", name, "org.kde.StatusNotifierItem")
        self.menu = DBusAddress(self.property("Menu"), name, "com.canonical.dbusmenu")

    def property(self, name):
        return self.session.send(Properties(self.item).get_all())[0][name][1]

    def lines(self):
        """Each label with its id."""
        asked = new_method_call(self.menu, "GetLayout", "iias", (0, -1, []))
        _, (_, _, children) = self.session.send(asked)
        return {said["label"][1]: id for _, (id, said, _) in children if "label" in said}

    def shows(self, start):
        """The id of the line that starts so, once there is one."""
        return eventually(
            lambda: next((id for line, id in self.lines().items() if line.startswith(start)), None)
        )

    def click(self, start):
        event = self.shows(start), "clicked", ("i", 0), 0
        self.session.send(new_method_call(self.menu, "Event", "isvu", event))
