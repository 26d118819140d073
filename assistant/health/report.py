"""What happened in the last hours, counted from the journal."""

import asyncio
import json
import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta, tzinfo
from statistics import median
from typing import Any

from assistant.journal import Journal
from capabilities.jobs import ENDED

_FAILURES_NAMED = 20
_HOUR = timedelta(hours=1)
_EVENTS = "FROM events JOIN contents USING (seq) WHERE seq > ? AND type = ?"
_SLOT = "min(max(CAST((julianday(time) - julianday(:start)) * 24 AS INTEGER), 0), :last)"
_JOBS = """FROM (SELECT job, max(time) AS time FROM events NOT INDEXED WHERE seq > :after
    AND type IN ('job_created', 'job_status') GROUP BY job) JOIN jobs ON id = job"""
# As `Job.failed`.
_FAILED = "(status = 'failed' OR status = 'aborted' AND error = 'rate_limited')"


async def report(journal: Journal, zone: tzinfo, hours: int) -> dict[str, Any]:
    """A job counts, whole, in the hour of the last thing that it did."""
    until = datetime.now(UTC)
    since = until - hours * _HOUR

    def count() -> dict[str, Any]:
        with journal.snapshot() as db:
            db.row_factory = sqlite3.Row
            return _count(db, since, hours, zone)

    async with journal.reading:
        counted = await asyncio.to_thread(count)
    return {"since": _local(since, zone), "until": _local(until, zone), **counted}


def _count(db: sqlite3.Connection, since: datetime, hours: int, zone: tzinfo) -> dict[str, Any]:
    start = since.isoformat(timespec="milliseconds")
    sql = "SELECT seq FROM events WHERE time < ? ORDER BY seq DESC LIMIT 1"
    (after,) = db.execute(sql, [start]).fetchone() or (0,)
    first = {"after": after, "start": start, "last": hours - 1}
    groups = db.execute(
        f"""SELECT {_SLOT} AS slot, status, lane, origin, {_FAILED} AS failed, count(*) AS jobs,
        sum(late) AS late, sum(background) AS background, total(cost) AS cost,
        json_group_array(seconds) AS seconds {_JOBS} GROUP BY 1, 2, 3, 4, 5""",
        first,
    ).fetchall()
    turns = db.execute(
        f"""SELECT {_SLOT} AS slot, count(*) AS calls,
        sum(json_extract(body, '$.tokens_in')) AS read,
        sum(json_extract(body, '$.tokens_out')) AS written FROM events JOIN contents USING (seq)
        WHERE seq > :after AND type = 'model_turn' GROUP BY 1""",
        first,
    ).fetchall()
    slots: list[dict[str, Any]] = [
        {"start": _local(since + n * _HOUR, zone), "jobs": 0, "failed": 0, "cost": 0, "tokens": 0}
        for n in range(hours)
    ]
    by = {name: Counter[str]() for name in ("status", "lane", "origin")}
    for group in groups:
        slot = slots[group["slot"]]
        slot["jobs"] += group["jobs"]
        slot["failed"] += group["jobs"] * bool(group["failed"])
        slot["cost"] += group["cost"]
        for name in filter(group.__getitem__, by):
            by[name][group[name]] += group["jobs"]
    for turn in turns:
        slots[turn["slot"]]["tokens"] = turn["read"] + turn["written"]
    took = [s for group in groups if group["status"] in ENDED for s in json.loads(group["seconds"])]
    failed = sum(slot["failed"] for slot in slots)
    named = f"SELECT id AS job, goal, answer {_JOBS} WHERE {_FAILED} ORDER BY time DESC LIMIT :most"
    failures = db.execute(named, first | {"most": _FAILURES_NAMED}).fetchall() if failed else []
    return {
        "jobs": {
            "total": by["status"].total(),
            "failed": failed,
            "late": sum(group["late"] for group in groups),
            "background": sum(group["background"] for group in groups),
            **{f"by_{name}": counted for name, counted in by.items()},
            "median_seconds": round(median(took), 3) if took else None,
        },
        "changes": _changes(db, after),
        "models": {
            "calls": sum(turn["calls"] for turn in turns),
            "tokens_in": sum(turn["read"] for turn in turns),
            "tokens_out": sum(turn["written"] for turn in turns),
            "cost": sum(group["cost"] for group in groups),
        },
        "tools": _tools(db, after),
        "failures": list(map(dict, failures)),
        "hours": slots,
        "waiting": db.execute("SELECT count(*) FROM changes WHERE status = 'proposed'").fetchone()[
            0
        ],
    }


def _changes(db: sqlite3.Connection, after: int) -> dict[str, Any]:
    sql = """SELECT status, count(*) FROM changes WHERE id IN (SELECT change FROM events NOT INDEXED
        WHERE seq > ? AND type IN ('change_proposed', 'change_status')) GROUP BY status"""
    by_status = dict(map(tuple, db.execute(sql, [after])))
    return {"total": sum(by_status.values()), "by_status": by_status}


def _tools(db: sqlite3.Connection, after: int) -> list[dict[str, Any]]:
    tool = "substr(json_extract(body, '$.tool'), 1, 100)"
    calls = db.execute(
        f"SELECT {tool}, count(*) {_EVENTS} GROUP BY 1 ORDER BY 2 DESC, 1", [after, "tool_call"]
    )
    results = db.execute(
        f"SELECT {tool}, sum(json_extract(body, '$.status') = 'error'), "
        f"total(json_extract(body, '$.seconds')) {_EVENTS} GROUP BY 1",
        [after, "tool_result"],
    )
    known = {name: {"errors": errors, "seconds": round(took, 3)} for name, errors, took in results}
    none = {"errors": 0, "seconds": 0}
    return [{"tool": name, "calls": number, **known.get(name, none)} for name, number in calls]


def _local(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).isoformat(timespec="seconds")
