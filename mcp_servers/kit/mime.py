"""A mail message as a person reads it, however its sender's program wrote it."""

import hashlib
import mimetypes
import re
import unicodedata
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from email import utils

from mcp_servers.kit import decoding, invitations, markup, parts
from mcp_servers.kit.headers import Headers, Person
from mcp_servers.kit.parts import MAX_DEPTH, Part

MAX_BODY_CHARACTERS = 1_000_000

_ROBOT = re.compile(r"no[-_.]?reply|do[-_.]?not[-_.]?reply|mailer-daemon|^postmaster@", re.I)
_LOGO_BYTES = 100_000
_POINTER = re.compile(r"(?i)html|browser|online|web version|navigateur|navegador")
_REPORTS = ("delivery-status", "disposition-notification")
_NAMING = ("message-id", "from", "to", "date", "subject")


@dataclass(frozen=True)
class Attachment:
    name: str
    type: str
    size: int
    # It only goes with the text, as a logo or a digital signature does.
    inline: bool = False
    # It is inside an attached message.
    enclosed: bool = False


@dataclass
class Mail:
    subject: str
    sender: Person
    to: list[Person] = field(default_factory=list)
    cc: list[Person] = field(default_factory=list)
    # Bcc, and whom a server says it delivered to.
    unlisted: list[Person] = field(default_factory=list)
    reply_to: list[Person] = field(default_factory=list)
    date: datetime | None = None
    message_id: str = ""
    references: list[str] = field(default_factory=list)
    # From a list or a program, so nobody waits for an answer.
    automated: bool = False
    list_id: str = ""
    unsubscribe: list[str] = field(default_factory=list)
    one_click: bool = False
    body: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    # The same for every copy, whatever servers added on the way, and however the text is
    # rendered. An attachment that was not downloaded counts by its size.
    fingerprint: str = ""
    # When its store took it in, which unlike `date` the sender cannot choose.
    arrived: float | None = None

    def as_text(self) -> str:
        head = {
            "From": str(self.sender),
            "To": ", ".join(map(str, self.to)),
            "Cc": ", ".join(map(str, self.cc)),
            "Date": self.date and utils.format_datetime(self.date),
            "Subject": self.subject,
        }
        lines = [f"{name}: {value}" for name, value in head.items() if value]
        return "\n".join([*lines, "", self.body])


Attached = tuple[Attachment, Part]


def parse(message: bytes | Part, zone: tzinfo = UTC) -> Mail:
    """`zone` is the one that invitations are shown in."""
    return _Reader(zone).mail(parts.tree(message) if isinstance(message, bytes) else message, 0)


def attached(data: bytes) -> tuple[Mail, list[Attached]]:
    """A mail, and each attachment that it lists, with its part."""
    reader = _Reader(UTC)
    return reader.mail(parts.tree(data), 0), reader.attached


@dataclass(frozen=True)
class _Text:
    """A piece of the body. HTML is slow to render, and often not needed."""

    kind: str
    source: str

    def __str__(self) -> str:
        return markup.html_text(self.source) if self.kind == "text/html" else self.source


