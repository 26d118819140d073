"""Jobs, and the conversations that they form."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from assistant.config import LaneName
from assistant.journal.events import Events, now
from assistant.journal.schema import new_id, rows
from capabilities.errors import Code, EquerryError
from capabilities.jobs import DESK, DRY_RUN, ENDED, ROUTINE, JobStatus
from capabilities.records import Record
from capabilities.wire import Fix

NOT_AT_A_DESK = f"coalesce(origin, '') NOT GLOB '{DESK}*'"


class Job(Record):
    number: int
    id: str
    # The id of the conversation's first job.
    conversation: str
    goal: str
    lane: LaneName
    # Empty for a job that needs none.
    model: str
    status: JobStatus
    # For a job that failed, was aborted or waits for more than a yes, the reason.
    answer: str | None
    error: Code | None
    created: str
    steps: int
    seconds: float
    cost: float
    forgotten: bool = False
    # Nobody is at the keyboard for it.
    background: bool = False
    persona: str | None = None
    # What started it, if not the owner: `schedule:ID`, `reminder:ID`, `routine:…` or `desk:…`.
    origin: str | None = None
    # It was due while the machine slept or the daemon was down.
    late: bool = False
    # In dollars, if that is to be less than its lane allows.
    cost_cap: float | None = None
    # A label of the program that asked for it. It grants nothing.
    owner: str | None = None
    # The service that carries its answer, which so leaves the machine.
    via: str | None = None

    @property
    def failed(self) -> bool:
        """The owner's cancelling is no failure, but a limit that stopped it is."""
        return self.status == "failed" or (self.status, self.error) == ("aborted", "rate_limited")

    @property
    def routine(self) -> str | None:
        """The name of the routine that it runs, or tries."""
        kind, colon, name = (self.origin or "").partition(":")
        return name if kind + colon in (ROUTINE, DRY_RUN) else None

    @property
    def desk(self) -> str | None:
        origin = self.origin or ""
        return origin.removeprefix(DESK) if origin.startswith(DESK) else None

    @property
    def dry(self) -> bool:
        return (self.origin or "").startswith(DRY_RUN)


class Terms(Record):
    """As in a `Job`."""

    cost_cap: float | None = None
    owner: str | None = None
    via: str | None = None


