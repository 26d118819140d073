"""Takes the secrets out of a server's launch settings, and puts them back to start it."""

import json
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from capabilities.errors import EquerryError
from capabilities.sources import PluggedServer

_SLOT = re.compile(r"\$\{vault:(\d+)\}")
_AUTH = r"auth(?!ors?(?![a-z]))"
_NAMED = rf"[\w.-]*(?:key|token|secret|pass|pwd|credential|{_AUTH}|cookie|\bpat\b|_pat\b)[\w.-]*"
# These say where a secret is, or what kind it is.
_HARMLESS = re.compile(r"(?i)[/~].*|\.{1,2}/.*|true|false|\d{1,5}|", re.DOTALL)
# One such key in 64 starts with a slash, as a path does.
_BASE64 = re.compile(r"(?=.*(?:[A-Z][^A-Z]*){6})[A-Za-z0-9+/]{32,}=*")
_SCHEME = re.compile(r"(?i)((?:bearer|basic|token) +)?(.*)", re.DOTALL)
_RANDOM = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{20,}")


def hidden(server: PluggedServer) -> tuple[PluggedServer, str]:
    """The settings for the config file, and the vault's entry."""
    values: list[str] = []

    def slot(value: str) -> str:
        scheme, secret = _SCHEME.findall(value)[0]
        values.append(secret)
        return f"{scheme}${{vault:{len(values)}}}"

    def of_url(url: str) -> str:
        try:
            parts = urlsplit(url)
        except ValueError:
            return slot(url)
        if not (
            parts.password or parts.query or _RANDOM.search(parts.path + (parts.username or ""))
        ):
            return url
        url = re.sub(r"(?<=://)([^/:@]*:)?([^/]+)(?=@)", lambda m: (m[1] or "") + slot(m[2]), url)
        url = re.sub(rf"(?i)([?&]{_NAMED}=)([^&#]+)", lambda m: m[1] + slot(m[2]), url)
        return re.sub(rf"(?<=[/=]){_RANDOM.pattern}", lambda m: slot(m[0]), url)

    def of_value(name: str, value: str) -> str:
        if _HARMLESS.fullmatch(value) and not _BASE64.fullmatch(value):
            return value
        if re.match(r"[\w+.-]+://", value):
            return of_url(value)
        holds = re.search(f"(?i){_NAMED}[\"']?\\s*[=:]", value) or _RANDOM.search(value)
        return slot(value) if holds or re.search(f"(?i){_NAMED}", name) else value

    def of_argument(before: str, argument: str) -> str:
        if pair := re.fullmatch(r"([\w.-]+(?:=|: ?))(?!//)(.*)", argument, re.DOTALL):
            return pair[1] + of_value(pair[1], pair[2])
        flag = before if re.fullmatch(r"-[\w-]+", before) and argument[:1] != "-" else ""
        # A package's name can look random, and must stay readable.
        bare = not flag and "://" not in argument and not _RANDOM.fullmatch(argument)
        return argument if bare or flag in ("-y", "-m", "-c") else of_value(flag, argument)

    line = server.command
    update = {
        "command": (*line[:1], *map(of_argument, line, line[1:])),
        "url": server.url and of_url(server.url),
        "env": {name: of_value(name, value) for name, value in server.env.items()},
        "headers": {name: of_value(name, value) for name, value in server.headers.items()},
    }
    return server.model_copy(update=update), json.dumps({"values": values}) if values else ""


def revealed(server: PluggedServer, entry: str | None) -> PluggedServer:
    values: list[str] = json.loads(entry)["values"] if entry else []

    def value(slot: re.Match[str]) -> str:
        if not 0 < int(slot[1]) <= len(values):
            raise EquerryError("not_found", f"The vault has no {slot[0]}. Add the server again.")
        return values[int(slot[1]) - 1]

    return _mapped(server, lambda text: _SLOT.sub(value, text))


def _mapped(server: PluggedServer, each: Callable[[str], str]) -> PluggedServer:
    update = {
        "command": tuple(map(each, server.command)),
        "url": server.url and each(server.url),
        "env": {name: each(value) for name, value in server.env.items()},
        "headers": {name: each(value) for name, value in server.headers.items()},
    }
    return server.model_copy(update=update)
