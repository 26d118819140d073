"""Finds what belongs together in the journal, and so can only be forgotten together."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlite_utils import Database

from assistant.journal import blanks, summaries
from assistant.redaction import agrees
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED

# No call lasts longer.
LONGEST_CALL = timedelta(hours=1)

_FAMILY = """WITH RECURSIVE family (id) AS (
    SELECT id FROM changes WHERE {} = :id
    UNION SELECT changes.id FROM family JOIN changes ON undoes = family.id
    UNION SELECT changes.id FROM family JOIN changes ON supersedes = family.id)
SELECT id, status FROM family JOIN changes USING (id)"""
# A request's record holds no content, and `privacy` must go on telling the truth.
# Marking an old answer does not make its job any younger.
_ERASABLE = """SELECT seq, CASE type WHEN 'job_rated' THEN '' ELSE time END
FROM events JOIN contents USING (seq) WHERE type != 'model_request'"""


@dataclass(frozen=True)
class Bundle:
    """A job, or a call's change, with the edits and undos that repeat its content."""

    # Each id with its status.
    jobs: dict[str, str]
    changes: dict[str, str]
    # Those that still have their content.
    events: list[int]
    # The time of the last of them.
    ended: str

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be forgotten yet, and what to do about that."""
        for id, status in self.jobs.items():
            if status not in ENDED:
                return f"Job {id} has not ended. Let it, or run `equerry cancel {id}`."
        for id, status in self.changes.items():
            if status == "unknown":
                return f"Change {id} has an unknown outcome. Run `equerry settle {id}` first."
            if status in OPEN:
                return f"Change {id} is still open. Answer it, or let it end."
        return None


class Bundles:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, id: str) -> Bundle:
        if job := self._db.execute("SELECT status FROM jobs WHERE id = ?", [id]).fetchone():
            jobs, start = {id: job[0]}, "job"
            events = self._db.execute(f"{_ERASABLE} AND job = ?", [id]).fetchall()
        else:
            id, jobs, start, events = self._first(id), {}, "id", []
        changes = dict(self._db.execute(_FAMILY.format(start), {"id": id}).fetchall())
        for change in changes:
            events += self._db.execute(f"{_ERASABLE} AND change = ?", [change])
            events += self._calls(change)
        ended = max((time for _, time in events), default="")
        retold = summaries.since(self._db, id) if jobs else []
        return Bundle(jobs, changes, sorted({*(seq for seq, _ in events), *retold}), ended)

    def begun(self, before: str) -> list[str]:
        """The id of each bundle that began before a time, and is not forgotten."""
        sql = """SELECT id FROM jobs WHERE created < :before AND NOT forgotten UNION ALL
            SELECT id FROM changes WHERE coalesce(job, undoes, supersedes) IS NULL
            AND created < :before AND json_extract(body, '$.summary') != :blank"""
        return [id for (id,) in self._db.execute(sql, {"before": before, "blank": blanks.TEXT})]

    def calls(self, before: str) -> list[tuple[int, str]]:
        """The events of the calls that are no job's, each with its type."""
        sql = """SELECT seq, type FROM events JOIN contents USING (seq) WHERE job IS NULL
            AND change IS NULL AND type IN ('tool_call', 'tool_result') AND time < ?"""
        return self._db.execute(sql, [before]).fetchall()

    def _first(self, id: str) -> str:
        """The change that this one's edits and undos began with."""
        sql = "SELECT job, coalesce(undoes, supersedes) FROM changes WHERE id = ?"
        first = id
        while found := self._db.execute(sql, [first]).fetchone():
            job, earlier = found
            if job:
                raise EquerryError(
                    "invalid_argument",
                    f"Job {job} holds the content of change {id} too. Run `equerry forget {job}`.",
                )
            if not earlier:
                return first
            first = earlier
        raise EquerryError(
            "not_found", f"There is no job or change {id}. `equerry jobs` and `history` list them."
        )

    def _calls(self, change: str) -> list[tuple[int, str]]:
        """The call behind a change that is no job's. No id joins them, only tool and order."""
        proposal = self._db.execute(
            "SELECT seq, time, tool, arguments FROM changes JOIN events ON change = id "
            "JOIN contents USING (seq) WHERE id = ? AND type = 'change_proposed' "
            "AND coalesce(changes.job, undoes, supersedes) IS NULL",
            [change],
        ).fetchone()
        if not proposal:
            return []
        proposed, time, tool, arguments = proposal
        earliest = (datetime.fromisoformat(time) - LONGEST_CALL).isoformat()
        wanted: Any = arguments and json.loads(arguments)
        calls, answered = [], 0
        for seq, time, kind, content in self._db.execute(
            "SELECT seq, time, type, body FROM events LEFT JOIN contents USING (seq) "
            "WHERE job IS NULL AND seq < ? ORDER BY seq DESC",
            [proposed],
        ):
            if time < earliest:
                break
            if (said := json.loads(content or "{}")).get("tool") != tool:
                continue
            if kind != "tool_call":
                answered += 1
            elif wanted:
                if agrees(said["arguments"], wanted):
                    return [(seq, time)]
            else:
                # Without the arguments, every call that overlapped this one may be it.
                calls.append((seq, time))
                if (answered := answered - 1) < 0:
                    break
        return calls
