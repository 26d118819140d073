"""Signs in through the browser: an authorization code with PKCE, sent back to this machine."""

import base64
import hashlib
import os
import secrets
import select
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import click

from capabilities.errors import EquerryError
from capabilities.text import one_line

_WAIT_SECONDS = 600


class Attendant(NamedTuple):
    """Whoever is signing in: how to show them the address, and where what they paste arrives."""

    offer: Callable[[str], None]
    complain: Callable[[str], None]
    keyboard: int = 0
    has_left: Callable[[], bool] = bool


def sign_in(
    oauth: dict[str, str], user: str, client_secret: str | None, attendant: Attendant | None = None
) -> dict[str, Any]:
    """What the daemon needs to get the tokens. The port is open only until then."""
    offer, complain, keyboard, has_left = attendant or Attendant(
        _offer, partial(click.echo, err=True)
    )
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    answers: list[dict[str, str]] = []

    def take(address: str) -> bool:
        with suppress(ValueError):
            query = dict(parse_qsl(urlsplit(address.strip()).query))
            if secrets.compare_digest(query.get("state", "").encode(), state.encode()):
                answers.append(query)
                return True
        return False

    class Page(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            ours = take(self.path)
            self.send_response(200 if ours else 404)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"Equerry has the answer. You can close this page." * ours)

        def log_message(self, *_: Any) -> None:
            """The address holds the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as listener:
        # Microsoft registers `localhost` for any port, and Google takes it too.
        redirect = f"http://localhost:{listener.server_port}"
        digest = hashlib.sha256(verifier.encode()).digest()
        query = {
            "response_type": "code",
            "client_id": oauth["client_id"],
            "redirect_uri": redirect,
            "scope": oauth["scope"],
            "state": state,
            "login_hint": user,
            "code_challenge": base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
            "code_challenge_method": "S256",
        }
        offer(oauth["auth_url"] + ("&" if "?" in oauth["auth_url"] else "?") + urlencode(query))
        watched, deadline = [listener.fileno(), keyboard], time.monotonic() + _WAIT_SECONDS
        while not answers and not has_left() and time.monotonic() < deadline:
            for ready in select.select(watched, [], [], 0.2)[0]:
                if ready == listener.fileno():
                    listener.handle_request()
                elif not (pasted := os.read(keyboard, 65536)):
                    watched.remove(keyboard)
                elif pasted.strip() and not take(pasted.decode(errors="replace")):
                    complain("That is not the address. Paste all of it.")
    if not answers or "code" not in answers[0]:
        told = answers[0] if answers else {"error": "no answer came in 10 minutes"}
        why = one_line(told.get("error_description") or told.get("error", "no code"), 200)
        raise EquerryError("denied", f"The sign-in did not finish ({why}). Run the command again.")
    proof = {"verifier": verifier, "redirect_uri": redirect, "client_secret": client_secret}
    return {"code": answers[0]["code"], **proof}


def _offer(url: str) -> None:
    click.echo(f"Sign in at this address:\n\n{one_line(url)}\n", err=True)
    click.echo(
        "From another machine, paste here the address that the browser ends up at.", err=True
    )
    if "BROWSER" in os.environ or (on_a_desktop() and sys.stderr.isatty()):
        open_page(url)


def on_a_desktop() -> bool:
    return sys.platform == "darwin" or bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"})


def open_page(url: str) -> None:
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
