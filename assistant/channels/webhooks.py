"""The one listener that the providers may reach. It serves nothing else, and nothing unsigned."""

import hmac
import json
import logging
import time
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from assistant.channels import twilio, whatsapp
from assistant.channels.contacts import Contact
from assistant.channels.heard import Heard
from assistant.desks.calls import Call
from assistant.listening import Port, bounded_body
from capabilities.errors import EquerryError
from capabilities.sources import TwilioLine, WhatsAppLine
from vault import Vault

if TYPE_CHECKING:
    from assistant.daemon import Daemon

log = logging.getLogger(__name__)

# Meta's own limit for a payload.
MAX_BYTES = 3_000_000
_MAX_FIELDS = 500


def verify_token(vault: Vault, line: str) -> str:
    """What Meta must say when it first tries the webhook."""
    return hmac.new(vault.key_for("webhooks"), line.encode(), "sha256").hexdigest()[:32]


def _refusal(status: int) -> Response:
    """It tells a stranger nothing, not even which lines there are."""
    return PlainTextResponse("Refused.", status)


class Webhooks(Port):
    def __init__(self, daemon: "Daemon", number: int) -> None:
        super().__init__(self._answer, number)
        self._daemon, self._complained = daemon, float("-inf")

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._response(Request(scope, receive))
        except (ValueError, LookupError, TypeError, AttributeError, ClientDisconnect):
            self._complain("could not be read")
            response = _refusal(400)
        except Exception as error:
            too_large = isinstance(error, EquerryError) and error.code == "too_large"
            if not too_large:
                log.exception("a webhook was not taken")
            # The provider then delivers it again.
            response = _refusal(413 if too_large else 503)
        await response(scope, receive, send)

    async def _response(self, request: Request) -> Response:
        lines = self._daemon.config.last_good.lines
        match request.method, request.scope["path"].split("/")[1:]:
            case "POST", ["twilio", name, "sms" | "voice" | "status" as what]:
                body, line = await bounded_body(request, MAX_BYTES), lines.get(name)
                if isinstance(line, TwilioLine):
                    return await self._twilio(request, body, name, line, what)
            case "POST", ["whatsapp", name]:
                body = await bounded_body(request, MAX_BYTES)
                if isinstance(lines.get(name), WhatsAppLine):
                    return self._whatsapp(request, body, name)
            case "GET", ["whatsapp", name]:
                asked, expected = request.query_params, verify_token(self._daemon.vault, name)
                right = hmac.compare_digest(
                    asked.get("hub.verify_token", "").encode(), expected.encode()
                )
                if right and asked.get("hub.mode") == "subscribe":
                    return PlainTextResponse(asked.get("hub.challenge", ""))
            case _:
                return _refusal(404)
        return _refusal(403)

    def _complain(self, cause: str) -> None:
        """Once a minute, so that a stranger cannot fill the log."""
        if time.monotonic() > self._complained + 60:
            self._complained = time.monotonic()
            log.warning("a webhook %s; if it is yours, check `equerry webhooks status`", cause)

    async def _twilio(
        self, request: Request, body: bytes, name: str, line: TwilioLine, what: str
    ) -> Response:
        daemon, query = self._daemon, request.scope["query_string"].decode()
        public, token = daemon.config.last_good.webhooks, daemon.vault.secret(name)
        fields = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MAX_FIELDS)
        # The address that Twilio was given, and not whatever a proxy or a sender says it was.
        url = public.address(name, "twilio", what) if public else ""
        signature = request.headers.get("x-twilio-signature", "")
        if not (
            token and twilio.is_signed(token, url + f"?{query}" * bool(query), fields, signature)
        ):
            self._complain("had no valid signature")
            return _refusal(403)
        form, answer = dict(fields), twilio.Twiml()
        # One token signs for all the numbers of an account.
        if form.get("From" if what == "status" else "To") != line.number:
            self._complain(f"for {name} was about another number")
            return _refusal(403)
        if what == "voice":
            answer = await Call(daemon.desks, name, url, form, request.query_params).answer()
        elif what == "sms":
            media = form.get("NumMedia", "0") != "0"
            heard = Heard(
                kind="media" if media else "message",
                channel="sms",
                line=name,
                sender=form["From"],
                text=("(attachment) " * media + form.get("Body", "")).strip(),
            )
            daemon.desks.door.receive(form["MessageSid"], heard)
        elif form["MessageStatus"] in ("failed", "undelivered"):
            code, to = form.get("ErrorCode", "unknown"), form["To"]
            if code == twilio.UNSUBSCRIBED:
                Contact(daemon.journal, line, to).opt(out=True)
            cause = f"Twilio's error {code}."
            heard = Heard(kind="undelivered", channel="sms", line=name, sender=to, text=cause)
            daemon.desks.door.receive(f"failed {form['MessageSid']}", heard)
        return Response(str(answer), media_type="text/xml")

    def _whatsapp(self, request: Request, body: bytes, name: str) -> Response:
        daemon = self._daemon
        signature = request.headers.get("x-hub-signature-256", "")

        def vouches(line: str) -> bool:
            keys = whatsapp.Keys.of(daemon.vault.secret(line) or "")
            return whatsapp.is_signed(keys, body, signature)

        if not vouches(name):
            self._complain("had no valid signature")
            return _refusal(403)
        lines = daemon.config.last_good.lines.items()
        ours = {each.phone_id: n for n, each in lines if isinstance(each, WhatsAppLine)}
        for id, value in whatsapp.values(json.loads(body)):
            if id in ours and vouches(ours[id]):
                for each in whatsapp.deliveries(ours[id], value):
                    daemon.desks.door.receive(*each)
        return PlainTextResponse("Taken.")
