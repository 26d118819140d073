"""Makes a routine of a finished job: fixed steps if each argument of its calls can be traced to the
request or to an earlier result, and otherwise its goal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from assistant.config import Config
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.routines.writing import Draft, as_toml, literal, name_for
from capabilities import memory, schedules
from capabilities.errors import EquerryError
from capabilities.wire import ToolSpec

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# The arguments that say which things are meant.
_KEYS = ("id", "ids", "reply_to")


class _NeedsModel(Exception):
    """Says why, to follow "as"."""


@dataclass(frozen=True)
class _Made:
    """A call that did what it was asked."""

    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any]
    words: str
    # The sources that it read, and for a change those of each server that it changed.
    read: Sequence[str]
    changed: Mapping[str, Sequence[str]]
    # The owner took only a part of it.
    picked: bool = False


def draft_of(
    journal: Journal,
    config: Config,
    job: Job,
    specs: Mapping[str, ToolSpec],
    when: str | None,
    *,
    as_goal: bool,
) -> Draft:
    if job.status != "succeeded" or job.forgotten or job.routine or not job.model:
        state = "is forgotten" if job.forgotten else f"is {job.status}"
        state = state if job.model and not job.routine else "was no request to the assistant"
        raise EquerryError(
            "invalid_state", f"Job {job.id} {state}. Name one that succeeded: see `equerry jobs`."
        )
    calls = list(_calls(journal, job, specs))
    fields: dict[str, Any] = {"trigger": when and {"schedule": when}}
    fields["grants"] = _grants(calls, specs, config)
    try:
        if as_goal:
            raise _NeedsModel("you asked for that")
        fields["steps"], notes = _steps(journal, job, calls), ["Fixed steps: it needs no model."]
    except _NeedsModel as reason:
        fields |= {"goal": literal(job.goal), "persona": job.persona}
        fields["lane"] = job.lane * (job.lane != "mechanic")
        if not journal.events.of_types(job.id, "items_listed"):
            fields["tools"] = sorted({call.tool for call in calls})
        notes = [f"A goal for a model, as {reason}."]
    if job.conversation != job.id:
        notes.append("The job went on from earlier ones, which the routine will not know of.")
    return Draft(name=name_for(job.goal), text=as_toml(job.goal, fields), notes=tuple(notes))


def _calls(journal: Journal, job: Job, specs: Mapping[str, ToolSpec]) -> Iterator[_Made]:
    results = {e.body["call"]: e.body for e in journal.events.of_types(job.id, "tool_result")}
    changes = {entry.call: entry for entry in journal.changes.of_job(job.id)}
    asked = {e.body["call"]: e.body for e in journal.events.of_types(job.id, "tool_call")}
    for id, call in asked.items():
        said, entry = results.get(id, {}), changes.get(id)
        if call["tool"] not in specs or "result" not in said or (entry and entry.status != "done"):
            continue
        changed: dict[str, list[str]] = {}
        for part in entry.change.parts if entry else ():
            changed.setdefault(part.server, []).extend(part.sources)
        carried = (t.key for p in (entry.change.parts if entry else ()) for t in p.facts.carries)
        yield _Made(
            call["tool"],
            (entry and entry.arguments) or call["arguments"],
            said["result"],
            said["words"],
            [*said["sources"], *(key for key in carried if key.startswith("/"))],
            changed,
            picked=bool(entry and (entry.revision or {}).get("left_out")),
        )


def _grants(
    calls: Sequence[_Made], specs: Mapping[str, ToolSpec], config: Config
) -> dict[str, Any]:
    """Just the sources that it changed; and to read, all of each server that it used, since a
    search names only those where it found something."""
    changed: dict[str, set[str]] = {}
    read = {specs[call.tool].server for call in calls}
    for call in calls:
        spec = specs[call.tool]
        read |= {"files" for source in call.read if source.startswith("/")}
        for server, sources in call.changed.items():
            changed.setdefault(server, set()).update(sources)
        if spec.traits.access == "change":
            changed.setdefault(spec.server, set())
    known = {*config.sources, memory.FACTS, schedules.SOURCE}
    return {
        server: ({"read": [], "change": literal(sorted(names))} if names else "change")
        if (names := changed.get(server)) is not None and all(n in known or "/" in n for n in names)
        else "read"
        for server in sorted({*read, *changed})
    }


def _steps(journal: Journal, job: Job, calls: Sequence[_Made]) -> list[dict[str, Any]]:
    if journal.events.of_types(job.id, "items_listed", "job_reply", "job_steered"):
        raise _NeedsModel("it judged items one by one, or talked with you on the way")
    if not calls:
        raise _NeedsModel("it called no tool")
    if not calls[-1].changed and (job.answer or "").split() != calls[-1].words.split():
        raise _NeedsModel("a model worded its answer")
    steps: list[dict[str, Any]] = []
    earlier: dict[str, _Made] = {}
    rest = list(calls)
    while rest:
        step, covered = _step(job.goal, rest, earlier)
        call, rest = rest[0], rest[covered:]
        if not call.changed:
            earlier[name := f"found{len(earlier) + 1}".removesuffix("1" * (not earlier))] = call
            step["as"] = name
        elif any(each.tool != call.tool for each in rest):
            step["wait"] = True
        steps.append(step)
    if not calls[-1].changed:
        steps.append({"say": f"{{{{ {steps[-1]['as']}.words }}}}"})
    return steps


def _step(
    goal: str, calls: Sequence[_Made], earlier: Mapping[str, _Made]
) -> tuple[dict[str, Any], int]:
    """For the first of `calls`, and how many of them it stands for."""
    call, step, arguments, covered = calls[0], dict[str, Any](), {}, 1
    if call.picked:
        raise _NeedsModel("you picked among its items")
    for name, value in call.arguments.items():
        if value is None:
            continue
        if _is_typed(value, goal):
            arguments[name] = literal(value)
        elif whole := _whole_list(value, earlier):
            step["when"], arguments[name] = whole
        elif each := _one_of_each(name, calls, earlier):
            step["for_each"], field, covered = each
            arguments[name] = f"{{{{ item.{field} }}}}"
            step |= {"once": arguments[name]} if call.changed and field == "id" else {}
        elif name in _KEYS or _DATE.search(str(value)):
            raise _NeedsModel(f"a model chose the {name} for {call.tool}")
        elif earlier:
            raise _NeedsModel(f"a model wrote the {name} for {call.tool} from what it had read")
        else:
            arguments[name] = literal(value)
    return step | {"call": call.tool, "with": arguments}, covered


def _is_typed(value: Any, goal: str) -> bool:
    if isinstance(value, list):
        return all(_is_typed(each, goal) for each in value)
    return isinstance(value, int | float) or str(value).casefold().rstrip("/") in goal.casefold()


def _columns(earlier: Mapping[str, _Made]) -> Iterator[tuple[str, str, list[Any], _Made]]:
    """The ids or paths of each list in a result, the latest result first."""
    for name, call in reversed(list(earlier.items())):
        for key, rows in call.result.items():
            for field in ("id", "path") if rows and isinstance(rows, list) else ():
                if all(isinstance(row, dict) and field in row for row in rows):
                    yield f"{name}.{key}", field, [row[field] for row in rows], call


def _whole_list(value: Any, earlier: Mapping[str, _Made]) -> tuple[str, str] | None:
    """A condition and a template, if the value is all that an earlier call found."""
    given = sorted(map(str, value)) if isinstance(value, list) else None
    for rows, field, column, call in _columns(earlier):
        if (selection := call.result.get("selection")) and value in (selection, [selection]):
            name = rows.partition(".")[0]
            every = f"[{name}.selection] if {name}.selection else {rows} | field('{field}')"
            return rows, f"{{{{ {every} }}}}"
        if given == sorted(column):
            return rows, f"{{{{ {rows} | field('{field}') }}}}"
    return None


def _one_of_each(
    name: str, calls: Sequence[_Made], earlier: Mapping[str, _Made]
) -> tuple[str, str, int] | None:
    """The list and its field, if the next calls differ only here and cover all of that list."""
    for rows, field, column, _ in _columns(earlier):
        run = calls[: len(column)]
        alike = all(
            (each.tool, each.arguments | {name: None})
            == (run[0].tool, run[0].arguments | {name: None})
            for each in run
        )
        given = [each.arguments.get(name) for each in run]
        plain = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in given]
        if alike and run[0].changed and sorted(map(str, plain)) == sorted(column):
            return rows, field, len(column)
    return None