class Jobs:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events
        # Given a job's id, says what it changed. The event that ends the job carries that.
        self.receipt: Callable[[str], str] = lambda id: ""

    def add(
        self,
        goal: str,
        lane: LaneName,
        model: str,
        conversation: str | None,
        named: Sequence[str] = (),
        *,
        background: bool = False,
        persona: str | None = None,
        origin: str | None = None,
        late: bool = False,
        terms: Terms | None = None,
    ) -> Job:
        """`named` are addresses that the owner named for this job."""
        id, goal = new_id(self._db, "jobs"), self._events.clean(goal)
        asked: dict[str, Any] = {"conversation": conversation or id, "goal": goal, "lane": lane}
        asked |= {"model": model, "background": background, "persona": persona}
        asked |= {"origin": origin, "late": late}
        terms = terms or Terms()
        asked |= self._events.clean(terms.model_dump(exclude_none=True))
        with self._events.transaction():
            self._db.execute(
                "INSERT INTO jobs (id, conversation, goal, lane, model, status, created, "
                "background, persona, origin, late, cost_cap, owner, via) VALUES (:id, "
                ":conversation, :goal, :lane, :model, 'queued', :created, :background, :persona, "
                ":origin, :late, :cost_cap, :owner, :via)",
                {"id": id, "created": now(), **terms.model_dump(), **asked},
            )
            said = {**asked, "named": list(named)} if named else asked
            self._events.record("job_created", said, job=id)
        return self.get(id)

    def get(self, id: str) -> Job:
        for job in self._where("id = ?", id):
            return job
        raise EquerryError("not_found", f"There is no job {id}. `equerry jobs` lists them.")

    def latest(self, limit: int, offset: int = 0, statuses: Sequence[JobStatus] = ()) -> list[Job]:
        among = f"status IN ({', '.join('?' * len(statuses))})" if statuses else "1"
        return self._where(
            f"{among} ORDER BY number DESC LIMIT ? OFFSET ?", *statuses, limit, offset
        )

    def in_background(self, since: str, limit: int) -> list[Job]:
        """Newest first, and none that is forgotten or a desk's."""
        clause = f"background AND NOT forgotten AND {NOT_AT_A_DESK} AND created >= ?"
        return self._where(f"{clause} ORDER BY number DESC LIMIT ?", since, limit)

    def by_way_of(self, via: str, after: int) -> list[Job]:
        return self._where("via = ? AND number > ? ORDER BY number", via, after)

    def with_status(self, status: JobStatus) -> list[Job]:
        return self._where("status = ? ORDER BY number", status)

    def started_by(self, origin: str, limit: int) -> list[Job]:
        """Newest first."""
        return self._where("origin = ? ORDER BY number DESC LIMIT ?", origin, limit)

    def unfinished(self, origin: str) -> list[Job]:
        clause = "status IN ('queued', 'running', 'waiting_human') AND +origin = ? ORDER BY number"
        return self._where(clause, origin)

    def in_conversation(self, conversation: str, limit: int) -> list[Job]:
        """Its latest jobs, oldest first."""
        return self._where("conversation = ? ORDER BY number DESC LIMIT ?", conversation, limit)[
            ::-1
        ]

    def before(self, job: Job, limit: int) -> list[Job]:
        if job.conversation == job.id:
            return []
        clause = "conversation = ? AND number < ? ORDER BY number DESC LIMIT ?"
        return self._where(clause, job.conversation, job.number, limit)[::-1]

    def move(
        self, id: str, status: JobStatus, answer: str | None = None, error: Code | None = None
    ) -> None:
        """Does nothing to a job that has ended."""
        answer = self._events.clean(answer)
        with self._events.transaction():
            moved = self._db.execute(
                "UPDATE jobs SET status = ?, answer = ?, error = ? "
                "WHERE id = ? AND status NOT IN (?, ?, ?)",
                [status, answer, error, id, *ENDED],
            )
            if moved.rowcount:
                said = {"status": status, "answer": answer}
                if status in ENDED:
                    said["receipt"] = self.receipt(id)
                self._events.record("job_status", said, job=id)

    def spend(self, id: str, *, steps: int = 0, seconds: float = 0, cost: float = 0) -> None:
        self._db.execute(
            "UPDATE jobs SET steps = steps + ?, seconds = seconds + ?, cost = cost + ? "
            "WHERE id = ?",
            [steps, seconds, cost, id],
        )

    def spent(self, id: str) -> tuple[int, float, float, float | None]:
        """Its steps, seconds and cost so far, and its cap."""
        sql = "SELECT steps, seconds, cost, cost_cap FROM jobs WHERE id = ?"
        steps, seconds, cost, cap = self._db.execute(sql, [id]).fetchone()
        return steps, seconds, cost, cap

    def cap(self, id: str, cost: float) -> None:
        self._db.execute("UPDATE jobs SET cost_cap = ? WHERE id = ?", [cost, id])

    def label(self, conversation: str, sources: Mapping[str, bool]) -> None:
        """Note the sources that a conversation has seen, and whether each was local-only."""
        for source, local_only in sources.items():
            self._db.execute(
                "INSERT INTO labels VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET local_only = max(local_only, excluded.local_only)",
                [conversation, source, local_only],
            )

    def mark_local_only(self, sources: list[str]) -> None:
        """For every conversation that has seen one of these."""
        for source in sources:
            self._db.execute("UPDATE labels SET local_only = 1 WHERE source = ?", [source])

    def note_local_only(self, sources: Sequence[str]) -> None:
        """Given all that are local-only now, make each new mark reach back, however it was set."""
        known = {name for (name,) in self._db.execute("SELECT name FROM local_sources")}
        if known == set(sources):
            return
        with self._events.transaction():
            self._db.execute("DELETE FROM local_sources")
            for name in sources:
                self._db.execute("INSERT INTO local_sources VALUES (?)", [name])
                if name not in known:
                    # What was read from a folder around it, or in it, may have been its own.
                    self.mark_local_only([name, *map(str, Path(name).parents)])
                    self._db.execute(
                        "UPDATE labels SET local_only = 1 WHERE instr(source, ?) = 1",
                        [name.rstrip("/") + "/"],
                    )

    def sources(self, id: str, after: int = 0) -> set[str]:
        """Those that a job's changes, and its results `after` an event, drew on."""
        sql = """SELECT source.value FROM events JOIN contents USING (seq),
            json_each(body, '$.sources') AS source WHERE job = :id AND seq > :after AND
            events.type IN ('tool_result', 'preferences')
            UNION SELECT source.value FROM changes, json_each(body, '$.parts') AS part,
            json_each(part.value, '$.sources') AS source WHERE job = :id"""
        return {source for (source,) in self._db.execute(sql, {"id": id, "after": after})}

    def has_result(self, conversation: str, tool: str) -> bool:
        sql = """SELECT 1 FROM jobs JOIN events ON job = id JOIN contents USING (seq)
            WHERE conversation = ? AND type = 'tool_result' AND json_extract(body, '$.tool') = ?"""
        return bool(self._db.execute(sql, [conversation, tool]).fetchone())

    def fix_of(self, job: Job) -> Fix | None:
        """A conversation that began as a fix stays one."""
        found = self._events.of_types(job.conversation, "fix_started")
        return Fix(**found[0].body) if found else None

    def labels(self, conversation: str) -> dict[str, bool]:
        sql = "SELECT source, local_only FROM labels WHERE conversation = ?"
        return {source: bool(flag) for source, flag in self._db.execute(sql, [conversation])}

    def every_conversation(self) -> dict[str, dict[str, bool]]:
        """The labels of each that has a job which has ended and is not forgotten."""
        sql = """SELECT conversation, source, local_only FROM (SELECT DISTINCT conversation
            FROM jobs WHERE status IN (?, ?, ?) AND NOT forgotten) LEFT JOIN labels
            USING (conversation)"""
        found: dict[str, dict[str, bool]] = {}
        for conversation, source, flag in self._db.execute(sql, [*ENDED]):
            found.setdefault(conversation, {}).update({source: bool(flag)} if source else {})
        return found

    def _where(self, clause: str, *values: Any) -> list[Job]:
        return [Job(**row) for row in rows(self._db, f"SELECT * FROM jobs WHERE {clause}", values)]
