"""What runs by itself: routines, scheduled jobs and reminders."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from capabilities.trace import Line, Tone
from tui import routines, schedules
from tui.app import routine_dialogs as dialogs
from tui.app.lines import cell, text
from tui.app.pages.listing import Entry, ListingPage, Record, entry, heading, remark, when
from tui.app.previews.cards import labelled
from tui.app.sheet import Row, rows_of

_STATES: dict[str, tuple[str, Tone]] = {
    "on": ("● on", "good"),
    "off": ("○ off", "quiet"),
    "on, stuck": ("! stuck", "bad"),
    "broken": ("! broken", "bad"),
}
_GUTTER = 9


def _key(key: str, action: str, words: str, tooltip: str, *, show: bool = True) -> Binding:
    return Binding(key, action, words, show, id=f"routines.{action}", tooltip=tooltip)


class RoutinesPage(ListingPage):
    TITLE = "Routines"
    FOLLOWS = ("job_status", "schedule_added", "schedule_removed", "standing_revoked")
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("space", "switch", "On/off", "Switch this routine on or off"),
        _key("s", "settings", "Set", "Fill in its settings"),
        _key("d", "dry_run", "Try", "A dry run: see what it would do now"),
        _key("n", "describe", "New", "Describe a new routine in plain words"),
        _key("a", "add", "Remind", "Add a reminder or a scheduled job"),
        _key("r", "run", "Run now", "Run this routine now", show=False),
        _key("e", "edit", "Edit", "Edit its file", show=False),
        _key("x,delete", "remove", "Remove", "Remove this", show=False),
    ]

    async def entries(self) -> Iterable[Entry]:
        found, timed = await asyncio.gather(*map(self.link.get, ("routines", "schedules")))
        none = remark("None. Press a, or ask “Remind me at eight to …”.")
        return [
            heading("Reminders and scheduled jobs", first=True),
            *(list(map(_schedule, timed)) or [none]),
            heading("Routines"),
            *map(_routine, found),
        ]

    async def details(self, record: Record) -> Sequence[Row]:
        if "schedule" in record:
            return [*rows_of(schedules.lines(record)), Row(text("Press x to remove it.", "quiet"))]
        if record["trigger"] is None:
            return rows_of([Line(record["problem"] or "", "bad"), Line("Press e to mend it.")])
        return _about(await self.link.get("routines", record["routine"]))

    def possible(self, record: Record) -> Mapping[str, object]:
        filed, sound = "routine" in record, record.get("trigger")
        doable = dict.fromkeys(("settings", "dry_run", "run"), sound)
        return doable | {"switch": sound or record.get("on"), "edit": filed, "remove": record}

    def action_switch(self) -> None:
        self.act(dialogs.switch(self.frame, self.chosen))

    def action_settings(self) -> None:
        self.act(dialogs.fill_in(self.frame, self.chosen["routine"]))

    def action_edit(self) -> None:
        self.act(dialogs.edit(self.frame, self.chosen["routine"]))

    def action_describe(self) -> None:
        self.act(dialogs.describe(self.frame))

    def action_add(self) -> None:
        self.act(dialogs.add_schedule(self.frame))

    def action_dry_run(self) -> None:
        self.act(self._dry_run(self.chosen))

    def action_run(self) -> None:
        self.act(self._run(self.chosen))

    def action_remove(self) -> None:
        self.act(self._remove(self.chosen))

    async def _dry_run(self, routine: Record) -> None:
        if await dialogs.made_ready(self.frame, routine):
            self.frame.tell(f"Trying {routine['routine']}. Nothing will be changed.")
            started = await self.link.post("routines", routine["routine"], "dry-run")
            job = await dialogs.finished(self.link, started["job"])
            failed = [Line(job["answer"] or "", "bad")] * (job["status"] != "succeeded")
            rows = rows_of([*failed, *routines.dry_run(job)])
            await self.read(f"A dry run of {routine['routine']}", rows)

    async def _run(self, routine: Record) -> None:
        name, about = routine["routine"], [routine["description"]]
        notes = "Any standing approval that it has will be used."
        if await dialogs.made_ready(self.frame, routine) and await self.agreed(
            "Run this now?", name, [*about, notes], "run it"
        ):
            await self.frame.chat.open((await self.link.post("routines", name, "run"))["job"])

    async def _remove(self, record: Record) -> None:
        if "schedule" in record:
            said = [record["goal"], record["words"]]
            if await self.agreed("Remove this?", f"A {record['kind']}", said, "remove"):
                await self.link.post("schedules", record["schedule"], "remove")
            return
        fate = "It goes back to how it came." if record["shipped"] else "This cannot be undone."
        said = [f"It is switched off, and its file is deleted. {fate}"]
        if await self.agreed("Remove this routine?", record["routine"], said, "remove"):
            await self.link.post("routines", record["routine"], "remove")


def _schedule(each: Record) -> Entry:
    gutter = text(each["kind"].ljust(_GUTTER), "bad" if each["problem"] else "quiet")
    right = "repeats · " * each["repeats"] + (when(each["next"]) if each["next"] else "")
    return entry(f"schedule {each['schedule']}", each, gutter, cell(each["goal"], width=300), right)


def _routine(each: Record) -> Entry:
    words, tone = _STATES[routines.state(each)]
    said = cell(each["routine"], "strong") + "  " + cell(each["description"], "quiet", 300)
    right = when(each["next"]) if each["next"] else ""
    return entry(f"routine {each['routine']}", each, text(words.ljust(_GUTTER), tone), said, right)


def _about(routine: Record) -> list[Row]:
    told = [Line(routine["description"]), Line(routine["problem"] or "", "bad")]
    if routine["unset"]:
        told.append(Line(f"It needs settings first: {', '.join(routine['unset'])}.", "heed"))
    facts = routines.facts(routine)
    facts["Allowed"] = "; ".join(rule["words"] for rule in routine["standing"])
    rows = [*rows_of(line for line in told if line.text), Row()]
    rows += labelled({label: cell(said) for label, said in facts.items() if said})
    rows += heading("Last runs").rows if routine["runs"] else []
    for job in routine["runs"]:
        ran = f"{when(job['created'])}{', late' * job['late']}  "
        said = cell(
            job["answer"] or job["status"], "bad" if job["status"] == "failed" else "plain", 300
        )
        rows.append(Row(said, text(ran, "quiet"), cell("")))
    return rows
