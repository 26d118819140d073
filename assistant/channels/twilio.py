"""Twilio's side of a line: its REST API for SMS, its signature, and TwiML for calls."""

import base64
import hmac
import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit
from xml.etree import ElementTree

from assistant.channels import posting
from capabilities.errors import EquerryError
from capabilities.sources import TwilioLine, require_sendable
from capabilities.text import one_line

MAX_CHARACTERS = 1600
UNSUBSCRIBED = "21610"

_RING_SECONDS = 25


class OptedOut(EquerryError):
    pass


async def probe(line: TwilioLine, token: str) -> str:
    require_sendable(token, "token")
    url, auth = _url(line, "IncomingPhoneNumbers"), (line.account, token)
    said = await posting.request("GET", url, auth=auth, params={"PhoneNumber": line.number})
    if said.status != 200:
        raise _refusal(said)
    for number in said.body.get("incoming_phone_numbers", ()):
        if number.get("phone_number") == line.number:
            able = [each for each in ("sms", "voice") if number.get("capabilities", {}).get(each)]
            return f"{line.number}, for {' and '.join(able) or 'neither sms nor voice'}"
    raise EquerryError(
        "not_found", f"This Twilio account has no number {line.number}. Check --number."
    )


async def send(
    line: TwilioLine, token: str, to: str, text: str, callback: str | None, pauses: Sequence[float]
) -> str:
    """Gives the message's id. Twilio posts to `callback` what becomes of it."""
    form = {"From": line.number, "To": to, "Body": text}
    form |= {"StatusCallback": callback} if callback else {}
    url, auth = _url(line, "Messages"), (line.account, token)
    said = await posting.request("POST", url, pauses, auth=auth, data=form)
    if said.status >= 300:
        raise _refusal(said)
    if not (id := said.body.get("sid")):
        raise posting.Unanswered("Twilio's answer named no message.")
    return str(id)


def _url(line: TwilioLine, resource: str) -> str:
    return f"{line.api.rstrip('/')}/2010-04-01/Accounts/{line.account}/{resource}.json"


def _refusal(said: posting.Said) -> EquerryError:
    if said.status == 401:
        return EquerryError(
            "denied",
            "Twilio refused the account or its token. Run `equerry add twilio` again.",
        )
    if said.status == 429:
        return EquerryError("rate_limited", "Twilio is busy. Try again in a minute.")
    code = str(said.body.get("code", said.status))
    if code == UNSUBSCRIBED:
        return OptedOut("denied", "They have opted out with Twilio. Only their START lifts that.")
    cause = one_line(str(said.body.get("message", "no reason given")), 300).rstrip(".")
    return EquerryError("invalid_argument", f"Twilio refused: {cause} (its error {code[:10]}).")


def is_signed(token: str, url: str, form: Iterable[tuple[str, str]], signature: str) -> bool:
    """Twilio signs some requests with the URL's port, and some without."""
    fields = "".join(name + value for name, value in sorted(set(form)))
    parts = urlsplit(url)
    bare = re.sub(r":\d+$", "", parts.netloc)
    usual = 443 if parts.scheme == "https" else 80
    urls = (url.replace(parts.netloc, each, 1) for each in (bare, f"{bare}:{parts.port or usual}"))
    expected = (hmac.digest(token.encode(), (each + fields).encode(), "sha1") for each in urls)
    return any(hmac.compare_digest(base64.b64encode(e), signature.encode()) for e in expected)


class Twiml:
    """What Twilio is to do next. Each method adds a verb."""

    def __init__(self, language: str = "en-US") -> None:
        self._root, self._language = ElementTree.Element("Response"), language

    def say(self, text: str, within: ElementTree.Element | None = None) -> "Twiml":
        if text:
            parent = self._root if within is None else within
            ElementTree.SubElement(parent, "Say", language=self._language).text = one_line(text)
        return self

    def listen(self, text: str, url: str) -> "Twiml":
        heard = {"input": "speech dtmf", "speechTimeout": "auto", "language": self._language}
        gather = self._add("Gather", action=url, actionOnEmptyResult="true", **heard)
        return self.say(text, gather)

    def redirect(self, url: str) -> "Twiml":
        self._add("Redirect").text = url
        return self

    def dial(self, number: str, url: str) -> "Twiml":
        self._add("Dial", action=url, timeout=str(_RING_SECONDS)).text = number
        return self

    def hang_up(self) -> "Twiml":
        self._add("Hangup")
        return self

    def reject(self) -> "Twiml":
        self._add("Reject", reason="busy")
        return self

    def _add(self, verb: str, **attributes: str) -> ElementTree.Element:
        return ElementTree.SubElement(self._root, verb, attributes)

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, "unicode", xml_declaration=True)
