"""Where the big providers keep calendars, so that an address or a host is enough."""

import re
from typing import Any
from urllib.parse import quote

from capabilities import presets
from capabilities.errors import EquerryError

SERVERS = {
    "icloud": "https://caldav.icloud.com/",
    "fastmail": "https://caldav.fastmail.com/.well-known/caldav",
    "google": "https://apidata.googleusercontent.com/caldav/v2/{}/user",
}
NAMES = (*SERVERS, "nextcloud")

_GOOGLE_OAUTH = {
    **(presets.PRESETS["gmail"].oauth or {}),
    "scope": "https://www.googleapis.com/auth/calendar",
}
_NEXTCLOUD = "/remote.php/dav"


def completed(given: dict[str, Any], named: str | None = None) -> dict[str, Any]:
    """A CalDAV account's settings, with what its provider's preset adds."""
    settings = dict(given)
    if re.fullmatch(r"[^:/@]+@[^:/@]+", settings.get("url", "")):
        settings.setdefault("address", settings.pop("url"))
    user = settings.setdefault("user", settings.get("address"))
    if not user:
        raise EquerryError("invalid_argument", "Pass --url and --user, or --address, or --ics.")
    address, url = settings.get("address", user), settings.get("url")
    provider = named or presets.provider_of(url or address)
    provider = "google" if provider == "gmail" else provider
    if provider in SERVERS and not (named and url):
        url = SERVERS[provider].format(quote(address, safe="@"))
    elif provider == "nextcloud" and url and "/remote.php/" not in url:
        url = re.sub(r"/(?:index\.php|apps)/.*", "", url).rstrip("/") + _NEXTCLOUD
    elif provider in presets.PRESETS and provider not in SERVERS:
        raise EquerryError(
            "invalid_argument",
            "This provider has no CalDAV. Publish the calendar there, and pass its link as --ics.",
        )
    if not url and ("@" not in address or provider == "nextcloud"):
        raise EquerryError("invalid_argument", "Pass the server's host or URL as --url.")
    settings["url"] = url = url or address.rpartition("@")[2]
    google = provider == "google" or url.startswith(SERVERS["google"].partition("{")[0])
    if "oauth" in given:
        settings["oauth"] = presets.whole_oauth(_GOOGLE_OAUTH if google else None, given["oauth"])
    elif google:
        raise EquerryError(
            "invalid_argument",
            "Google Calendar takes no passwords: sign in with --oauth-client-id, or pass its "
            "secret iCal address as --ics to read only. See docs/calendar.md.",
        )
    return settings


def feed_shown(location: str) -> str | None:
    """A feed's address without its secret parts; None for a path."""
    found = re.match(r"(?i)([a-z]+://)(?:[^/?#]*@)?([^/?#]*)", location)
    if found and not re.fullmatch(r"(?:[^:]+|\[.*\])(?::\d*)?", found[2]):
        raise EquerryError(
            "invalid_argument",
            "That address cannot be read. In a password, write / as %2F, ? as %3F and # as %23.",
        )
    return f"{found[1]}{found[2]}/…" if found else None
