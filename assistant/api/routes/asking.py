"""The route that makes a job."""

import asyncio
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, model_validator
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.config import LaneName
from assistant.daemon import Daemon
from assistant.jobs import piped
from assistant.journal.jobs import Job, Terms
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.origins import spotting
from capabilities.records import Record

_READS = {"mail": "mail_read", "event": "calendar_read"}


class NewJob(Record):
    goal: str = Field(pattern=r"\S", max_length=100_000, description="What to do, in words.")
    mode: LaneName | None = Field(None, description="Another name for `lane`.")
    lane: LaneName = Field("mechanic", description="Whose model and limits to use.")
    model: str | None = None
    persona: str | None = None
    follows: str | None = Field(None, description="Any job of the conversation to go on with.")
    payload_refs: list[Annotated[str, Field(pattern=r"\S", max_length=4096)]] = Field(
        [],
        max_length=20,
        description="Granted files (a path or a file: URL), `mail:ID` or `event:ID`. They are read "
        "at once, and given to the job as outside text.",
    )
    piped: str = Field("", description="More outside text, as bytes in base64.")
    recipients: str = Field(
        "",
        max_length=5_000_000,
        description="Addresses that count as chosen by the owner.",
    )
    background: bool = Field(False, description="It gives way to other jobs, and notifies.")
    owner: str | None = Field(
        None, max_length=200, description="A label for whoever asks. It grants nothing."
    )
    cost_cap: float | None = Field(
        None,
        ge=0,
        allow_inf_nan=False,
        description="In dollars, below the lane's own limit.",
    )
    idempotency_key: str | None = Field(
        None,
        min_length=1,
        max_length=255,
        description="The same request with the same key gives the same job. It may come in the "
        "header Idempotency-Key.",
    )

    @model_validator(mode="after")
    def _one_lane(self) -> Self:
        if self.mode and "lane" in self.model_fields_set and self.mode != self.lane:
            raise ValueError("mode and lane are the same thing, and differ")
        return self


@route("POST", "/jobs", anyone=True)
async def add_job(daemon: Daemon, request: Request) -> Any:
    new, journal = await body(request, NewJob), daemon.journal
    key = new.idempotency_key or request.headers.get("idempotency-key")
    lane, sources = new.mode or new.lane, set[str]()
    if not (job := _made_before(daemon, key, new)):
        texts = [await asyncio.to_thread(piped.text_of, new.piped)] if new.piped else []
        config = daemon.config.current
        reader = Caller(remote=config.models[config.model_for(lane, new.model)].is_remote)
        texts += [await _read(daemon, reader, ref, sources) for ref in new.payload_refs]
    # The same request may have come again meanwhile.
    if not (job := job or _made_before(daemon, key, new)):
        with journal.transaction():
            job = daemon.queue.submit(
                new.goal,
                lane,
                new.model,
                new.follows,
                sorted(spotting.addresses(new.recipients)),
                background=new.background,
                persona=new.persona,
                terms=Terms(cost_cap=new.cost_cap, owner=new.owner),
            )
            labels = {source: daemon.scopes.is_local_only(source) for source in sources}
            journal.jobs.label(job.conversation, labels)
            piped.record(daemon.gate, job.id, "\n\n".join(texts), sorted(sources))
            if key:
                journal.channels.mark("request", key, outcome=f"{job.id} {_seal(daemon, new)}")
    return views.job_brief(daemon, job) | {"paused": journal.paused}


def _seal(daemon: Daemon, new: NewJob) -> str:
    asked = new.model_dump(exclude={"idempotency_key"}, exclude_defaults=True)
    return daemon.journal.channels.seal(asked).hex()


def _made_before(daemon: Daemon, key: str | None, new: NewJob) -> Job | None:
    if not (key and (known := daemon.journal.channels.handled("request", key))):
        return None
    id, seal = known.split()
    if seal != _seal(daemon, new):
        raise EquerryError(
            "invalid_state", f"That key made the job {id}, for another request. Use a new key."
        )
    return daemon.journal.jobs.get(id)


async def _read(daemon: Daemon, reader: Caller, ref: str, sources: set[str]) -> str:
    kind, _, id = ref.partition(":")
    path = unquote(urlsplit(ref).path) if kind == "file" else ref
    tool, given = (_READS[kind], {"id": id}) if kind in _READS else ("files_read", {"path": path})
    return f"From {ref}:\n{(await daemon.gate.peek(reader, tool, given, sources)).words}"
