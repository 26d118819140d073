"""For a small model: it only chooses among answers that code offers. The owner's words, as they
are, become the goal."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Any

from assistant.models.planner import wording
from assistant.routines.run import Run
from assistant.routines.writing import Draft, as_toml, literal, name_for
from assistant.schedules import reading, spoken
from capabilities.errors import EquerryError
from capabilities.origins import spotting

_LONGEST_TIME = 12
_REPEATING = re.compile(r"(?i)(?:every|each|daily|hourly|weekly|monthly|nightly|on|at)$|.*days$")
_STARTS = {
    "mail": "an email arrives",
    "files": "a new file appears",
    "calendar": "a meeting or event is coming up",
    "shell": "the result of a command changes",
}
_CHANGES = {
    "mail": "emails (send, draft, move or flag them)",
    "files": "files (write, save or move them)",
    "calendar": "the calendar",
    "shell": "the computer (run a command)",
}
_ORDERS = re.compile(r"(?i)\b(?:move|file|sort|rename|copy|write|archive|flag|mark|run|restart)\b")
_UNCLEAR = (
    "It is not clear when this is to run. Say so, as in “Every weekday at 8, …” or “When a mail "
    "from kim@example.org arrives, …”."
)


async def drafted(run: Run) -> Draft:
    said = " ".join(run.job.goal.split())
    servers = [server for server in _STARTS if run.sources(server)]
    when, goal = _schedule(said, run.now)
    trigger: dict[str, Any] = (
        {"schedule": when} if when else await _trigger(run.within("trigger"), said, servers)
    )
    if not when and (lead := re.match(r"(?i)(?:when|whenever|if|before|\d).{3,120}?, *(.+)", said)):
        goal = lead[1]
    grants: dict[str, Any] = {server: "read" for server in servers if server != "shell"}
    if command := trigger.get("command"):
        grants["shell"] = {"change": command["name"]}
    if wording.asks_for_a_change(goal) or _ORDERS.search(goal):
        question = "What would have to be changed to carry out this request?"
        server = await _choice(run.within("changes"), question, goal, _CHANGES, servers)
        grants |= {server: "change"} if server else {}
        # Saving an attachment takes both.
        if "attach" in said.lower() and server in ("mail", "files"):
            grants |= dict.fromkeys(grants.keys() & {"mail", "files"}, "change")
    fields = {"goal": literal(goal[0].upper() + goal[1:]), "trigger": literal(trigger)}
    note = "A model pursues this goal at each run, so try it with a dry run first."
    text = as_toml(said, fields | {"grants": grants})
    return Draft(name=name_for(goal), text=text, notes=(note,))


def _schedule(said: str, now: datetime) -> tuple[str | None, str]:
    """The longest run of words that is a repeating time, and the rest."""
    words = said.split()[:200]
    starts = [place for place, word in enumerate(words) if _REPEATING.match(word.strip(","))]
    for length in range(_LONGEST_TIME, 0, -1):
        for start in (each for each in starts if each + length <= len(words)):
            when = " ".join(words[start : start + length]).strip(",.:")
            rest = " ".join(words[:start] + said.split()[start + length :]).strip(" ,:")
            try:
                if rest and reading.read(when, now).repeats:
                    return when.lower(), rest
            except EquerryError:
                continue
    return None, said


async def _choice(
    run: Run, question: str, said: str, options: dict[str, str], among: Sequence[str]
) -> str | None:
    offered = {options[key]: key for key in among}
    if len(offered) < 2:
        return next(iter(offered.values()), None)
    system = f"{question} Answer with one of: {'; '.join(offered)}."
    reply = (await run.ask(system, said, choices=list(offered))).lower()
    return next((key for words, key in offered.items() if words.lower() in reply), None)


async def _trigger(run: Run, said: str, servers: Sequence[str]) -> dict[str, Any]:
    if not re.search(r"(?i)\b(?:when|whenever|if|before|new|incoming|arriv|each|every)", said):
        raise EquerryError("invalid_argument", _UNCLEAR)
    commands = [name for name in run.sources("shell") if not name.startswith("/")]
    among = [server for server in servers if server != "shell" or commands]
    # What comes after the comma is what to do, and would mislead.
    cause = said.partition(",")[0] if re.match(r"(?i)when|if|before|\d", said) else said
    server = await _choice(run, "What sets this request off?", cause, _STARTS, among)
    if server == "mail":
        named = re.search(r"\b[Ff]rom ((?:[A-Z][\w-]+ ?)+|@?[\w-]+\.[\w.-]*\w)", cause)
        senders = sorted(spotting.addresses(cause)) or ([named[1].strip()] if named else [])
        filters = {"sender": senders, "subject": re.findall(r'["“]([^"”]+)["”]', cause)}
        filters["attachment"] = _patterns(cause) or ["*"] * ("attach" in cause.lower())
        return {"mail": {key: value for key, value in filters.items() if value}}
    if server == "calendar":
        length = re.search(spoken.LENGTH, spoken.in_digits(cause.lower()))
        minutes = spoken.length(length[0]).total_seconds() // 60 if length else 30
        return {"event": {"before": f"{minutes:.0f}m"}}
    if server == "shell":
        return {"command": {"name": await _one_of(run, "command", cause, commands)}}
    if server == "files":
        typed = re.search(r"(?<!\S)~?/[^\s,]*[^\s,.]", cause)
        folder = typed[0] if typed else await _one_of(run, "folder", cause, run.sources("files"))
        return {"file": {"folder": folder, "pattern": _patterns(cause) or None}}
    raise EquerryError("invalid_argument", _UNCLEAR)


def _patterns(said: str) -> list[str]:
    kinds = re.findall(r"(?i)\b(pdf|csv|jpg|png|zip|docx|xlsx|txt)s?\b", said)
    return [f"*.{kind.lower()}" for kind in dict.fromkeys(kinds)]


async def _one_of(run: Run, what: str, said: str, names: Sequence[str]) -> str:
    named = [name for name in names if PurePath(name).name.lower() in said.lower()] or names
    question, options = f"Which {what} does this request watch?", {name: name for name in named}
    if not (chosen := await _choice(run.within(what), question, said, options, named)):
        raise EquerryError("invalid_argument", f"Name the {what} that is to be watched.")
    return chosen
