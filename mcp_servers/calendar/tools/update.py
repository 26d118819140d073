"""Draws up the edit that changes one event."""

from dataclasses import replace

from capabilities.errors import EquerryError
from capabilities.text import count, one_line
from mcp_servers.calendar.accounts import Place
from mcp_servers.calendar.edits import occurrences, revising
from mcp_servers.calendar.edits.revising import Extent, Revised, Wish
from mcp_servers.calendar.effects import cards, telling
from mcp_servers.calendar.effects.edit import Card, Edit, Shown, Write
from mcp_servers.calendar.effects.proposal import version
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools.clashes import Clashes
from mcp_servers.calendar.tools.targets import Target
from mcp_servers.kit import dates
from mcp_servers.kit.ical import entries, revisions
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.tools import Call


class Update:
    def __init__(
        self, server: CalendarServer, call: Call, target: Target, wish: Wish, clashes: Clashes
    ) -> None:
        self._server, self._target, self._clashes = server, target, clashes
        self._me = server.accounts.me(target.place.account.name)
        self._wish = replace(
            wish, fields=replace(wish.fields, organiser=a.organiser(self._me, call))
        )
        self._series = target.read(server.zone, to_change=True)
        self._ours = self._me.organises(self._series.lead.component)
        self._here = target.place.calendar.name

    def edit(self, scope: Extent, to: Place | None) -> Edit | None:
        """None if nothing would differ."""
        here = self._target.place
        if to and (to.account, to.calendar.url) == (here.account, here.calendar.url):
            to = None
        self._mind_organiser()
        if scope == "series":
            edit = self._whole(to)
        elif scope == "following":
            edit = self._following(to)
        elif to:
            raise EquerryError(
                "invalid_argument",
                "One occurrence cannot leave its series. Pass scope='series' or 'following'.",
            )
        else:
            edit = self._some()
        same = all(shown.before == shown.after for shown in edit.shown)
        untouched = all(version(write.old) == version(write.new) for write in edit.writes)
        return None if untouched or (same and scope == "occurrence") else edit

    def _some(self) -> Edit:
        series, shown = self._series, []
        for slot in self._target.slots:
            before = self._occurrence(series, slot)
            card = cards.of_event(series, before, self._here, rule=False)
            revised = revising.one(series, before, self._wish, ours=self._ours)
            series = revised.series
            shown.append(self._shown(card, before, revised, "occurrence", self._here))
        return Edit(writes=(self._target.write(series.calendar),), shown=tuple(shown))

    def _whole(self, to: Place | None) -> Edit:
        series, target = self._series, self._target
        before = self._occurrence(series, target.slots[0]) if target.slots else self._meant()
        card = cards.of_event(series, series.typical(before), self._here)
        revised = self._revised(series, before)
        calendar = revised.series.calendar
        shown = self._shown(card, before, revised, "series", (to or target.place).calendar.name)
        if not to:
            return Edit(writes=(target.write(calendar),), shown=(shown,))
        if to.account is target.place.account and not revised.series.lead.attendees:
            # iCloud takes no UID twice in one account, and the old one goes only afterwards.
            occurrences.rename(calendar)
        elif self._ours:
            number = str(revisions.sequence(calendar) + 1)
            for entry in revised.series.entries:
                entry.component.set("SEQUENCE", number)
        writes = Write.adding(to, calendar), target.write(None)
        if telling.by_server(writes[1], self._me, self._server.zone):
            raise EquerryError(
                "invalid_state",
                "The server would take that for a cancellation, and tell the guests. Move it to "
                "the other calendar in your calendar app.",
            )
        return Edit(writes=writes, shown=(shown,))

    def _following(self, to: Place | None) -> Edit:
        target, slot = self._target, self._target.slots[0]
        before = self._occurrence(self._series, slot)
        card = cards.of_event(self._series, self._series.typical(before), self._here)
        staying, rest = revising.following(self._series, slot)
        if not staying:
            return self._whole(to)
        if not (self._ours and rest.master):
            raise EquerryError(
                "invalid_state", "Only its organiser can split a series. Use another `scope`."
            )
        focus = rest.at(slot) if rest.repeats else next(rest.between())
        revised, place = self._revised(rest, focus or before), to or target.place
        writes = Write.adding(place, revised.series.calendar), target.write(staying.calendar)
        shown = self._shown(card, before, revised, "following", place.calendar.name)
        return Edit(writes=writes, shown=(shown,))

    def _revised(self, series: Series, focus: Occurrence) -> Revised:
        revised = revising.whole(series, focus, self._wish, ours=self._ours)
        counts = [
            len(each.overrides) + len(each.excluded | each.excluded_days)
            for each in (series, revised.series)
        ]
        if self._wish.once and series.repeats:
            self._clashes.warnings.append("All other occurrences go, past ones too.")
        elif (lost := counts[0] - counts[1]) > 0:
            self._clashes.warnings.append(f"The new rule drops {count(lost, 'exception')}.")
        return revised

    def _occurrence(self, series: Series, slot: int) -> Occurrence:
        return self._target.found(series, [slot], self._server.now())[0].occurrence

    def _meant(self) -> Occurrence:
        """A new date for a whole series is reckoned from the occurrence that is closest to it."""
        now, text = self._server.now(), self._wish.timing.start
        coming = self._target.found(self._series, [], now)[0].occurrence
        if not text or dates.is_time_alone(text) or dates.weekday_alone(text):
            return coming
        second = replace(self._wish.timing, end=None).applied(coming)[0].second
        around = self._series.nearest(second), self._series.latest(second)
        return min(filter(None, around), key=lambda each: abs(each.begins - second), default=coming)

    def _shown(
        self, card: Card, before: Occurrence, revised: Revised, extent: Extent, calendar: str
    ) -> Shown:
        series, focus = revised
        if not focus:
            raise EquerryError(
                "invalid_argument", "That would leave no occurrence. Delete it instead."
            )
        alone = extent == "occurrence"
        remarks: tuple[str, ...] = ()
        if self._wish.timing or self._wish.repeat:
            own = "" if alone else self._target.item.id
            remarks = self._clashes.remarks([focus] if alone else series.between(focus.begins), own)
        return Shown(
            before=card,
            after=cards.of_event(series, focus, calendar, rule=not alone),
            extent=cards.EXTENTS[extent] * (before.slot is not None),
            remarks=remarks,
        )

    def _mind_organiser(self) -> None:
        """Alarms and whether it blocks are a guest's own; the rest is the organiser's."""
        lead, wish = self._series.lead.component, self._wish
        mine = self._me.among(lead)
        if self._ours or (wish.fields.are_private and not (wish.timing or wish.repeat)):
            return
        organiser = one_line(str(entries.organiser(lead)), 200)
        if mine and self._me.is_scheduled(mine):
            raise EquerryError(
                "denied",
                f"Only {organiser}, who organises it, can change that. Write to them, or answer "
                "with calendar_respond.",
            )
        if not self._me.scheduled or mine:
            said = f"{organiser} organises it. Only your copy changes, and nobody is told."
            self._clashes.warnings.append(said)