class _Reader:
    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._charset: str | None = None
        self._hash = hashlib.sha256()
        self.attached: list[Attached] = []

    def mail(self, message: Part, depth: int) -> Mail:
        label = message.charset()
        self._charset = None if re.match("(?i)utf-?(16|32|7)", label or "") else label
        head = Headers(message.fields, self._charset)
        self._hash.update("\0".join(map(head.raw, _NAMING)).replace(" ", "").encode())
        sender = (head.people("from") or head.people("sender") or [Person(head.text("from"), "")])[
            0
        ]
        body = _joined(self._texts(message, depth, "")).rstrip()
        if len(body) > MAX_BODY_CHARACTERS:
            body = body[:MAX_BODY_CHARACTERS] + "\n[The rest is too long to show.]"
        return Mail(
            subject=head.text("subject"),
            sender=sender,
            to=head.people("to"),
            cc=head.people("cc"),
            unlisted=head.people("bcc", "x-original-to", "delivered-to"),
            reply_to=head.people("reply-to"),
            date=head.date(),
            message_id=head.message_id(),
            references=list(dict.fromkeys(head.ids("references") + head.ids("in-reply-to")[:1])),
            automated=bool(
                head.raw("list-id")
                or head.raw("list-unsubscribe")
                or head.raw("precedence").lower() in ("bulk", "list", "junk", "auto_reply")
                or head.raw("auto-submitted").lower() not in ("", "no")
                or _ROBOT.search(sender.address)
            ),
            list_id=head.raw("list-id")[:500],
            unsubscribe=re.findall("<([^<>]+)>", head.text("list-unsubscribe").replace(" ", "")),
            one_click="one-click" in head.raw("list-unsubscribe-post").lower(),
            body=unicodedata.normalize("NFC", body),
            attachments=[attachment for attachment, _ in self.attached],
            fingerprint=self._hash.hexdigest(),
        )

    def _texts(self, part: Part, depth: int, inside: str) -> list[_Text]:
        kind = part.kind
        if depth > MAX_DEPTH:
            return [_Text(kind, f"[Parts nested more than {MAX_DEPTH} deep are not shown.]")]
        if not part.children:
            return self._leaf(part, kind, inside)
        if kind in parts.ENCLOSED:
            return self._enclosed(part, depth)
        forms = [self._texts(child, depth + 1, kind) for child in part.children]
        return _chosen(forms) if kind == "multipart/alternative" else [t for f in forms for t in f]

    def _enclosed(self, part: Part, depth: int) -> list[_Text]:
        first = len(self.attached)
        mail = self.mail(part.children[0], depth + 1)
        inner = [(replace(file, enclosed=True), its) for file, its in self.attached[first:]]
        size = part.size or len(part.body)
        name = part.name(self._charset) or f"{mail.subject[:200] or 'message'}.eml"
        self.attached[first:] = [(Attachment(name, "message/rfc822", size), part), *inner]
        return [_Text("text/plain", f"--- Enclosed message ---\n{mail.as_text()}")]

    def _leaf(self, part: Part, kind: str, inside: str) -> list[_Text]:
        data, name = part.content(), part.name(self._charset)
        # A multipart that cannot be split arrives here, and is better shown than lost.
        textual = kind.startswith(("text/", "multipart/")) or kind.endswith(_REPORTS)
        as_file = part.apart or (name and kind not in ("text/plain", "text/html"))
        shown = textual and not as_file
        if name or not shown:
            usual = f"unnamed-{len(self.attached) + 1}{mimetypes.guess_extension(kind) or ''}"
            size = len(data) if part.size is None else part.size
            placed = kind.startswith("image/") and inside == "multipart/related" and not part.apart
            inline = (placed and size < _LOGO_BYTES) or kind.endswith("-signature")
            self.attached.append((Attachment(name or usual, kind[:100], size, inline), part))
            self._hash.update(f"{kind} {name} {part.size}".encode())
        self._hash.update(data.translate(None, b"\r\n"))
        if not shown and kind not in parts.CALENDARS:
            return []
        label = part.charset() or (markup.charset(data) if kind == "text/html" else None)
        if kind in parts.CALENDARS:
            return [_Text("text/calendar", invitations.as_text(data, label, self._zone))]
        text = decoding.unix_lines(decoding.decode(data, label)).removeprefix("\ufeff")
        return [_Text(kind, _unflowed(part, text))]


def _joined(texts: list[_Text]) -> str:
    # An invitation often comes twice: as a form of the text, and as a file.
    return "\n\n".join(filter(None, dict.fromkeys(str(text).strip("\n") for text in texts)))


def _chosen(forms: list[list[_Text]]) -> list[_Text]:
    """The plain form of a text, unless it only points to the rich one; and any invitation."""
    invited = [text for form in forms for text in form if text.kind == "text/calendar"]
    forms = [kept for form in forms if (kept := [text for text in form if text not in invited])]
    plain = next((f for f in forms if all(text.kind == "text/plain" for text in f)), [])
    html = (form for form in reversed(forms) if any(text.kind == "text/html" for text in form))
    rich = next(html, plain or next(iter(forms), []))
    said = _without_links(_joined(plain))
    # A pointer can have a long footer, which the rich form shares.
    points = bool(_POINTER.search(said[:300]))
    if rich is plain or (len(said) > 1000 and not points):
        return plain + invited
    richer = _joined(rich)
    wanted, given = (set(re.findall(r"\w+", t.lower())) for t in (_without_links(richer), said))
    stub = not given or len(wanted & given) < len(wanted) * (0.9 if points else 0.5)
    return ([_Text("text/plain", richer)] if stub and richer else plain) + invited


def _without_links(text: str) -> str:
    return re.sub(r"https?://\S+", "", text)


def _unflowed(part: Part, text: str) -> str:
    """Join the lines that the sender's program wrapped (RFC 3676)."""
    if part.parameters.get("format", "").lower() != "flowed":
        return text
    gap = "" if part.parameters.get("delsp", "").lower() == "yes" else " "
    unstuffed = re.sub(r"(?m)^ ", "", text)
    return re.sub(r"(?<!\n--) \n(?=[^>\n])", gap, unstuffed)
