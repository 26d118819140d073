"""Takes the owner through waiting changes: the review, and what an answer leads to."""

from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

from textual.app import App

from capabilities.errors import EquerryError
from capabilities.text import count
from capabilities.trace import Line, outcome_line
from tui.app import questions, revise
from tui.app.link import Link
from tui.app.previews import day
from tui.app.review import Answer, Change, Review

_AGAIN = Answer("again")


def ordered(waiting: Sequence[Change], first: str | None) -> list[Change]:
    """`first` is a change or a job."""
    return sorted(waiting, key=lambda each: not first or first not in (each["change"], each["job"]))


def is_a_run(change: Change) -> bool:
    """What ran while the owner was away is reviewed as one."""
    return bool(change.get("started_by"))


async def decide(
    app: App[Any], link: Link, waiting: Sequence[Change], *, together: bool = False
) -> Answer:
    """About the first that waits, or with `together` about all from its job.

    Ends with a yes, a no or "later", for the changes that it names; or with "again" if the queue
    should be looked at anew; or with "revised", and the change that has taken the place of one."""
    change = waiting[0]
    fellows = [each for each in waiting if _asker(each) == _asker(change)]
    joinable = sum(not each["warnings"] for each in fellows) > 1
    if together and joinable:
        review = questions.Together(fellows, asked_for=False, others=len(waiting) - len(fellows))
        if (answer := await app.push_screen_wait(review)) is None:
            return Answer("later", changes=tuple(each["change"] for each in fellows))
        if answer.kind != "open":
            return answer
        change = next(each for each in fellows if each["change"] in answer.changes)
    offered = joinable and not together and not change["warnings"]
    answer = await _one(app, link, change, len(waiting) - 1, offered)
    if answer.kind == "together":
        chosen = await app.push_screen_wait(questions.Together(fellows, asked_for=True)) or _AGAIN
        return chosen if chosen.kind == "yes" else chosen._replace(kind="again")
    # From a change that was opened out of its set, escape leads back to the set.
    return _AGAIN if together and joinable and answer.kind == "later" else answer


async def _one(app: App[Any], link: Link, change: Change, others: int, together: bool) -> Answer:
    id = change["change"]
    review = questions.change(change, others=others, together=together)
    if change["format"] == "event":
        app.run_worker(_add_day(review, link, id))
    match answer := await app.push_screen_wait(review) or Answer("later", changes=(id,)):
        case Answer("yes", items=items) if items:
            new = await link.post("changes", id, "pick", items=items)
            # The yes was for these very items. It does not cover a warning that was not shown.
            shown = set(new["warnings"]) <= set(change["warnings"])
            return Answer("yes" if shown else "again", changes=(new["change"],))
        case Answer("edit"):
            if new := await app.push_screen_wait(await revise.editing(change, link)):
                return Answer("revised", changes=(new["change"],))
        case Answer("pick"):
            if picked := await app.push_screen_wait(revise.Pick(change)):
                new = await link.post("changes", id, "pick", items=picked)
                return Answer("revised", changes=(new["change"],))
        case Answer("always"):
            if await agreed(app, questions.rule(await link.get("changes", id, "standing"))):
                await link.post("changes", id, "standing")
                return Answer("yes", changes=(id,))
        case _:
            return answer
    return Answer("again", changes=(id,))


async def _add_day(review: Review, link: Link, id: str) -> None:
    # The preview names any clash itself, so it is whole without the day.
    with suppress(EquerryError):
        if (around := await link.get("changes", id, "day")) and review.is_attached:
            review.add(day.rows(around))


async def send(link: Link, answer: Answer) -> list[Change]:
    """A yes or a no. Gives the changes as they ended, which for a held mail takes a while."""
    ids = answer.changes
    if answer.kind == "no":
        return [await link.post("changes", id, "reject", reason=answer.reason) for id in ids]
    if ids[1:]:
        return list(await link.post("approvals", changes=ids))
    return [await link.post("changes", ids[0], "approve")]


def summed_up(outcomes: Sequence[Change]) -> Line:
    if not outcomes[1:]:
        return outcome_line(outcomes[0])
    statuses = Counter(each["status"] for each in outcomes)
    said = ", ".join(f"{number:,} {status}" for status, number in statuses.items())
    well = statuses.keys() <= {"done", "undone", "rejected", "approved"}
    return Line(f"{count(len(outcomes), 'change')}: {said}.", "good" if well else "bad")


async def undo(app: App[Any], link: Link, id: str) -> list[Change]:
    """For a change or a job. Gives no outcomes if the owner thinks better of it."""
    if id.startswith("j"):
        return await _undo_job(app, link, id)
    # Stopping a held mail is urgent and changes nothing, so it does not ask.
    if (await link.get("changes", id))["status"] == "approved":
        return [await link.post("changes", id, "cancel")]
    if await agreed(app, questions.undo(await link.get("changes", id, "undo"))):
        return [await link.post("changes", id, "undo")]
    return []


async def _undo_job(app: App[Any], link: Link, job: str) -> list[Change]:
    held = (
        each for each in (await link.get("jobs", job))["changes"] if each["status"] == "approved"
    )
    stopped = [await link.post("changes", each["change"], "cancel") for each in held]
    steps = await link.get("jobs", job, "undo")
    if all("stays" in step for step in steps):
        if not stopped:
            raise EquerryError("already_done", "That job has left nothing that can be undone.")
    elif await agreed(app, questions.undo(*steps)):
        done = await link.post("jobs", job, "undo", changes=[step["change"] for step in steps])
        return [*stopped, *done["changes"]]
    return stopped


async def withdraw(app: App[Any], waiting: Container[str]) -> None:
    """Take a review away if something in it has been answered elsewhere."""
    shown = app.screen
    if isinstance(shown, Review) and any(each["change"] not in waiting for each in shown.about):
        await shown.dismiss(_AGAIN)


async def agreed(app: App[Any], review: Review) -> bool:
    answer = await app.push_screen_wait(review)
    return answer is not None and answer.kind == "yes"


async def offer_grant(app: App[Any], link: Link, client: str, server: str, on: list[str]) -> None:
    """For a client that has connected without a grant."""
    match await app.push_screen_wait(questions.client(client, on)):
        case Answer("no"):
            await link.post("clients", client, "dismiss")
        case Answer(kind):
            await link.post("grants", client=client, server=server, write=kind == "write")


def _asker(change: Change) -> object:
    return change["job"], change["client"]
