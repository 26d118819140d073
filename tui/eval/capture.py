"""Turns a past job into a task: what it read becomes the world, and what it did the label."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath
from typing import Any

from capabilities.errors import EquerryError
from tui.eval import judge

_FACTS = 3
# Figures and codes, and names that do not start a sentence.
_FACT = re.compile(r"[\w-]*\d(?:[\w:.,-]*\w)?|(?<=[a-z,:] )[A-Z][a-z]{2,}")
_MOVES = {"mail_move": "moved", "mail_archive": "moved", "mail_trash": "moved"}
_MAIL = {**_MOVES, "mail_flag": "marked", "mail_mark_read": "marked", "mail_draft": "added"}
_OTHERS = {
    "calendar_create": "event added",
    "calendar_update": "event changed",
    "calendar_delete": "event removed",
    "calendar_add_todo": "todo added",
    "calendar_complete_todo": "todo changed",
    "files_mkdir": "folder added",
    "files_copy": "file added",
}


def case_of(
    job: dict[str, Any], changes: list[dict[str, Any]], folders: list[str], says: tuple[str, ...]
) -> dict[str, Any]:
    """`changes` are those that were done, in full. `folders` are the owner's granted ones."""
    if job["forgotten"]:
        raise EquerryError("not_found", f"Job {job['job']} is forgotten. Choose another.")
    asked, made = datetime.fromisoformat(job["created"]), judge.calls(job)
    results = [e["result"] for e in job["events"] if e["type"] == "tool_result" and e.get("result")]
    items = [
        item
        for result in results
        for item in (
            result,
            *(i for k in ("hits", "events", "messages") for i in result.get(k, ())),
        )
        if isinstance(item, dict)
    ]
    documents = _documents(items, folders)
    arguments = {
        e.get("call"): e.get("arguments") for e in job["events"] if e["type"] == "tool_call"
    }
    calls = {e.get("change"): arguments.get(e.get("call")) for e in job["events"] if e.get("call")}
    wanted = [
        each
        for change in changes
        for each in _wanted(change, calls.get(change["change"]) or {}, documents)
    ]
    found = {
        "says": list(says) or ([] if wanted else _facts(job, str(results))),
        "changes": wanted,
        "documents": documents,
        "mail": _mail(items, asked),
        "events": _events(items, asked),
    }
    if made and not (found["says"] or wanted):
        raise EquerryError(
            "invalid_argument",
            f"Job {job['job']} changed nothing, and its answer has no figure or name to check. "
            "Say what a right answer holds, with --says.",
        )
    kind = "several_tools" if made[1:] else "one_tool" if made else "no_tool"
    case = {"id": job["job"], "kind": kind, "ask": job["goal"]}
    case |= {"within": max(400, 2 * len(job["answer"] or ""))} if found["says"] else {}
    return case | {name: value for name, value in found.items() if value}


def _facts(job: dict[str, Any], read: str) -> list[str]:
    """What the answer took from the tools, and the request did not give away."""
    said = dict.fromkeys(_FACT.findall(judge.without_sources(job["answer"] or "")))
    ids = set(re.findall(r"'id': '([^']+)'", read))
    facts = [f for f in said if f in read and f not in ids and f.lower() not in job["goal"].lower()]
    # The task's dates move with the day on which it is run.
    dated = re.compile(r"\d{1,2}|20\d\d")
    return [re.escape(f) for f in sorted(facts, key=lambda f: bool(dated.fullmatch(f)))[:_FACTS]]


def _documents(items: list[dict[str, Any]], folders: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items:
        if "path" in item and (text := item.get("text") or item.get("snippet")):
            path = PurePath(item["path"])
            roots = [folder for folder in folders if PurePath(folder) in path.parents]
            name = str(path.relative_to(roots[0])) if roots else path.name
            # Only the text was read, so a PDF or a workbook becomes a text file.
            name += ".txt" * bool(re.search(r"\.(pdf|docx|xlsx|pptx|od[tsp])$", name.lower()))
            found[name] = max(found.get(name, ""), text, key=len)
    return found


def _mail(items: list[dict[str, Any]], asked: datetime) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if {"id", "subject", "sender", "date"} <= item.keys():
            age = asked - datetime.fromisoformat(item["date"])
            known = found.get(item["id"], {}).get("body", "")
            found[item["id"]] = {
                "from": " ".join(item["sender"].split()),
                "subject": " ".join(item["subject"].split()),
                "hours_ago": max(0, int(age.total_seconds() // 3600)),
                "body": max(known, item.get("body") or item.get("snippet") or "", key=len),
            }
    return list(found.values())


def _events(items: list[dict[str, Any]], asked: datetime) -> list[dict[str, Any]]:
    def relative(iso: str) -> str:
        moment = datetime.fromisoformat(iso)
        return f"{{date {(moment.date() - asked.date()).days:+}}}" + f" {moment:%H:%M}" * (
            "T" in iso
        )

    return list(
        {
            item["id"]: {
                "title": item["title"],
                "start": relative(item["start"]),
                "end": relative(item["end"]),
                "location": item.get("location") or "",
            }
            for item in items
            if {"id", "title", "start", "end"} <= item.keys()
        }.values()
    )


def _wanted(
    change: dict[str, Any], given: dict[str, Any], documents: dict[str, str]
) -> Iterator[dict[str, Any]]:
    """A file that the change needs, and the job never read, is put among the `documents`."""
    tool = change["tool"]

    def named(path: str, *, needed: str | None = None) -> str:
        name = PurePath(path).name
        if needed is not None and not any(PurePath(each).name == name for each in documents):
            documents[name] = needed
        return f"(^|/){re.escape(name)}$"

    def listed(name: str) -> list[str]:
        return [given[name]] if isinstance(given.get(name), str) else given.get(name, [])

    if tool in ("files_write", "files_append", "files_edit") and "path" in given:
        path = named(given["path"], needed=None if tool == "files_write" else given.get("old", ""))
        there = any(re.search(path, name) for name in documents)
        yield {"what": "file changed" if there else "file added", "path": path}
    elif tool in ("files_trash", "files_move"):
        for source in listed("paths") or listed("sources"):
            yield {"what": "file removed", "path": named(source, needed="")}
            yield from [{"what": "file added"}] * (tool == "files_move")
    elif tool in _MAIL:
        yield from [{"what": f"mail {_MAIL[tool]}"}] * max(1, len(listed("ids")))
    elif tool in _OTHERS:
        yield {"what": _OTHERS[tool]}
    elif not change["recipients"]:
        yield {"what": "other", "tool": f"^{re.escape(tool)}$"}
    if change["recipients"]:
        yield {"what": "mail sent", "to": [re.escape(each) for each in change["recipients"]]}
