"""Work over many items. Code does the looping; the model sees one item at a time, and no tools."""

import time
from typing import Annotated, Any, Literal

from assistant.jobs.budget import Exhausted
from assistant.jobs.tools import items, merging
from assistant.jobs.tools.items import Item
from assistant.jobs.tools.merging import Finding, Task
from assistant.jobs.tools.table import Bench, Told, job_tool
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.failures import Failure
from capabilities.errors import EquerryError
from capabilities.prices import FREE
from mcp_servers.kit.tools import Strings, about

# How long one step of the loop goes on, before other jobs and a pause get their turn.
_SLICE_SECONDS = 2
# This share of the job's time and money is kept for merging and answering.
_KEPT = 0.2
_LONGEST_ITEM = 24_000
# Also for a label, as some models think before they answer.
_REPLY_TOKENS = 600
_NOUNS = {"mail": "mails", "files": "files", "parts": "parts"}
_CUES = (
    "each of",
    "every mail",
    "every email",
    "every file",
    "go through",
    "one by one",
    "sum up all",
    "summarise all",
    "summarize all",
    "boil ",
    "condense",
    "classif",
    "triage",
)

Action = Literal["archive", "trash", "flag", "move"]


@job_tool(
    "Work through many items",
    cues=_CUES,
    untrusted=("text",),
    self_explaining=True,
    teaches=("path", "since", "sender"),
    examples={
        "Go through my unread mail and sum it up": {
            "over": "mail",
            "do": "summarise",
            "task": "What do they say?",
            "unread": True,
        },
        "Read each of the mails about the trip, and archive those that are adverts": {
            "over": "mail",
            "do": "classify",
            "task": "Is it an advert?",
            "query": "trip",
            "action": "archive",
        },
    },
)
async def job_each(
    bench: Bench,
    over: Annotated[Literal["mail", "files", "parts"], about("parts: of the one file at path")],
    do: Annotated[Literal["classify", "extract", "summarise"], about("What to do with each")],
    task: Annotated[str, about("The question for each", min_length=1, max_length=2000)],
    labels: Annotated[Strings | None, about("To classify by; or yes and no", max_length=20)] = None,
    action: Annotated[Action | None, about("One change to all that get a yes")] = None,
    destination: Annotated[str | None, about("The folder, for move")] = None,
    query: Annotated[str | None, about("Words in the mails, or a pattern like *.pdf")] = None,
    path: Annotated[str | None, about("A folder of files or mail", copies="path")] = None,
    sender: Annotated[str | None, about("Only mail from", copies="person")] = None,
    since: Annotated[str | None, about("Only from this date on", copies="date")] = None,
    unread: Annotated[bool | None, about("Only unread mail")] = None,
    limit: Annotated[int | None, about("Only the newest so many", ge=1)] = None,
) -> Told | None:
    """Read many mails or files, or a long file, one by one, and merge the findings into one answer
    or one change. Use it when a search is not enough."""
    work = Task(over, do, task, tuple(labels or ("yes", "no")), action, destination)
    work.check()
    if not bench.noted("items_listed"):
        granted = await bench.gate.tools(bench.thread.caller)
        if work.tool not in (None, *(tool.name for tool in granted)):
            raise EquerryError("denied", f"There is no grant for {work.tool}. Leave out action.")
        criteria: dict[str, Any] = {"query": query, "folder": path, "sender": sender}
        criteria |= {"unread": unread}
        if over != "mail":
            criteria = {"pattern": query or "*", "path": path, "sort": "newest"}
        await _list(bench, over, criteria | {"since": since}, limit)
    listing = bench.noted("items_listed")[0].body
    found, total = [Item(*each) for each in listing["items"]], listing["total"]
    done = [Finding(**event.body["finding"]) for event in bench.noted("item_done")]
    tallied, ends = bench.noted("items_read"), time.monotonic() + _SLICE_SECONDS
    while len(done) < len(found) and not tallied and _has_room(bench):
        if time.monotonic() > ends:
            return None
        try:
            done.append(await _examine(bench, work, found[len(done)], len(done), listing["length"]))
        except Exhausted:
            break
        bench.note("item_done", finding=done[-1]._asdict())
        bench.journal.events.progress(
            f"Reading {_NOUNS[over]}", len(done), len(found), _NOUNS[over]
        )
    tally = merging.tally(done, total, _NOUNS[over])
    if not tallied:
        bench.note("items_read", text=tally)
    return await merging.merged(bench, work, done, tally, listing["length"])


async def _list(bench: Bench, over: str, criteria: dict[str, Any], limit: int | None) -> None:
    config, job = bench.config.current, bench.thread.job
    earlier = len(bench.journal.events.of_types(job.id, "item_done"))
    most = max(0, config.lane(job.lane).items - earlier)
    # About half the window, at three bytes a token.
    length = min(_LONGEST_ITEM, config.models[bench.thread.model].window * 3 // 2)
    given = {name: value for name, value in criteria.items() if value is not None}
    if over != "parts":
        found, total = await items.listed(bench, over, given, min(most, limit or most))
    elif "path" in given:
        found, total = await items.parts(bench, given["path"], length, min(most, limit or most))
    else:
        raise EquerryError("invalid_argument", "Give the file's path, to read it in parts.")
    bench.note("items_listed", items=found, total=min(total, limit or total), length=length)


def _has_room(bench: Bench) -> bool:
    config, job = bench.config.current, bench.thread.job
    lane, left = bench.thinker.budget.lane_of(job), bench.thinker.budget.left(job)
    free = config.price(bench.thread.model) == FREE
    # A day may be given less than one job.
    seconds, cost = min(lane.seconds, lane.daily.seconds), min(lane.cost, lane.daily.cost)
    return left.seconds > seconds * _KEPT and (free or left.cost >= cost * _KEPT)


async def _examine(bench: Bench, work: Task, item: Item, number: int, length: int) -> Finding:
    try:
        text, whole = await items.text_of(bench, work.over, item, number)
        shown = items.piece(text, length)
        said = await bench.thinker.aside(
            bench.thread,
            "item",
            work.instructions,
            work.question(item.label, shown),
            choices=work.labels * (work.do == "classify"),
            most=_REPLY_TOKENS,
        )
    except Exhausted:
        raise
    except EquerryError as error:
        # A provider may refuse one item, but being down or refusing the key holds for all.
        if isinstance(error, Failure) and (error.passing or error.code in ("denied", "not_found")):
            raise
        return Finding(item.key, item.label, trouble=error.message)
    in_part = work.over != "parts" and not (whole and shown == text)
    return Finding(item.key, item.label, work.understood(said), in_part=in_part)


def postscript(journal: Journal, job: Job, answer: str) -> str:
    """How much was read is said by code, whatever the model makes of it."""
    tallies = (event.body["text"] for event in journal.events.of_types(job.id, "items_read"))
    return "".join(f"\n\n{text}" for text in dict.fromkeys(tallies) if text not in answer)
