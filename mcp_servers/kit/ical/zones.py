"""Finds the time zone that a name stands for, in any of the ways that programs name them."""

import re
import zoneinfo
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache, lru_cache

# As people mean them: "EST" in July is New York's summer time.
_SHORT = {
    "America/New_York": "est edt et eastern",
    "America/Chicago": "cst cdt ct central",
    "America/Denver": "mst mdt mt mountain",
    "America/Los_Angeles": "pst pdt pt pacific",
    "America/Anchorage": "akst akdt",
    "Europe/London": "bst british uk",
    "Europe/Berlin": "cet cest mez mesz mitteleuropäische",
    "Europe/Athens": "eet eest",
    "Europe/Moscow": "msk",
    "Australia/Perth": "awst",
    "Australia/Adelaide": "acst acdt",
    "Asia/Tokyo": "jst",
    "Asia/Seoul": "kst",
    "Asia/Hong_Kong": "hkt",
    "Asia/Singapore": "sgt",
    "Australia/Sydney": "aest aedt",
    "Pacific/Auckland": "nzst nzdt",
}
_PLAIN = r"\b(?:standard|daylight|summer|savings?|time|(?:sommer|normal)?zeit)\b|\(.*?\)|\s\d+$"
_OFFSET = re.compile(r"(?:(?:utc|gmt) ?)?([+-])(\d\d?)(?:[:.]?(\d\d))?")
# Windows shows some zones by places that the zone database does not list.
_PLACES = {
    "beijing": "Asia/Shanghai",
    "brasilia": "America/Sao_Paulo",
    "mumbai": "Asia/Kolkata",
    "new delhi": "Asia/Kolkata",
    "wellington": "Pacific/Auckland",
    "central european": "Europe/Berlin",
    "eastern european": "Europe/Athens",
    "western european": "Europe/Lisbon",
    "australian eastern": "Australia/Sydney",
    "baja california": "America/Tijuana",
    "indiana": "America/Indiana/Indianapolis",
}


@lru_cache(1024)
def listed(name: str) -> tzinfo | None:
    """A zone of the IANA database, by its name or by a path that ends with that."""
    steps = re.sub(" ", "_", name.strip().lower()[-200:]).split("/")
    endings = ("/".join(steps[first:]) for first in range(len(steps)))
    key = next((_database()[each] for each in endings if each in _database()), None)
    return zoneinfo.ZoneInfo(key) if key else None


@lru_cache(1024)
def named(name: str) -> tzinfo | None:
    """Also by a Windows name or caption, a city, an abbreviation or an offset."""
    key = " ".join(name.lower().replace("\\", "").strip("'\" ").split())[:200]
    if key in ("z", "utc", "gmt", "coordinated universal time", "greenwich mean time"):
        return UTC
    path = re.sub("^([a-z]+)-(?=[a-z])", r"\1/", key)
    if "/" in path and (zone := listed(path)):
        return zone
    bare = " ".join(re.sub(_PLAIN, " ", key).split())
    places = (" ".join(each.split()) for each in re.split("[,/;:]", _OFFSET.sub(",", bare)))
    for each in (key, re.sub(r"\s\d+$", "", key), bare, *places, *re.findall(r"\((\w+)\)", key)):
        if each in _other_names():
            return zoneinfo.ZoneInfo(_other_names()[each])
    if (offset := _OFFSET.search(key)) and int(offset[2]) < 24:
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0) % 60)
        return timezone(-ahead if offset[1] == "-" else ahead)
    return listed(key)


@cache
def _database() -> dict[str, str]:
    return {key.lower(): key for key in zoneinfo.available_timezones() - {"localtime"}}


@cache
def _other_names() -> dict[str, str]:
    from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

    regions = (key for key in sorted(_database().values()) if "/" in key and "Etc/" not in key)
    names = {key.rpartition("/")[2].lower().replace("_", " "): key for key in regions}
    for name, key in WINDOWS_TO_OLSON.items():
        names.setdefault(name.lower().replace(" standard time", ""), key)
        names[name.lower()] = key
    names |= {name: key for key, short in _SHORT.items() for name in short.split()} | _PLACES
    return {name: key for name, key in names.items() if key.lower() in _database()}
