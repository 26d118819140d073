"""Takes the owner through one waiting change: its review, and what an answer leads to."""

from typing import Any

from textual.app import App

from tui.app.link import Link
from tui.app.review import Answer, Review
from tui.app.revise import Edit, Pick

Change = dict[str, Any]


async def decide(app: App[None], link: Link, change: Change, waiting: list[Change]) -> Answer:
    """Ends with a yes, a no or "later"; or with "again" if the queue should be looked at anew."""
    id = change["change"]
    together = [c for c in waiting if not c["warnings"] and _asker(c) == _asker(change)]
    together = together if together[1:] and not change["warnings"] else []
    review = Review.of(change, others=len(waiting) - 1, together=bool(together))
    match answer := await app.push_screen_wait(review) or Answer("later"):
        case Answer("edit"):
            await app.push_screen_wait(Edit(change, link))
        case Answer("pick"):
            if items := await app.push_screen_wait(Pick(change)):
                await link.post("changes", id, "pick", items=items)
        case Answer("always"):
            rule = await link.get("changes", id, "standing")
            if await agreed(app, Review.of_rule(rule)):
                await link.post("changes", id, "standing")
                return Answer("yes", changes=(id,))
        case Answer("together"):
            if await agreed(app, Review.of_set(together)):
                return Answer("yes", changes=tuple(each["change"] for each in together))
        case _:
            return answer._replace(changes=(id,))
    return Answer("again")


async def agreed(app: App[None], review: Review) -> bool:
    answer = await app.push_screen_wait(review)
    return answer is not None and answer.kind == "yes"


async def offer_grant(app: App[None], link: Link, client: str, server: str, on: list[str]) -> None:
    """For a client that has connected without a grant."""
    match await app.push_screen_wait(Review.of_client(client, on)):
        case Answer("no"):
            await link.post("clients", client, "dismiss")
        case Answer(kind):
            await link.post("grants", client=client, server=server, write=kind == "write")


def _asker(change: Change) -> object:
    return change["job"], change["client"]
