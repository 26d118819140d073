"""Has a capable model write the whole file, and shows it what code finds wrong."""

import re

from assistant.models.protocol import called_for, estimate
from assistant.routines import checking, reading
from assistant.routines.filters import FILTERS
from assistant.routines.routine import Routine
from assistant.routines.run import Run
from assistant.routines.writing import Draft, name_for
from assistant.triggers.trigger import FIELDS
from capabilities.narrowing import Narrowing
from capabilities.wire import ToolSpec

_TRIES = 3
_REPLY_TOKENS = 2000
_FORMAT = """Write a routine for the owner's personal assistant, as one TOML file and nothing else.

description = "One line"
# Either a goal, which a model pursues at each run and which must come before any table:
# goal = "..." and tools = ["mail_search", ...]
# or [[steps]], which need no model. Prefer steps where no judgement or wording is needed.

[trigger]  # exactly one of these
schedule = "weekdays at 8"  # or cron
mail = { sender = "@example.org", subject = "invoice", attachment = "*.pdf" }  # all optional
file = { folder = "~/Downloads", pattern = "*.pdf" }
event = { before = "30m", title = "review", with_others = true }
command = { name = "a registered command", every = "5m" }  # when its result changes

[grants]  # as little as will do; the trigger's server too (mail, files, calendar or shell)
mail = "read"  # or "change", which any mail tool marked * needs
files = { read = "~/Notes", change = "~/Invoices" }

[[steps]]
for_each = "items"  # optional; items set the trigger off, and each is then called item
when = "item.subject | has('invoice')"  # optional
once = "{{ item.id }}"  # optional: never again for this value
call = "mail_save_attachment"  # or say = "text to tell", or ask = "question" with about = "text"
with = { id = "{{ item.id }}", path = "~/Invoices/{{ item.date | date('%Y') }}/" }
as = "saved"  # optional; later steps can use its fields, and saved.words is all of it as text

Expressions have fields, comparisons, and, or, not, today, now and filters, and nothing else."""


async def drafted(run: Run) -> Draft | None:
    """None if it cannot get it right."""
    said, tools = run.job.goal, await run.gate.tools(run.thread.caller)
    window = run.thinker.config.current.models[run.thread.model].window
    if estimate(system := _instructions(run, tools)) > window // 2:
        system = _instructions(run, called_for(tools, said))
    asked = said
    for attempt in range(_TRIES):
        reply = await run.within(str(attempt)).ask(system, asked, most=_REPLY_TOKENS)
        fenced = re.search(r"(?s)```(?:toml)?\n(.*?)```", reply)
        text = (fenced[1] if fenced else reply).strip() + "\n"
        try:
            if not (faults := _faults(reading.read(text), tools)):
                return Draft(name=name_for(said), text=text)
        except reading.Broken as error:
            faults = [error.message]
        asked = f"{said}\n\nYour draft:\n{text}\nWrite it again without these faults:\n"
        asked += "\n".join(faults)
    return None


def _faults(routine: Routine, tools: list[ToolSpec]) -> list[str]:
    if routine.grants is None or not routine.trigger:
        return ["it needs a [trigger] and [grants]"]
    if routine.model or routine.persona:
        return ["leave out model and persona"]
    limits = routine.narrowing.limits or ()
    reached = [
        tool
        for tool in tools
        if any(e.server == tool.server and tool.traits.access in ("read", e.access) for e in limits)
        if Narrowing(tools=routine.narrowing.tools).allows(tool.name)
    ]
    return list(checking.faults(routine, reached))


def _instructions(run: Run, tools: list[ToolSpec]) -> str:
    fields = (f"{kind}: {', '.join(names)}" for kind, names in FIELDS.items() if names)
    sources = (
        f"{server}: {', '.join(names)}"
        for server in dict.fromkeys(tool.server for tool in tools)
        if (names := run.sources(server))
    )
    lines = [_FORMAT, f"Filters: {', '.join(FILTERS)}.", "\nAn item's fields:", *fields]
    return "\n".join([*lines, "\nSources:", *sources, "\nTools:", *map(_signature, tools)])


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    given = (name + "?" * (name not in required) for name in tool.parameters.get("properties", ()))
    gives = ", ".join((tool.output or {}).get("properties", ())) * (tool.traits.access == "read")
    head = f"{tool.name}{'*' * (tool.traits.access == 'change')}({', '.join(given)})"
    return f"{head}{f' -> {gives}' * bool(gives)}: {tool.description[:120]}"
