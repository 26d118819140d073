"""HTTP over the daemon's Unix socket."""

import json
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from assistant.client.condition import Condition
from assistant.client.home import Home
from capabilities.errors import EquerryError

# Goes up when clients come to need something that an older daemon lacks.
API_REVISION = 7


class NotRunning(EquerryError):
    """Nothing listens on the socket, so the request was not sent."""

    def __init__(self, home: Home | None = None) -> None:
        said = home and Condition.read(home)
        cause = said.trouble if said else None
        super().__init__(
            "unavailable", cause or "The daemon is not running. Run `equerry daemon start`."
        )


class NeedsPassphrase(EquerryError):
    """Nothing was done. Set the client's `passphrase`, and send the request again."""


class Events:
    """The event stream. It is subscribed once constructed; `close` may come from any thread."""

    def __init__(self, connection: socket.socket, response: HTTPResponse) -> None:
        self._socket = connection
        self._response = response

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with suppress(OSError, HTTPException), self._socket, self._response:
            for line in self._response:
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    yield json.loads(line[6:])

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


class Client:
    """Each method takes a route as its steps, such as `get("jobs", job)`, and gives JSON back."""

    # Asks the owner for the approval passphrase, when a request turns out to need it.
    ask_passphrase: ClassVar[Callable[[], str] | None] = None

    def __init__(self, home: Home) -> None:
        self.home = home
        self.passphrase: str | None = None

    def get(self, *route: str, timeout: float | None = None, **query: Any) -> Any:
        return self._json("GET", _path(route, query), None, timeout)

    def post(self, *route: str, **body: Any) -> Any:
        request = "POST", _path(route, {}), json.dumps(body).encode(), None
        try:
            return self._json(*request)
        except NeedsPassphrase:
            if not Client.ask_passphrase:
                raise
            self.passphrase = Client.ask_passphrase()
        return self._json(*request)

    def text(self, *route: str) -> str:
        """For a route that does not answer in JSON."""
        connection, response = self._send("GET", _path(route, {}), None, None)
        with connection, closing(response):
            try:
                return response.read().decode()
            except (OSError, HTTPException):
                raise self._lost() from None

    def events(self, *, job: str | None = None, after: int | None = None) -> Events:
        """Events as they happen, preceded by those recorded since sequence number `after`."""
        path = _path(("events",), {"job": job, "after": after})
        return Events(*self._send("GET", path, None, None))

    def _json(self, method: str, path: str, body: bytes | None, timeout: float | None) -> Any:
        connection, response = self._send(method, path, body, timeout)
        with connection, closing(response):
            try:
                return json.load(response)
            except (OSError, HTTPException, ValueError):
                raise self._lost() from None

    def _send(
        self, method: str, path: str, body: bytes | None, timeout: float | None
    ) -> tuple[socket.socket, HTTPResponse]:
        http = HTTPConnection("equerry")
        http.sock = connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(timeout)
        try:
            with self.home.socket_address() as address:
                connection.connect(address)
        except OSError:
            connection.close()
            raise NotRunning(self.home) from None
        try:
            headers = {"Content-Type": "application/json"}
            if self.passphrase is not None:
                headers["Equerry-Passphrase"] = quote(self.passphrase, errors="replace")
            http.request(method, path, body, headers)
            response = http.getresponse()
            if response.status >= 400:
                kind = NeedsPassphrase if response.status == 401 else EquerryError
                raise kind.from_json(json.load(response)["error"])
        except (OSError, HTTPException, ValueError):
            http.close()
            raise self._lost() from None
        except EquerryError:
            http.close()
            raise
        return connection, response

    def _lost(self) -> EquerryError:
        return EquerryError(
            "unavailable",
            "The daemon stopped answering. `equerry history` shows what was done, and "
            f"{self.home.log} may say why.",
        )


def _path(route: tuple[str, ...], query: dict[str, Any]) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    steps = (quote(step, safe="", errors="replace") for step in route)
    return "/" + "/".join(steps) + f"?{given}" * bool(given)
