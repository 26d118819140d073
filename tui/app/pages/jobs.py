"""What ran, under the last 24 hours in figures."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from capabilities.errors import EquerryError
from capabilities.jobs import ENDED, ROUTINE
from capabilities.text import count
from capabilities.trace import Line, Tone
from tui import findings, fixes, waiting_for
from tui.app import charts, routine_dialogs
from tui.app.lines import cell, text
from tui.app.pages.listing import WINDOW, Entry, ListingPage, Record, entry, heading, remark, when
from tui.app.previews.cards import labelled
from tui.app.sheet import Row, Sheet, rows_of
from tui.app.steps import Steps

_STATUSES: dict[str, tuple[str, Tone]] = {
    "queued": ("· queued", "quiet"),
    "running": ("… running", "plain"),
    "waiting_human": ("? waits", "heed"),
    "succeeded": ("✓ done", "good"),
    "failed": ("! failed", "bad"),
    "aborted": ("✗ stopped", "quiet"),
}
# For each filter, its title and what an empty list says.
_FILTERS = {
    None: ("Jobs", "No job has run yet. Press ctrl+l, and ask for something."),
    "open": ("Jobs that run or wait", "None runs or waits. Press f for the next filter."),
    "unsuccessful": ("Jobs that failed or stopped", "None has. Press f to see all."),
}
_MADE = ("done", "partial", "unknown")
_KEYS = {"review": "v", "cancel": "x", "retry": "r", "undo": "u", "chat": "c", "save": "s"}


class JobsPage(ListingPage):
    TITLE = "Jobs"
    FOLLOWS = ("job_created", "job_status", "forgotten", "alert", "alert_cleared")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "do('review')", "Review", id="jobs.review", tooltip="Open its changes"),
        Binding("x", "do('cancel')", "Cancel", id="jobs.cancel", tooltip="Stop this job"),
        Binding("r", "do('retry')", "Retry", id="jobs.retry", tooltip="Try this job again"),
        Binding("u", "do('undo')", "Undo", False, id="jobs.undo", tooltip="Undo all it changed"),
        Binding("c", "do('chat')", "Chat", id="jobs.chat", tooltip="Open its conversation"),
        Binding("s", "do('save')", "Save", False, id="jobs.save", tooltip="Make a routine of it"),
        Binding("f", "filter", "Filter", id="jobs.filter", tooltip="All, open or failed jobs"),
    ]
    DEFAULT_CSS = """
    JobsPage #day { overflow-y: hidden; }
    """

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._day = Sheet(id="day").add_class("card")
        self._day.border_title, self._day.can_focus = "The last 24 hours", False
        self._only: str | None = None
        self._report: dict[str, Any] = {}
        self._counting = self._recount = False

    def compose(self) -> ComposeResult:
        self.on_resize()
        yield self._day
        yield from super().compose()

    async def entries(self) -> Iterable[Entry]:
        self._recount = True
        if not self._counting:
            self._counting = True
            self.run_worker(self._count())
        jobs = await self.link.get("jobs", limit=WINDOW + 1, offset=self.skipped, only=self._only)
        self.list.border_title, empty = _FILTERS[self._only]
        return self.windowed(list(map(_entry, jobs))) or [remark(empty)]

    async def _count(self) -> None:
        """Beside the list, which a busy day's counting must not hold up."""
        while self._recount:
            self._recount = False
            with suppress(EquerryError):
                self._report = await self.link.get("report")
            self.on_resize()
        self._counting = False

    def on_resize(self) -> None:
        tall, rows = 3 if self.app.size.height > 31 else 2, list[Row]()
        if self._report:
            rows = charts.summary(self._report, self.size.width - 6, tall)
            self._day.border_subtitle = charts.figures(self._report)
            self._day.show(rows)
        # Its room is kept from the start, so that the list does not move when the figures come.
        self._day.styles.height = max(len(rows), tall + 2) + 2

    async def details(self, record: Record) -> Sequence[Row]:
        if self._waits(record):
            said = [Line(f"{count(self._waits(record), 'change')} to answer: press v.", "heed")]
        else:
            bad = record["status"] in ("failed", "aborted")
            said = [Line((record["answer"] or "")[:2000], "bad" if bad else "plain")]
        return [*rows_of(line for line in said if line.text), *_facts(record)]

    async def open(self, record: Record) -> None:
        job = await self.link.get("jobs", record["job"])
        steps = Steps()
        for event in job["events"]:
            steps.add(event)
        waits = [Line(f"{count(self._waits(job), 'change')} to answer.", "heed")]
        rows = [
            *rows_of([Line(job["goal"], "strong"), Line("")]),
            *rows_of(waits if self._waits(job) else waiting_for.state_of(job)),
            *rows_of(findings.lines(job, None)),
            *rows_of(fixes.lines(job)),
            *_facts(job),
            *heading("Steps").rows,
        ]
        for step in steps.rows[1:]:
            rows.append(Row(cell(step.said, step.tone, 300), right=cell(step.figure, "quiet")))
            rows += rows_of(step.below, text("  "))
        possible = self._doable(job) | {"undo": any(each["can_undo"] for each in job["changes"])}
        keys = {key: name for name, key in _KEYS.items() if possible[name]}
        if key := await self.read(f"Job {job['job']}", rows, keys):
            await self._do(keys[key], job)

    def _waits(self, job: Record) -> int:
        return sum(each["job"] == job["job"] for each in self.frame.state.waiting.values())

    def _doable(self, job: Record) -> dict[str, object]:
        status, waits = job["status"], self._waits(job)
        again = status in ("failed", "aborted") and _can_rerun(job)
        return {
            "review": waits,
            "cancel": status not in ENDED,
            "retry": (status == "waiting_human" and not waits) or again,
            "undo": status in ENDED,
            "chat": True,
            "save": status == "succeeded" and not (job["origin"] or job["forgotten"]),
        }

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "do":
            return bool(self.chosen and self._doable(self.chosen)[str(parameters[0])])
        return super().check_action(action, parameters)

    def action_do(self, what: str) -> None:
        self.act(self._do(what, self.chosen))

    async def _do(self, what: str, job: Record) -> None:
        id = job["job"]
        if what == "review":
            self.frame.approvals.review(id)
        elif what == "undo":
            await self.frame.approvals.undo(id)
        elif what == "chat":
            await self.frame.chat.open(id)
        elif what == "save":
            await routine_dialogs.keep(self.frame, await self.link.get("jobs", id, "routine"))
        elif what == "cancel":
            await self.link.post("jobs", id, "cancel")
            self.frame.tell("The job was stopped.")
        else:
            await self._retry(await self.link.get("jobs", id))

    async def _retry(self, job: Record) -> None:
        if job["status"] not in ENDED:
            if (job["waits"] or {}).get("kind", "model") == "model":
                await self.link.post("jobs", job["job"], "retry")
            else:
                await self.frame.chat.open(job["job"])
            return
        if made := [each["summary"] for each in job["changes"] if each["status"] in _MADE]:
            summary = "It made these changes, and may propose them again"
            if not await self.agreed("Run it again?", summary, made, "run it again"):
                return
        if (job["origin"] or "").startswith(ROUTINE):
            await self.link.post("routines", job["origin"].removeprefix(ROUTINE), "run")
        else:
            asked = {key: job[key] for key in ("goal", "lane", "model", "persona")}
            await self.link.post("jobs", **asked, follows=job["conversation"])
        self.start_over()

    def action_filter(self) -> None:
        order = list(_FILTERS)
        self._only = order[(order.index(self._only) + 1) % len(order)]
        self.start_over()


def _can_rerun(job: Record) -> bool:
    origin = job["origin"] or ""
    return not job["forgotten"] and (not origin or origin.startswith((ROUTINE, "schedule:")))


def _entry(job: Record) -> Entry:
    words, tone = _STATUSES[job["status"]]
    kind = (job["origin"] or "").partition(":")[0]
    said = (job["answer"] or "") if kind == "reminder" else job["goal"]
    goal = text(f"{kind}: " * bool(kind), "quiet") + cell(said[:1000], width=300)
    right = "late · " * job["late"] + when(job["created"])
    return entry(job["job"], job, text(words.ljust(10), tone), goal, right)


def _facts(job: Record) -> list[Row]:
    took = f"{job['seconds']:.1f} s, {count(job['steps'], 'step')}, ${job['cost']:.4f}"
    fields = {"Took": took, "Model": job["model"] and f"{job['model']}, in the {job['lane']} lane"}
    fields |= {"From": job["origin"], "Marks": findings.remarks(job), "Job": job["job"]}
    return [Row(), *labelled({label: cell(value) for label, value in fields.items() if value})]
