"""Meta's side of a line: the Cloud API, its signature, and what its webhook brings."""

import hmac
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from assistant.channels import posting
from assistant.channels.heard import Heard
from capabilities.errors import EquerryError
from capabilities.sources import WhatsAppLine, require_sendable
from capabilities.text import one_line

MAX_CHARACTERS = 4096
# A template's body may have 1,024, with its own words.
MAX_IN_TEMPLATE = 900

_THROTTLED = (4, 80007, 130429, 131056)
_EXPIRED_TOKEN = 190


class Keys(NamedTuple):
    token: str
    app_secret: str

    @classmethod
    def of(cls, secret: str) -> "Keys":
        try:
            keys = cls(*map(str, json.loads(secret)["values"]))
        except (ValueError, LookupError, TypeError):
            keys = cls("", "")
        if not all(keys):
            raise EquerryError(
                "invalid_argument",
                "WhatsApp needs an access token and the app's secret. Run `equerry add whatsapp`.",
            )
        require_sendable(keys.token, "token")
        return keys

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


async def probe(line: WhatsAppLine, keys: Keys) -> str:
    fields = {"fields": "display_phone_number,verified_name"}
    said = await posting.request("GET", _url(line), headers=keys.headers, params=fields)
    if said.status != 200:
        raise _refusal(said)
    number = "+" + re.sub(r"\D", "", str(said.body.get("display_phone_number")))
    if number != line.number:
        raise EquerryError(
            "invalid_argument", f"That id belongs to {number}. Check --number and --phone-id."
        )
    return one_line(f"{number}, {said.body.get('verified_name', 'with no name')}", 200)


async def send(
    line: WhatsAppLine,
    keys: Keys,
    to: str,
    text: str,
    template: str | None,
    pauses: Sequence[float],
) -> str:
    """Gives the message's id. In a `template`, the text is its one variable."""
    content: dict[str, Any] = {"type": "text", "text": {"body": text, "preview_url": False}}
    if template:
        body = {"type": "body", "parameters": [{"type": "text", "text": text}]}
        named = {"name": template, "language": {"code": line.language}, "components": [body]}
        content = {"type": "template", "template": named}
    content |= {"messaging_product": "whatsapp", "recipient_type": "individual", "to": to}
    url = f"{_url(line)}/messages"
    said = await posting.request(
        "POST", url, pauses, busy=_busy, headers=keys.headers, json=content
    )
    if said.status >= 300:
        raise _refusal(said)
    for message in said.body.get("messages", ()):
        return str(message["id"])
    raise posting.Unanswered("WhatsApp's answer named no message.")


def _url(line: WhatsAppLine) -> str:
    return f"{line.api.rstrip('/')}/{line.phone_id}"


def _error(said: posting.Said) -> dict[str, Any]:
    return error if isinstance(error := said.body.get("error"), dict) else {}


def _busy(said: posting.Said) -> bool:
    return said.status == 429 or _error(said).get("code") in _THROTTLED


def _refusal(said: posting.Said) -> EquerryError:
    if said.status == 401 or _error(said).get("code") == _EXPIRED_TOKEN:
        return EquerryError(
            "denied",
            "WhatsApp refused the access token. Run `equerry add whatsapp` again.",
        )
    if _busy(said):
        return EquerryError("rate_limited", "WhatsApp is busy. Try again in a minute.")
    return EquerryError("invalid_argument", f"WhatsApp refused: {_cause(_error(said))}")


def _cause(error: dict[str, Any]) -> str:
    words = error.get("error_data", {}).get("details") or error.get("message") or error.get("title")
    return one_line(f"{str(words or 'no reason given').rstrip('.')} ({error.get('code')}).", 300)


def is_signed(keys: Keys, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.new(keys.app_secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode())


def values(payload: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """One app's webhook serves all its numbers, so each value comes with a phone id."""
    for entry in payload.get("entry", ()):
        for change in entry.get("changes", ()):
            if change.get("field") == "messages":
                yield change["value"]["metadata"]["phone_number_id"], change["value"]


def deliveries(line: str, value: dict[str, Any]) -> Iterator[tuple[str, Heard]]:
    """Each with its id."""

    def heard(who: str, **said: Any) -> Heard:
        return Heard(channel="whatsapp", line=line, sender="+" * who.isdigit() + who, **said)

    people = value.get("contacts", ())
    names = {each.get("wa_id"): each.get("profile", {}).get("name", "") for each in people}
    for message in value.get("messages", ()):
        kind, who = message["type"], message.get("from", "unknown")
        if kind in ("reaction", "system", "request_welcome"):
            continue
        content = message.get(kind, {})
        text = _words(kind, content)
        caption = content.get("caption", "") if isinstance(content, dict) else ""
        said = {"text": text} if text else {"kind": "media", "text": f"({kind}) {caption}".strip()}
        yield (
            message["id"],
            heard(who, name=names.get(who, ""), written=message["timestamp"], **said),
        )
    for status in value.get("statuses", ()):
        if status["status"] == "failed":
            cause = _cause(next(iter(status.get("errors", ())), {}))
            failed = heard(status["recipient_id"], kind="undelivered", text=cause)
            yield f"failed {status['id']}", failed


def _words(kind: str, content: Any) -> str:
    if kind == "interactive":
        return str(content.get(content.get("type"), {}).get("title", ""))
    return str(content.get("body") or content.get("text", "")) if kind in ("text", "button") else ""
