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

    @property
    def are_private(self) -> bool:
        """Whether they set only what is the owner's own business."""
        public = self.title, self.location, self.description, self.attendees
        return all(each is None for each in public) and not (self.invite or self.uninvite)

    def put_on(
        self, component: Component, master: Component | None = None, *, only_alike: bool = False
    ) -> None:
        """With `only_alike`, only where the component does not differ from its master."""

        def follows(name: str) -> bool:
            return not (only_alike and master) or component.text(name) == master.text(name)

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
            # An override that names nobody has the people of its series.
            if master and not (component.get("ATTENDEE") or component.get("ORGANIZER")):
                component.lines += master.all("ORGANIZER") + master.all("ATTENDEE")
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


def with_answers(calendar: Component, before: Component, after: Component) -> Component:
    """Give it the answers that came between `before` and `after`, where they were for its time."""

    def people(whole: Component) -> dict[tuple[str, str], Attendee]:
        events = whole.inside("VEVENT")
        return {
            (e.text("DTSTART"), each.key): each for e in events for each in entries.attendees(e)
        }

    old = people(before)
    new = {
        key: each
        for key, each in people(after).items()
        if key in old and each.answer != old[key].answer
    }
    for event in calendar.inside("VEVENT"):
        guests = entries.attendees(event)
        event.put("ATTENDEE", *(new.get((event.text("DTSTART"), g.key), g).line for g in guests))
    return calendar


def _mailto(address: str) -> str:
    return "mailto:" + quote(address, safe="@+!$&'*=/_~")


def _alarm(before: Length) -> Component:
    trigger = lengths.written(Length(-abs(before.days), -abs(before.seconds)))
    values = {"ACTION": "DISPLAY", "DESCRIPTION": "Reminder", "TRIGGER": trigger}
    return Component("VALARM", [Line.of(*pair) for pair in values.items()])
