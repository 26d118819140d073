"""Proposes edits, with the other events that their new times run into."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from capabilities.changes import Change
from capabilities.text import count, one_line
from mcp_servers.calendar.agenda import Agenda
from mcp_servers.calendar.effects import proposal
from mcp_servers.calendar.effects.edit import Edit
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.kit import dates
from mcp_servers.kit.ical.series import Occurrence
from mcp_servers.kit.tools import Call

CHECKED = 30
_NAMED = 5


class Clashes:
    """Gathers the warnings of one change. `moving` has the ids of what that change takes away."""

    def __init__(self, server: CalendarServer, call: Call, moving: Collection[str] = ()) -> None:
        self.warnings: list[str] = []
        self._server, self._call, self._moving = server, call, moving
        self._agenda = Agenda(server.accounts, call, None)
        self._titles: dict[str, None] = {}
        self._placed: list[Occurrence] = []

    def remarks(self, occurrences: Iterable[Occurrence], own: str = "") -> tuple[str, ...]:
        """Lines for the preview, about the first of these. `own` is the id of their series, if all
        of that is being changed."""
        found: dict[object, Occurrence] = {}
        first = list(islice(occurrences, CHECKED))
        for mine in (each for each in first if each.entry.busy):
            for other in self._agenda.between(mine.begins, max(mine.ends, mine.begins + 1)):
                ours = (
                    other.item.id == own
                    or other.id in self._moving
                    or other.item.id in self._moving
                )
                if not ours and self._agenda.blocks(other):
                    found[other.id] = other.occurrence
                    self._call.cited.add(other.place.account.name)
            found |= {
                id(o): o for o in self._placed if o.begins < mine.ends and o.ends > mine.begins
            }
        self._placed += (each for each in first[:1] if each.entry.busy)
        zone, lines = self._server.zone, []
        for each in islice(found.values(), _NAMED):
            _, _, start, end, *_ = each
            title = one_line(each.entry.title, 100)
            self._titles[f"“{title}”"] = None
            lines.append(
                f"Clashes with: {title}, {dates.span_words(start.shown(zone), end.shown(zone))}"
            )
        lines += [f"Clashes with: {count(len(found) - _NAMED, 'more event')}"] * (
            len(found) > _NAMED
        )
        past = first and first[0].ends < self._server.now().timestamp()
        return (*lines, *["This is in the past."] * bool(past))

    def change(self, edits: Sequence[Edit]) -> Change:
        clash = [f"It clashes with {one_line(', '.join(self._titles), 300)}."] * bool(self._titles)
        if self._agenda.is_behind():
            clash.append("A calendar's copy is out of date, so a clash may have been missed.")
        return proposal.change(
            self._server.accounts, self._call.scope, edits, [*clash, *self.warnings]
        )
