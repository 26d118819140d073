"""The weather from Open-Meteo: one request finds the place, and another gets its forecast."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.sources import Web
from capabilities.text import one_line, some
from mcp_servers.kit.tools import Answer
from mcp_servers.kit.words import fold
from mcp_servers.web.request import Reply, Request, with_query

MAX_DAYS = 16
_PLACES, _FORECASTS = "https://geocoding-api.open-meteo.com", "https://api.open-meteo.com"
_COORDINATES = re.compile(r"(-?\d{1,2}(?:\.\d+)?)°? *[, ] *(-?\d{1,3}(?:\.\d+)?)°?")
_DAILY = {
    "low": "temperature_2m_min",
    "high": "temperature_2m_max",
    "precipitation_mm": "precipitation_sum",
    "precipitation_percent": "precipitation_probability_max",
    "wind_kmh": "wind_speed_10m_max",
}
# The WMO's codes.
_SKIES = {
    0: "clear",
    1: "mainly clear",
    2: "partly cloudy",
    3: "overcast",
    45: "fog",
    48: "fog",
    51: "light drizzle",
    53: "drizzle",
    55: "dense drizzle",
    61: "light rain",
    63: "rain",
    65: "heavy rain",
    71: "light snow",
    73: "snow",
    75: "heavy snow",
    77: "snow grains",
    80: "light showers",
    81: "showers",
    82: "violent showers",
    95: "thunderstorm",
    **dict.fromkeys((56, 57), "freezing drizzle"),
    **dict.fromkeys((66, 67), "freezing rain"),
    **dict.fromkeys((85, 86), "snow showers"),
    **dict.fromkeys((96, 99), "thunderstorm with hail"),
}
_SHORT = {"uk": "gb", "usa": "us"}


class Day(Record):
    date: date
    sky: str
    low: float | None = None
    high: float | None = None
    precipitation_mm: float | None = None
    precipitation_percent: float | None = None
    wind_kmh: float | None = None


class Forecast(Answer):
    place: str
    temperature_unit: str
    now: str
    days: list[Day]

    def words(self) -> str:
        lines = [f"{self.place}: now {self.now}."]
        for day in self.days:
            parts = [day.sky]
            if day.low is not None and day.high is not None:
                parts.append(f"{day.low:g} to {day.high:g} {self.temperature_unit}")
            if day.precipitation_percent:
                parts.append(f"{day.precipitation_percent:g}% chance of precipitation")
            lines.append(f"{day.date:%A} {day.date}: {', '.join(parts)}")
        return "\n".join(lines)


def request(settings: Web, place: str, days: int, *, fahrenheit: bool) -> Request:
    options = {"place": place, "days": days, "fahrenheit": fahrenheit}
    options["forecasts"] = (settings.weather_url or _FORECASTS).rstrip("/")
    if found := _COORDINATES.fullmatch(place):
        return _forecast(options, found[1], found[2])
    # It searches names alone, so a country after a comma is matched here.
    name = place.partition(",")[0].strip()
    places = (settings.places_url or _PLACES).rstrip("/")
    url = with_query(f"{places}/v1/search", name=name, count=100)
    return Request(purpose="weather", url=url, options=options | {"finds": True})


def _forecast(options: dict[str, Any], latitude: object, longitude: object) -> Request:
    url = with_query(
        f"{options['forecasts']}/v1/forecast",
        latitude=latitude,
        longitude=longitude,
        current="temperature_2m,weather_code",
        daily=",".join(["weather_code", *_DAILY.values()]),
        forecast_days=MAX_DAYS,
        timezone="auto",
        temperature_unit="fahrenheit" if options["fahrenheit"] else "celsius",
    )
    return Request(purpose="weather", url=url, options=options)


def read(asked: Request, reply: Reply, get: Callable[[Request], Reply]) -> Forecast:
    place, notes = asked.options["place"], ["Weather data by Open-Meteo.com."]
    if asked.options.get("finds"):
        best, *others = _places(place, _said(reply).get("results", []))
        alike = [_name(each) for each in others if each["name"] == best["name"]]
        notes += [f"Other places so named: {some(alike, 3)}."] * bool(alike)
        place, reply = (
            _name(best),
            get(_forecast(asked.options, best["latitude"], best["longitude"])),
        )
    said = _said(reply)
    daily, now, unit = said["daily"], said["current"], said["current_units"]["temperature_2m"]
    days = [
        Day(
            date=day,
            sky=_sky(daily["weather_code"][n]),
            **{k: daily[v][n] for k, v in _DAILY.items()},
        )
        for n, day in enumerate(daily["time"][: asked.options["days"]])
    ]
    return Forecast(
        place=place,
        temperature_unit=unit,
        now=f"{now['temperature_2m']:g} {unit}, {_sky(now['weather_code'])}",
        days=days,
        note=" ".join(notes),
    )


def _said(reply: Reply) -> dict[str, Any]:
    said = reply.json()
    reply.require_success(said.get("reason", ""))
    return said


def _places(place: str, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    wanted = [fold(each).strip(" .") for each in place.split(",")[1:] if each.strip()]

    def fits(each: dict[str, Any]) -> bool:
        known = [fold(each.get(key, "")) for key in ("country", "country_code", "admin1", "admin2")]
        return all(_SHORT.get(word, word) in known for word in wanted)

    if fitting := list(filter(fits, found)):
        return fitting
    advice = f"There are: {some([*map(_name, found)])}." if found else "Name a town nearby."
    raise EquerryError("not_found", f"No place is named {one_line(place, 80)}. {advice}")


def _name(place: dict[str, Any]) -> str:
    names = (place.get(key) for key in ("name", "admin1", "country"))
    return one_line(", ".join(dict.fromkeys(filter(None, names))), 120)


def _sky(code: int | None) -> str:
    return _SKIES.get(-1 if code is None else code, "unknown")
