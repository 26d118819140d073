"""Gathers what a change is traced against: the journal's record of its conversation, and the mail.

Nothing is kept besides, so origins outlast a restart and do not depend on what the model is shown.
"""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from assistant.config import ConfigFile
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.journal.events import Event
from assistant.journal.jobs import Job
from assistant.supervisor import Supervisor
from capabilities import memory, origins, wire
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.grants import Caller, Scope
from capabilities.origins import Background, spotting
from capabilities.origins.reading import Passage
from capabilities.sources import MailAccount
from capabilities.text import one_line

TRACED_JOBS = 200
# An outside client has no conversation that we can see, so its latest results stand in.
TRACED_READS = 200
# How many of the latest requests can point to something.
_POINTING_JOBS = 2
_NAMING = ("job_created", "recipients_listed")
_SPOKEN = ("job_reply", "job_steered")


class Tracer:
    def __init__(self, journal: Journal, config: ConfigFile, supervisor: Supervisor) -> None:
        self._journal = journal
        self._config = config
        self._supervisor = supervisor

    async def traced(
        self,
        change: Change,
        caller: Caller,
        arguments: Mapping[str, Any],
        job: Job | None,
        edited: str = "",
    ) -> Change:
        """`edited` is what the owner has just typed into the arguments."""
        known = await self._acquaintance(origins.people_in(change), self._accounts())
        background = replace(self.background(caller, job, arguments, edited), known=known)
        return await asyncio.to_thread(origins.traced, change, arguments, background)

    def _accounts(self) -> dict[str, MailAccount]:
        sources = self._config.current.sources
        return {name: each for name, each in sources.items() if isinstance(each, MailAccount)}

    def background(
        self,
        caller: Caller,
        job: Job | None,
        arguments: Mapping[str, Any] | None = None,
        edited: str = "",
    ) -> Background:
        """What the owner has typed and the caller has read."""
        jobs = [*self._journal.jobs.before(job, TRACED_JOBS), job] if job else []
        events = [event for each in jobs for event in self._journal.events.read(job=each.id)]
        if caller.client:
            events = self._journal.events.read_by(caller.client, TRACED_READS)
        entries = [entry for each in jobs for entry in self._journal.changes.of_job(each.id)]
        typed = [edited, *(each.goal for each in jobs), *map(_typed_into, entries)]
        replies = [event for event in events if event.type in _SPOKEN and not event.erased]
        typed += [reply.body["text"] for reply in replies]
        typed += [account.signature or "" for account in self._accounts().values()]
        typed += [each for event in events for each in _typed_before(event)]
        filed = [e.body["typed"] for e in events if e.type == "routine_started" and not e.erased]
        typed += filed
        lists = (event.body.get("links", "") for event in events if event.type in _NAMING)
        typed += [link for text in lists for link in spotting.links(text).values()]
        typed += origins.strings_in(arguments) if caller.by_owner else ()
        passages = [passage for event in events for passage in _read_in(event)]
        if len(jobs) > TRACED_JOBS or not (job or caller.by_owner):
            passages.append(Passage("things that are not on record"))
        named = (who for e in events if e.type in _NAMING for who in e.body.get("named", ()))
        callers = [e.body["sender"] for e in events if e.type == "desk_message" and not e.erased]
        return Background(
            requests=filed
            + [
                "\n".join([each.goal, *(r.body["text"] for r in replies if r.job == each.id)])
                for each in jobs[-_POINTING_JOBS:]
            ],
            edited=edited,
            typed="\n".join(typed),
            named=frozenset(map(spotting.plain, named)),
            caller=callers[-1] if callers else None,
            passages=passages,
            by_owner=caller.by_owner,
        )

    async def _acquaintance(
        self, people: list[str], accounts: Mapping[str, MailAccount]
    ) -> wire.Acquaintance:
        """From every account, whatever the caller's grants: only the owner sees the outcome."""
        own = tuple(address.lower() for each in accounts.values() for address in each.addresses)
        if not (people and accounts):
            return wire.Acquaintance(own=own)
        enquiry = wire.Enquiry(addresses=tuple(people), unvouched=self._journal.changes.unvouched())
        everything = wire.Context(scope=Scope(read=tuple(accounts)))
        try:
            response = await self._supervisor.ask(
                "mail", wire.RECOGNISE, enquiry.model_dump(mode="json"), everything
            )
            return wire.Acquaintance(**response.checked())
        except EquerryError:
            # Everyone is then a stranger, which can only add warnings.
            return wire.Acquaintance(own=own)


def _typed_into(entry: Entry) -> str:
    """The reason for a no may name what was refused, and that is no wish for it."""
    reason = (entry.reason or "") if entry.status == "rejected" else ""
    refused = entry.change.preview if reason else ""
    people = spotting.addresses(reason) - spotting.addresses(refused)
    links = spotting.links(reason).keys() - spotting.links(refused).keys()
    return " ".join([(entry.revision or {}).get("typed", ""), *people, *links])


def _remembered(event: Event) -> list[dict[str, Any]]:
    """The hits of a search of the memory. No other server can cite its sources."""
    ours = {memory.FACTS, memory.CONVERSATIONS} & {*event.body.get("sources", ())}
    return event.body.get("result", {}).get("hits", []) if ours else []


def _typed_before(event: Event) -> Iterator[str]:
    """The addresses and links that the owner once typed, and that the memory has brought back."""
    for each in [event.body] if event.type == "preferences" else _remembered(event):
        yield from each.get("typed", ())


def _passage_of(hit: Mapping[str, Any]) -> Passage:
    label = f"the memory “{one_line(hit['text'], 60)}”, {hit['source']}"
    if hit["kind"] == "conversation":
        label = f"the conversation of {hit['date'][:10]} ({hit['id']})"
    return Passage(label, hit["text"], hit["id"])


def _read_in(event: Event) -> Iterator[Passage]:
    said = event.body
    if event.type != "tool_result":
        return
    if not said:
        yield Passage("things that have been forgotten since")
    elif said["tool"].startswith("job_") and not said["sources"]:
        # A job's own tools bring nothing that other events do not.
        return
    elif hits := _remembered(event):
        yield from (_passage_of(hit) for hit in hits if not hit["trusted"])
    elif "result" in said:
        yield from origins.passages_of(said["tool"], said["result"], said["untrusted"])
    elif said["error"]["code"] == "ambiguous":
        yield Passage(f"the choices that {said['tool']} gave", said["words"])
