"""From what the owner gave to the settings of a source, for the command and the app alike."""

import os
from typing import Any
from urllib.parse import unquote

from capabilities import calendar_presets, presets
from capabilities.errors import EquerryError

Settings = dict[str, Any]


def given_only(options: Settings) -> Settings:
    return {name: value for name, value in options.items() if value is not None}


def resolved(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def account(options: Settings) -> Settings:
    """Those that were given, with the ones for OAuth put together."""
    given = given_only(options)
    oauth = {key[6:]: given.pop(key) for key in list(given) if key.startswith("oauth_")}
    return given | ({"oauth": oauth} if oauth else {})


def mail(given: Settings, preset: str | None) -> Settings:
    if "maildir" in given:
        if "imap" in given:
            raise EquerryError("invalid_argument", "Pass either --imap or --maildir, not both.")
        given = given | {"maildir": resolved(given["maildir"])}
    return presets.completed(given, preset) | {"kind": "mail"}


def calendar(given: Settings, preset: str | None) -> Settings:
    return calendar_presets.completed(given, preset) | {"kind": "calendar"}


def published(given: Settings) -> tuple[Settings, Settings]:
    """A calendar in .ics form, and its secret if it has one: a feed's whole address."""
    place = given["ics"]
    if place.startswith("file:///"):
        place = unquote(place.removeprefix("file://"))
    shown = calendar_presets.feed_shown(place)
    source = given | {"kind": "calendar", "ics": shown or resolved(place)}
    return source, {"secret": place} if shown else {}


def model(given: Settings) -> Settings:
    folder = resolved(given["model"])
    on_disk = given["provider"] == "embedded" and os.path.isdir(folder)
    return given_only(given | ({"model": folder} if on_disk else {}))
