"""The schedule server. Each part of a change adds or removes one entry, so its inverse does the
other."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from assistant.config import ConfigFile
from assistant.inside import Asking, InsideServer
from assistant.journal import Journal
from assistant.memory.reach import Reach
from assistant.schedules.keeping import Schedules
from assistant.schedules.schedule import Schedule
from assistant.schedules.timing import moment_words
from assistant.schedules.tools import box
from capabilities import schedules, wire
from capabilities.changes import Change, Part, Receipt
from capabilities.grants import Caller, require
from capabilities.text import one_line

_RUNS_SHOWN = 3


class ScheduleServer(InsideServer):
    name, box = schedules.SERVER, box

    def __init__(
        self,
        data: Path,
        journal: Journal,
        config: ConfigFile,
        kept: Schedules,
        reach: Callable[[Caller], Reach],
    ) -> None:
        super().__init__(journal, data)
        self.config, self.kept, self.reach = config, kept, reach

    def change(self, each: Schedule, *, adds: bool) -> Change:
        part = Part(
            server=self.name,
            action="add" if adds else "remove",
            sources=(schedules.SOURCE,),
            target=each.id,
            version=None if adds else each.version,
            payload={"schedule": each.model_dump(mode="json")},
        )
        zone, timing = self.config.current.zone, each.timing
        lines = [f"{'+' if adds else '-'} {one_line(each.text)}", f"  {timing.words(zone)}"]
        if adds and timing.repeats:
            runs = islice(timing.runs(timing.after(each.created, zone), zone), _RUNS_SHOWN)
            lines += [f"  {moment_words(run, zone)}" for run in runs] + ["  and so on"]
        summary = self._told(each, "Set" if adds else "Cancel")
        return Change(summary=summary, preview="\n".join(lines), parts=(part,))

    async def settle(self, name: str, call: Asking, part: Part) -> Receipt:
        require(call.scope, self.name, "change", part.sources)
        each, adds = Schedule.model_validate(part.payload["schedule"]), part.action == "add"
        if name == wire.APPLY:
            if self.kept.all.get(each.id) != (None if adds else each):
                state = "is set already" if adds else "has run or been removed since"
                return Receipt(status="stale", text=f"Not done: the {each.noun} {each.id} {state}.")
            (self.kept.add if adds else self.kept.remove)(each)
        # One that runs once is gone as soon as it has.
        ran = not each.timing.repeats and self.journal.jobs.started_by(each.origin, 1)
        if bool(self.journal.schedules.body(each.id) or ran) != adds:
            return Receipt(status="failed", text=f"It was interrupted, and no {each.noun} changed.")
        return Receipt(
            status="done",
            text=self._told(each, "Set" if adds else "Cancelled"),
            output={"schedule": each.id},
            inverse=self.change(each, adds=not adds),
        )

    def _told(self, each: Schedule, verb: str) -> str:
        """The caller hears this with no mark on it, so what may be outside text is not quoted."""
        quoted = f" “{one_line(each.text, 80)}”" * (not each.labels)
        return f"{verb} the {each.noun}{quoted}: {each.timing.words(self.config.last_good.zone)}"
