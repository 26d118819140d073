"""The commands over the journal itself: its chain, what left the machine, and erasing."""

from collections.abc import Iterator
from typing import Any

import click

from capabilities.errors import EquerryError
from capabilities.text import count, inert_name, size
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output


@click.group()
def audit() -> None:
    """Check that the journal is as it was written."""


@audit.command()
@output.json_option
def verify() -> None:
    """Check the chain of events, their contents, and the jobs and changes that they tell of."""
    found = connect().get("audit")
    if bad := found["first_bad"]:
        output.answer(found)
        raise EquerryError(
            "invalid_state",
            f"The journal fails at event {bad['seq']}: {bad['text']}. "
            + (
                "If you restored it yourself, run `equerry audit accept`."
                if bad["gap"]
                else "Do not rely on its history; restore it from a backup."
            ),
        )
    erased = f", {found['erased']:,} of them forgotten" * bool(found["erased"])
    gaps = (f"You accepted that some were lost at event {seq}." for seq in found["accepted_gaps"])
    whole = Line(f"The journal is intact: {count(found['events'], 'event')}{erased}.", "good")
    output.answer(found, whole, *gaps)


@audit.command()
@output.json_option
def accept() -> None:
    """Accept that the journal lost its end, as when you restore a backup. That stays on record."""
    done = connect().post("audit", "accept")
    output.answer(done, "Accepted." if done["accepted"] else "No end was lost; nothing to accept.")


@click.command()
@click.argument("ids", metavar="[JOB|CHANGE]...", nargs=-1)
@click.option("--before", metavar="DATE", help="All that was over before this date or time.")
@click.option("--older-than", metavar="AGE", help="All that has been over for this long, as 30d.")
@click.option("--all", "everything", is_flag=True, help="All that is over.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@output.json_option
def forget(
    ids: tuple[str, ...], before: str | None, older_than: str | None, everything: bool, yes: bool
) -> None:
    """Erase the content of jobs, calls and changes that are over.

    Ids, times, statuses and costs stay. A forgotten change can no longer be undone.
    """
    if bool(ids) + (before is not None) + (older_than is not None) + everything != 1:
        raise click.UsageError("Give ids, or one of --before, --older-than and --all.")
    client = connect()
    what = {"ids": ids, "before": before if older_than is None else older_than, "all": everything}
    if not yes:
        found = client.post("forget", **what, preview=True)
        if _counted(found):
            _confirm(found)
        # What has ended while the owner was reading is not part of the yes.
        what = {"ids": ids, "before": found["before"]}
    done = client.post("forget", **what)
    lines = [f"Forgot {_counted(done)}." if _counted(done) else "There is nothing to forget."]
    if done["kept"]:
        lines.append(f"Kept {done['kept']:,} still open. See `equerry approvals` and `jobs`.")
    output.answer(done, *lines)
    if not done["scrubbed"]:
        raise EquerryError(
            "unavailable",
            "The journal's file may still hold traces, as another program is reading it or the "
            "disk is full. Put that right, and run this again.",
        )


def _counted(found: dict[str, Any]) -> str:
    nouns = ("job", "change", "call")
    return ", ".join(count(found[f"{noun}s"], noun) for noun in nouns if found[f"{noun}s"])


def _confirm(found: dict[str, Any]) -> None:
    output.say(Line(f"This erases the content of {_counted(found)} for good.", "strong"))
    if found["changes"]:
        still = f" {found['undoable']:,} of these still can." * bool(found["undoable"])
        output.say(Line(f"A forgotten change can no longer be undone.{still}", "heed"))
    reply = output.ask("Forget? [y/N]")
    if reply is None:
        raise EquerryError("invalid_state", "Nobody answered, so nothing was erased. Pass --yes.")
    if reply.lower() not in ("y", "yes"):
        raise EquerryError("invalid_state", "Nothing was erased. Run it again to say yes.")


@click.command()
@click.option("--job", metavar="JOB", help="List each request that held this job.")
@click.option("--since", metavar="DATE|AGE", help="List each request since then, as 7d.")
@click.option("--limit", type=int, default=100, show_default=True, help="At most this many.")
@output.json_option
def privacy(job: str | None, since: str | None, limit: int) -> None:
    """List what went to which remote model, and the sources that never do."""
    found = connect().get("privacy", job=job, since=since, limit=limit)
    lines = [line for provider in found["providers"] for line in _provider(provider)]
    if not lines:
        which = " of that job" * bool(job) + " in that time" * bool(since)
        lines.append(Line(f"Nothing{which} has gone to a remote model.", "good"))
    elif "requests" in found:
        lines += _requests(found["requests"])
        if left := sum(each["requests"] for each in found["providers"]) - len(found["requests"]):
            lines.append(Line(f"{count(left, 'earlier request')} not shown: raise --limit."))
    else:
        lines.append(Line("For the files, mails and events, add --job JOB or --since 7d.", "quiet"))
    if until := found["unrecorded_until"]:
        lines.append(
            Line(f"That leaves out jobs up to {_when(until)}: no record was kept.", "heed")
        )
    local = _names(found["local_only"]) or "none. Add a source with --local-only to keep it here."
    output.answer(found, *lines, f"Local-only sources: {local}")


def _provider(total: dict[str, Any]) -> Iterator[Line]:
    yield Line(
        inert_name(f"{total['host']} ({total['provider']}: {_names(total['models'])})"), "strong"
    )
    yield Line(
        f"  {count(total['requests'], 'request')}, {size(total['bytes'])}, holding "
        f"{count(len(total['jobs']), 'job')}, {_when(total['first'])} to {_when(total['last'])}"
    )
    yield Line(f"  Sources: {_names(total['sources']) or 'none, only the conversation'}")


def _requests(requests: list[dict[str, Any]]) -> Iterator[Line]:
    """An item is listed the first time that a host got it in a job."""
    shown = set()
    for request in requests:
        job, host, items = request["job"], request["host"], request["items"]
        sent = f"{size(request['bytes'])}, {count(len(items), 'item')}"
        yield Line(inert_name(f"{_when(request['time'])}  {job}  {host}  {sent}"))
        for item in items:
            if (key := (job, host, *item.values())) not in shown:
                shown.add(key)
                yield Line(f"    {item['kind']} {inert_name(item['name'])}", "quiet")


def _names(names: list[str]) -> str:
    return ", ".join(map(inert_name, names))


def _when(time: str) -> str:
    return time[:16].replace("T", " ")


COMMANDS = (audit, forget, privacy)
