"""Takes secrets out of text, in the forms in which files, servers and tracebacks repeat them."""

import base64
import html
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote, urlsplit

from capabilities.text import SECRET

T = TypeVar("T")

# Anything shorter turns up by chance.
SHORTEST = 6
# From this length on nothing does, not even in an address or a path.
_UNMISTAKABLE = 16
# A server may repeat a token that has just been replaced.
_REMEMBERED = 64
_CONTEXT = 200

_ADDRESS = r"[\w.+-]+@[\w-]+(?:\.[a-z]{2,})+"
# To blank such a secret everywhere would spoil ordinary text, and the gaps would give it away.
_EVERYDAY = re.compile(rf"[A-Z]?[a-z_]{{1,11}}|[A-Z]{{1,11}}|\d{{1,8}}|{_ADDRESS}")
_CALLED_SECRET = re.compile(
    r"(?i)(?:pass(?:w|phrase|code|\b)|(?<![a-z\[])(?:pwd?|pin|secret|token|key|login)(?![a-z]))"
    r"[^\n]{0,60}\s*\Z|://[^\s/]*:\Z"
)
# An address (but not USER:PASSWORD@HOST), a path, or a hash.
_NAME = re.compile(
    rf"(?:(?<=mailto:)|(?<![\w.+:-])){_ADDRESS}"
    r"|(?<![^\s\"'(])[\w.~-]*(?:/[\w.~+-]+){2,}|\b[0-9a-f]{16,}\b"
)


class Redactor:
    # The log is set up before the vault is open, and finds the daemon's secrets here.
    newest: ClassVar["Redactor | None"] = None

    def __init__(self, secrets: Callable[[], Iterable[str]]) -> None:
        self._secrets = secrets
        self._passphrase = _passphrase()
        self._known: tuple[tuple[str, ...], tuple[str, ...], dict[str, bool]] = (), (), {}
        Redactor.newest = self

    @property
    def forms(self) -> dict[str, bool]:
        """Each text to look for, and whether it is also an everyday one."""
        held, (before, known, forms) = (*self._secrets(), self._passphrase), self._known
        if held != before:
            known = tuple(dict.fromkeys((*held, *known)))[: len(held) + _REMEMBERED]
            inner = {one for secret in known for one in _inside(secret) if len(one) >= SHORTEST}
            forms = {form: False for one in inner for form in _encoded(one)}
            forms |= {one: bool(_EVERYDAY.fullmatch(one)) for one in inner}
            # In one assignment, as the log's thread comes here too.
            self._known = held, known, forms
        return forms

    def clean(self, value: T) -> T:
        """A text or a JSON value, without secrets."""
        if not (forms := self.forms):
            return value
        whole = value if isinstance(value, str) else "\0".join(_texts(value))
        present = {form: everyday for form, everyday in forms.items() if form in whole}
        return cast(T, _cleaned(value, present)) if present else value


