"""Routes over the journal itself: its chain, what left the machine, and erasing."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import model_validator
from starlette.requests import Request

from assistant import erasing, privacy
from assistant.api.routes.table import Page, body, route
from assistant.daemon import Daemon
from assistant.journal.events import Event
from capabilities.errors import EquerryError
from capabilities.grants import lasting
from capabilities.records import Record

_PAGE = 500


class Forgettable(Record):
    ids: tuple[str, ...] = ()
    # A date, a time, or an age such as 30d.
    before: str | None = None
    all: bool = False
    # Count, and erase nothing.
    preview: bool = False

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.ids) + (self.before is not None) + self.all != 1:
            raise ValueError("give one of ids, before and all")
        return self


class Sent(Page):
    job: str | None = None
    since: str | None = None


@route("GET", "/audit")
async def audit(daemon: Daemon, request: Request) -> Any:
    return (await daemon.journal.verify()).model_dump()


@route("POST", "/audit/accept")
async def accept(daemon: Daemon, request: Request) -> Any:
    return {"accepted": daemon.journal.events.accept_gaps()}


@route("POST", "/forget")
async def forget(daemon: Daemon, request: Request) -> Any:
    asked, journal = await body(request, Forgettable), daemon.journal
    # An event of this very millisecond is in the past too.
    moment = datetime.now(UTC) + timedelta(milliseconds=1)
    if asked.before is not None:
        moment = min(moment, _moment(daemon, asked.before))
    view: dict[str, Any] = {"before": None if asked.ids else _local(daemon, moment, "milliseconds")}
    if not asked.preview:
        tally = await erasing.forget(journal, daemon.home.data / "blobs", asked.ids or moment)
        await daemon.memory.purge()
        view["scrubbed"] = await erasing.scrub(journal)
    elif asked.ids:
        tally = journal.forgetting.these(asked.ids, erase=False)
    else:
        tally = await journal.forgetting.before(moment, erase=False)
    return view | {name: value for name, value in vars(tally).items() if name != "texts"}


@route("GET", "/privacy")
async def sent(daemon: Daemon, request: Request) -> Any:
    asked, journal = Sent.model_validate(dict(request.query_params)), daemon.journal
    providers: dict[tuple[str, str], dict[str, Any]] = {}
    latest: list[Event] = []
    async for event in _requests(daemon, asked):
        said, time = event.body, _local(daemon, datetime.fromisoformat(event.time or ""))
        where = {"provider": said["provider"], "host": said["host"]}
        nothing = {"requests": 0, "bytes": 0, "models": set(), "jobs": set(), "sources": set()}
        total = providers.setdefault((*where.values(),), {**where, **nothing, "first": time})
        total["requests"] += 1
        total["bytes"] += said["bytes"]
        total["models"].add(said["provider_model"])
        total["jobs"].update(said["jobs"])
        total["sources"].update(said["sources"])
        total["last"] = time
        latest.append(event)
        del latest[: -asked.limit]
    for total in providers.values():
        total |= {name: sorted(total[name]) for name in ("models", "jobs", "sources")}
    unrecorded = journal.unrecorded_until
    view = {
        "providers": list(providers.values()),
        "local_only": privacy.local_only(daemon.config.current),
        "unrecorded_until": unrecorded and _local(daemon, datetime.fromisoformat(unrecorded)),
    }
    if asked.job or asked.since:
        items, requests = privacy.Items(journal), []
        for event in latest:
            time = _local(daemon, datetime.fromisoformat(event.time or ""))
            requests.append(
                {"job": event.job, "time": time, **event.body, "items": items.of(event)}
            )
            await asyncio.sleep(0)
        view["requests"] = requests
    return view


async def _requests(daemon: Daemon, asked: Sent) -> AsyncIterator[Event]:
    """For a job, also the later requests that repeated it."""
    job = asked.job and daemon.journal.jobs.get(asked.job).id
    since, after = asked.since and _moment(daemon, asked.since), 0
    while page := daemon.journal.events.requests(after, _PAGE):
        after = page[-1].seq or after
        for event in page:
            recent = not since or datetime.fromisoformat(event.time or "") >= since
            if event.body and recent and (not job or job in event.body["jobs"]):
                yield event
        await asyncio.sleep(0)


def _moment(daemon: Daemon, text: str) -> datetime:
    try:
        if text[-1:].isalpha() and "-" not in text:
            return datetime.now(UTC) - lasting(text)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or daemon.config.current.zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise EquerryError(
            "invalid_argument",
            f"{text[:50]!r} is not a time. Give a date like 2026-03-01, or an age like 30d.",
        ) from None


def _local(daemon: Daemon, moment: datetime, precision: str = "seconds") -> str:
    return moment.astimezone(daemon.config.last_good.zone).isoformat(timespec=precision)
