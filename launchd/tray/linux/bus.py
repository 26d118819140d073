"""The session bus: calls, signals, and objects of our own, over one connection."""

import os
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from jeepney import (
    DBusAddress,
    HeaderFields,
    MessageFlag,
    MessageType,
    new_error,
    new_method_call,
    new_method_return,
    new_signal,
)
from jeepney.io.blocking import open_dbus_connection

from capabilities.errors import EquerryError

# A signature and a value.
Variant = tuple[str, Any]

_BUS = "org.freedesktop.DBus"
_REPLY_SECONDS = 25


class Service(NamedTuple):
    """Another program's object, whose interface has the name that the program has on the bus."""

    name: str
    path: str


class Method(NamedTuple):
    # A type for each argument, and for each result.
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    run: Callable[..., tuple[Any, ...] | None]


class Served(NamedTuple):
    path: str
    interface: str
    properties: Callable[[], Mapping[str, Variant]]
    methods: Mapping[str, Method]
    signals: Mapping[str, tuple[str, ...]]


class Unanswered(Exception):
    """Nobody has that name, or they refused or stayed silent."""


class Bus:
    """Handlers run in the thread of `run`, which also brings the replies: they must not `call`."""

    def __init__(self) -> None:
        usual = f"unix:path={os.environ.get('XDG_RUNTIME_DIR') or f'/run/user/{os.getuid()}'}/bus"
        address = os.environ.get("DBUS_SESSION_BUS_ADDRESS") or usual
        try:
            self._connection = open_dbus_connection(address, auth_timeout=_REPLY_SECONDS)
        except (OSError, RuntimeError, ValueError):
            raise EquerryError(
                "unavailable",
                "There is no D-Bus session here, so no tray and no notifications. Run this in a "
                "desktop session. `equerry notices` works without one.",
            ) from None
        self.name: str = self._connection.unique_name
        self._sending = threading.RLock()
        self._awaited: dict[int, SimpleQueue[Any]] = {}
        self._served: dict[str, Served] = {}
        self._heard: list[tuple[str, str, Callable[..., object]]] = []

    def run(self) -> None:
        """Returns once the connection has ended."""
        while True:
            try:
                message = self._connection.receive()
            except OSError:
                return
            fields, kind = message.header.fields, message.header.message_type
            if kind is MessageType.method_call:
                # Held, so that a click on Quit has its reply before `close`.
                with self._sending:
                    self._answer(message)
            elif kind is MessageType.signal:
                named = fields[HeaderFields.interface], fields[HeaderFields.member]
                for handler in (each[2] for each in self._heard if each[:2] == named):
                    with suppress(TypeError):
                        handler(fields[HeaderFields.sender], *message.body)
            elif reply := self._awaited.get(fields[HeaderFields.reply_serial]):
                reply.put(message)

    def close(self) -> None:
        with self._sending, suppress(OSError):
            self._connection.sock.shutdown(socket.SHUT_RDWR)

    def call(self, to: Service, member: str, signature: str = "", *body: Any) -> tuple[Any, ...]:
        """The unique name of whoever answered, and then their results."""
        serial, reply = next(self._connection.outgoing_serial), SimpleQueue[Any]()
        self._awaited[serial] = reply
        try:
            self._send(_request(to, member, signature, body), serial)
            answer = reply.get(timeout=_REPLY_SECONDS)
        except Empty:
            raise Unanswered from None
        finally:
            del self._awaited[serial]
        if answer.header.message_type is MessageType.error:
            raise Unanswered(answer.header.fields[HeaderFields.error_name])
        return answer.header.fields[HeaderFields.sender], *answer.body

    def ask(
        self, to: Service, member: str, signature: str = "", *body: Any, owner: str = ""
    ) -> None:
        """A call whose reply does not matter. With an `owner`, no successor of theirs gets it."""
        self._send(_request(to, member, signature, body, owner))

    def listen(
        self, to: Service, member: str, handler: Callable[..., object], more: str = ""
    ) -> None:
        """`handler` is given the sender's unique name, and the signal's arguments."""
        self._heard.append((to.name, member, handler))
        rule = f"type='signal',sender='{to.name}',interface='{to.name}',member='{member}'{more}"
        self.ask(DAEMON, "AddMatch", "s", rule)

    def on_arrival(self, of: Service, handler: Callable[[], None]) -> None:
        def changed(_: str, name: str, __: str, owner: str) -> None:
            if name == of.name and owner:
                handler()

        self.listen(DAEMON, "NameOwnerChanged", changed, f",arg0='{of.name}'")

    def serve(self, served: Served) -> None:
        self._served[served.path] = served

    def emit(self, served: Served, member: str, *body: Any) -> None:
        source = DBusAddress(served.path, interface=served.interface)
        self._send(new_signal(source, member, "".join(served.signals[member]) or None, body))

    def _send(self, message: Any, serial: int | None = None) -> None:
        # If the session has ended, so has `run`.
        with self._sending, suppress(OSError):
            self._connection.send(message, serial)

    def _answer(self, request: Any) -> None:
        fields = request.header.fields
        served = self._served.get(fields[HeaderFields.path])
        methods = {**_standard(served), **served.methods} if served else {}
        method = methods.get(fields[HeaderFields.member])
        try:
            if not method:
                reply = new_error(request, f"{_BUS}.Error.UnknownMethod")
            elif fields.get(HeaderFields.signature, "") != "".join(method.takes):
                raise LookupError
            else:
                results = method.run(*request.body) or ()
                reply = new_method_return(request, "".join(method.gives) or None, results)
        except LookupError:
            reply = new_error(request, f"{_BUS}.Error.InvalidArgs")
        if not request.header.flags & MessageFlag.no_reply_expected:
            self._send(reply)


DAEMON = Service(_BUS, "/org/freedesktop/DBus")


def _request(
    to: Service, member: str, signature: str, body: tuple[Any, ...], owner: str = ""
) -> Any:
    address = DBusAddress(to.path, owner or to.name, to.name)
    return new_method_call(address, member, signature or None, body)


def _standard(served: Served) -> dict[str, Method]:
    return {
        "Get": Method(("s", "s"), ("v",), lambda _, name: (served.properties()[name],)),
        "GetAll": Method(("s",), ("a{sv}",), lambda _: (served.properties(),)),
        "Introspect": Method((), ("s",), lambda: (_described(served),)),
        "Ping": Method((), (), lambda: None),
    }


def _described(served: Served) -> str:
    def arguments(types: tuple[str, ...], direction: str) -> str:
        return "".join(f'<arg type="{each}" direction="{direction}"/>' for each in types)

    members = [
        *(
            f'<property name="{name}" type="{kind}" access="read"/>'
            for name, (kind, _) in served.properties().items()
        ),
        *(
            f'<method name="{name}">{arguments(takes, "in")}{arguments(gives, "out")}</method>'
            for name, (takes, gives, _) in served.methods.items()
        ),
        *(
            f'<signal name="{name}">{arguments(types, "out")}</signal>'
            for name, types in served.signals.items()
        ),
    ]
    return f'<node><interface name="{served.interface}">{"".join(members)}</interface></node>'