class Pieces:
    """Cleans a text that comes in pieces, by holding back what may be the start of a secret."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._passed = self._held = ""

    def add(self, piece: str, *, last: bool = False) -> str:
        """What can be shown now."""
        forms, start = self._redactor.forms, len(self._passed)
        text = self._passed + self._held + piece
        end = min((_begun(text, start, form) for form in forms if not last), default=len(text))
        spans = _spans(text, forms)
        end = max(start, min([end, *(a for a, b in spans if a < end < b)]))
        self._passed, self._held = text[:end][-_CONTEXT:], text[end:]
        inside = [(max(a - start, 0), b - start) for a, b in spans if start < b <= end]
        return _blanked(text[start:end], inside)


def blanking(secret: str) -> Callable[[str], str]:
    """For a secret that is not in the vault yet."""
    forms = {one: False for one in _inside(secret) if len(one) >= SHORTEST}
    return lambda text: _blanked(text, _spans(text, forms))


def agrees(cleaned: Any, value: Any) -> bool:
    """Whether cleaning `value` could have given `cleaned`, whatever the secrets then were."""
    if cleaned == value:
        return True
    if isinstance(cleaned, dict) and isinstance(value, dict):
        return agrees(list(cleaned.items()), list(value.items()))
    if isinstance(cleaned, list | tuple) and isinstance(value, list | tuple):
        return len(cleaned) == len(value) and all(map(agrees, cleaned, value))
    if not (isinstance(cleaned, str) and isinstance(value, str) and SECRET in cleaned):
        return False
    first, *between, last = map(re.escape, cleaned.split(SECRET))
    pattern = first + "".join(f"(?>.+?{text})" for text in between) + f".+{last}"
    return bool(re.fullmatch(pattern, value, re.DOTALL))


def _passphrase() -> str:
    with suppress(KeyError, OSError):
        written = Path(os.environ["EQUERRY_PASSPHRASE_FILE"]).read_bytes()
        return written.decode("utf-8-sig", "replace").strip()
    return ""


def _inside(secret: str) -> Iterator[str]:
    """What is secret in an entry of the vault: a password, a sign-in's tokens, a feed or a
    server's values."""
    with suppress(ValueError, RecursionError):
        if isinstance(held := json.loads(secret), dict) and "refresh_token" in held:
            yield from (value for value in held.values() if isinstance(value, str))
            return
        if isinstance(held, dict) and held.keys() == {"values"}:
            yield from (one for value in held["values"] for one in _inside(value))
            return
    yield from (secret, *map(str.strip, secret.splitlines()))
    # Providers show an app password in groups, and take it with or without the spaces.
    if re.fullmatch(r"\w{4}( \w{4}){3}", secret):
        yield secret.replace(" ", "")
    with suppress(ValueError):
        if (url := urlsplit(secret)).scheme and url.hostname:
            yield from (secret.partition("://")[2], unquote(url.password or ""))
            for word in re.findall(r"[\w-]{8,}", unquote(f"{url.path}?{url.query}")):
                if re.search(r"\d", word) or len(word) >= 20:
                    yield word


def _encoded(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    for quoted in (quote(raw), quote(raw, safe=""), quote_plus(raw)):
        yield from (quoted, re.sub("%..", lambda code: code[0].lower(), quoted))
    yield from (json.dumps(secret, ensure_ascii=plain)[1:-1] for plain in (True, False))
    yield from (repr(secret)[1:-1], ascii(secret)[1:-1], repr(raw)[2:-1], html.escape(secret))
    # In AUTH PLAIN, Basic and XOAUTH2 a name comes first, so the secret starts at any of three
    # offsets. The characters at either end depend on its neighbours.
    for offset in range(3):
        own = slice((offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6)
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + raw).decode()[own]


def _texts(value: Any) -> list[str]:
    texts, left = [], [value]
    for each in left:
        if isinstance(each, str):
            texts.append(each)
        elif isinstance(each, dict):
            left += (*each, *each.values())
        elif isinstance(each, list | tuple):
            left += each
    return texts


def _cleaned(value: Any, forms: dict[str, bool]) -> Any:
    if isinstance(value, str):
        return _blanked(value, _spans(value, forms))
    if isinstance(value, dict):
        return dict(_cleaned(item, forms) for item in value.items())
    if isinstance(value, list | tuple):
        return type(value)(_cleaned(each, forms) for each in value)
    return value


def _spans(text: str, forms: dict[str, bool]) -> list[tuple[int, int]]:
    """Where the secrets are, in order. Those that overlap count as one."""
    found = sorted(
        match.span()
        for form, everyday in forms.items()
        if form in text
        for match in re.finditer(re.escape(form), text)
        if _is_secret(text, *match.span(), everyday)
    )
    spans: list[tuple[int, int]] = []
    for start, end in found:
        if spans and start < spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def _is_secret(text: str, start: int, end: int, everyday: bool) -> bool:
    if end - start >= _UNMISTAKABLE and not everyday:
        return True
    before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    at, to = len(before), len(before) + end - start
    for name in _NAME.finditer(before + text[start:end] + after):
        if name.start() <= at and to <= name.end() and name.span() != (at, to):
            return False
    if not everyday:
        return True
    alone = not (before[-1:].isalnum() or after[:1].isalnum())
    marked = text[start - 1 : end + 1] == SECRET
    return alone and not marked and bool(_CALLED_SECRET.search(before))


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return SECRET.join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))


def _begun(text: str, start: int, form: str) -> int:
    """Where the text ends in a beginning of `form`; its length if it does not."""
    at = text.find(form[0], max(start, len(text) - len(form)))
    while at >= 0 and not form.startswith(text[at:]):
        at = text.find(form[0], at + 1)
    return at if at >= 0 else len(text)
