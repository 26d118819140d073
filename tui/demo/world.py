"""A made-up week in the life of a freelance designer, dated around today."""

import re
import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid, parseaddr
from pathlib import Path
from typing import Any

from tui.demo import papers

USER = "robin"
ADDRESS = "robin@vale.example"

WELCOME = (
    "In this made-up world you are Robin Vale, a freelance designer with a few documents, a "
    "mailbox and a calendar. No mail leaves this machine, and all of it goes when you quit."
)
SUGGESTIONS = (
    "What's on tomorrow?",
    "How much notice do I have to give on the flat?",
    "Find the mail about the boiler.",
    "Tell Kim that the logo drafts will be ready on Monday.",
    "Put lunch with Tom in my calendar on Thursday at 1pm.",
    "Save a note called ideas.md: try a hand-drawn map for the brochure.",
)

_ROBIN = f"Robin Vale <{ADDRESS}>"
_WEEK, _ERRANDS = (
    tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("week.toml", "errands.toml")
)


def dated(text: str, now: datetime) -> str:
    """Fills in `{day +3}` and its like. Those that allow several spellings are for patterns."""

    def fill(found: re.Match[str]) -> str:
        day = now + timedelta(int(found[2]))
        number, month = f"{day.day}(?:st|nd|rd|th)?", f"{day:%b}"
        return {
            "day": f"{day:%A} {day.day} {day:%B}",
            "date": f"{day:%Y-%m-%d}",
            "weekday": f"{day:%A}",
            "dayonly": rf"(?:\b{number} (?:of )?{month}|{month}\w*\.? {number}\b|{day:%Y-%m-%d})",
        }[found[1]]

    def coming(found: re.Match[str]) -> str:
        """Said on a Friday, "Friday" may be today or in a week."""
        days = (now + timedelta(ahead) for ahead in range(8))
        return "(?:" + "|".join(f"{d:%Y-%m-%d}" for d in days if f"{d:%A}" == found[1]) + ")"

    text = re.sub(r"\{coming ((?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)\}", coming, text)
    return re.sub(r"\{(day|date|weekday|dayonly) ([+-]\d{1,5})\}", fill, text)


def documents(now: datetime, errands: bool = False) -> dict[str, str]:
    given = _WEEK["documents"] | (_ERRANDS["documents"] if errands else {})
    return {name: dated(text, now) for name, text in given.items()}


def pictures(now: datetime) -> Iterator[tuple[str, bytes, datetime]]:
    """They belong to the errands. Each comes with when it was saved."""
    for name, days in _ERRANDS["pictures"].items():
        yield name, papers.picture(days), now - timedelta(days)


def mail(now: datetime, errands: bool = False) -> Iterator[tuple[str, bytes, bool]]:
    return (letter(given, now) for given in _WEEK["mail"] + _ERRANDS["mail"] * errands)


def letter(given: dict[str, Any], now: datetime) -> tuple[str, bytes, bool]:
    """A message with its folder, and whether it is unread."""
    hours = given["hours_ago"]
    message = EmailMessage(SMTP)
    message["From"], message["To"] = given["from"], given.get("to", _ROBIN)
    message["Subject"] = given["subject"]
    message["Date"] = format_datetime(now - timedelta(hours=hours, minutes=hours * 7 % 60))
    message["Message-ID"] = make_msgid(domain="mail.example")
    message.set_content(dated(given["body"], now))
    if given.get("list"):
        domain = parseaddr(given["from"])[1].partition("@")[2]
        message["List-Id"], message["List-Unsubscribe"] = f"<{domain}>", f"<mailto:stop@{domain}>"
    for name, text in given.get("attachments", {}).items():
        data = papers.content(name, dated(text, now))
        message.add_attachment(data, "application", "pdf", filename=name)
    return "Sent" if "to" in given else "INBOX", message.as_bytes(), given.get("unread", hours < 30)


def events(now: datetime, errands: bool = False) -> Iterator[dict[str, Any]]:
    week = [
        (-3, 10.0, 1.5, "Meeting at Harbour Bakery", "Quay Street 8"),
        (-1, 14.0, 1.0, "Portfolio review", ""),
        (0, 9.5, 3.0, "Sketch the bakery logo", ""),
        (0, 17.0, 0.5, "Call the accountant", ""),
        (1, 9.0, 0.5, "Call with Kim about the sign", ""),
        (1, 12.5, 1.0, "Lunch with Marco", "Café Linde"),
        (1, 18.5, 1.5, "Pottery class", "Old Mill Studio"),
        (2, 11.0, 1.0, "Pick up paper samples", "Ruiz Print"),
        (5, 19.0, 2.5, "Lena's birthday dinner", "Osteria Nonna"),
    ]
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for days, hour, hours, title, place in week:
        start = midnight + timedelta(days, hours=hour)
        event = {"summary": title, "dtstart": start, "dtend": start + timedelta(hours=hours)}
        weekly = {"rrule": {"FREQ": "WEEKLY"}} if "class" in title else {}
        yield {**event, **weekly, **({"location": place} if place else {})}
    for given in _ERRANDS["events"] * errands:
        start = midnight + timedelta(given["days"], hours=given["hour"])
        event = {"summary": given["title"], "dtstart": start, "dtend": start + timedelta(hours=1)}
        guests = [f"mailto:{address}" for address in given["guests"]]
        yield {**event, "organizer": f"mailto:{ADDRESS}", "attendee": guests}
    trip = now.date() + timedelta(9)
    yield {"summary": "Design fair in Ghent", "dtstart": trip, "dtend": trip + timedelta(2)}
