"""Sets what an event says, other than its times. Lines that were not asked about stay."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from mcp_servers.calendar.edits import lengths
from mcp_servers.kit.ical import entries
from mcp_servers.kit.ical.entries import Attendee
from mcp_servers.kit.ical.lines import Component, Line
from mcp_servers.kit.ical.times import Length

# Other programs show these in place of the plain text, so they must not outlive it.
_SHADOWS = {
    "SUMMARY": (),
    "LOCATION": ("X-APPLE-STRUCTURED-LOCATION", "GEO"),
    "DESCRIPTION": ("X-ALT-DESC",),
}


@dataclass(frozen=True)
class Fields:
    """None leaves a field as it is."""

    title: str | None = None
    location: str | None = None
    description: str | None = None
    busy: bool | None = None
    # How long before the start each rings.
    alarms: Sequence[Length] | None = None
    # All the guests, or some to add, or some to drop.
    attendees: Sequence[Attendee] | None = None
    invite: Sequence[Attendee] = ()
    uninvite: Sequence[Attendee] = ()
    # The owner, for an event that gets its first guest.
    organiser: str | None = None

    def put_on(self, component: Component, like: Component | None = None) -> None:
        """With `like`, only where the component does not differ from that one."""

        def follows(*names: str) -> bool:
            return like is None or all(component.text(name) == like.text(name) for name in names)

        texts = (self.title, self.location, self.description)
        for name, text in zip(_SHADOWS, texts, strict=True):
            if text is not None and follows(name) and text.strip() != component.text(name):
                old = component.get(name) or Line.of(name, "")
                new = old._replace(value=Line.saying(name, text).value).having(ALTREP=None)
                component.put(name, *[new] * bool(text.strip()))
                component.drop(*_SHADOWS[name])
        if self.busy is not None and follows("TRANSP"):
            component.set("TRANSP", "OPAQUE" if self.busy else "TRANSPARENT")
            if component.get("X-MICROSOFT-CDO-BUSYSTATUS"):
                component.set("X-MICROSOFT-CDO-BUSYSTATUS", "BUSY" if self.busy else "FREE")
        if self.alarms is not None:
            others = [child for child in component.children if child.name != "VALARM"]
            component.children = others + list(map(_alarm, dict.fromkeys(self.alarms)))
        if self.attendees is not None or self.invite or self.uninvite:
            self._put_guests(component)

    def _put_guests(self, component: Component) -> None:
        organiser = entries.organiser(component)
        present = {each.key: each for each in entries.attendees(component)}
        wanted = {each.key: each for each in (*(self.attendees or ()), *self.invite)}
        if self.attendees is not None:
            kept = {*wanted, organiser and organiser.key}
            present = {key: each for key, each in present.items() if key in kept}
        present |= {key: each for key, each in wanted.items() if key not in present}
        leaving = {each.key for each in self.uninvite}
        guests = [each.line for key, each in present.items() if key not in leaving]
        if guests and self.organiser and not organiser:
            component.set("ORGANIZER", _mailto(self.organiser))
        component.put("ATTENDEE", *guests)


def guest(address: str, name: str = "") -> Attendee:
    line = Line.of("ATTENDEE", _mailto(address), CN=name, PARTSTAT="NEEDS-ACTION", RSVP="TRUE")
    return Attendee(line)


def ask_again(component: Component) -> None:
    """An answer was for the old time."""
    organiser = entries.organiser(component)
    component.put(
        "ATTENDEE",
        *(
            each.line
            if each.answer == "needs-action" or (organiser and each.key == organiser.key)
            else each.line.having(PARTSTAT="NEEDS-ACTION", RSVP="TRUE")
            for each in entries.attendees(component)
        ),
    )


def _mailto(address: str) -> str:
    return "mailto:" + quote(address, safe="@+!$&'*=/_~")


def _alarm(before: Length) -> Component:
    trigger = lengths.written(Length(-abs(before.days), -abs(before.seconds)))
    values = {"ACTION": "DISPLAY", "DESCRIPTION": "Reminder", "TRIGGER": trigger}
    return Component("VALARM", [Line.of(*pair) for pair in values.items()])
