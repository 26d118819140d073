"""Works out what a call belongs to, and whether its arguments could carry private data out."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from assistant.config import ConfigFile
from assistant.gate.origins import Tracer
from assistant.journal import Journal
from assistant.journal.jobs import Job
from capabilities import privacy
from capabilities.grants import Caller
from capabilities.jobs import PIPED
from capabilities.origins import spotting
from capabilities.sources import Host
from capabilities.wire import EARLIER_WORK, Situation, Traits

# A client's conversation cannot be seen, so what it has read counts for this long.
CLIENT_MEMORY = timedelta(days=1)


class Situations:
    def __init__(self, journal: Journal, config: ConfigFile, tracer: Tracer) -> None:
        self._journal = journal
        self._config = config
        self._tracer = tracer

    def of(
        self,
        caller: Caller,
        job: Job | None,
        traits: Traits,
        arguments: Mapping[str, Any],
        *,
        redrawn: bool,
    ) -> Situation:
        private = tuple(sorted(self._private(caller, job))) if traits.sends else ()
        if private and EARLIER_WORK not in traits.sends:
            typed = self._tracer.background(caller, job).typed if job else ""
            # A list or an object counts whole, as its numbers and keys are sent too.
            given = (arguments.get(name) for name in traits.sends)
            sent = (str(value) for value in given if value not in (None, []))
            private *= not all(spotting.is_quoted(value, typed) for value in sent)
        space = f"job {job.conversation}" if job else f"{caller.holder} {caller.by_owner}"
        return Situation(
            space=hashlib.sha256(space.encode()).hexdigest()[:16],
            lane=None if caller.by_owner else job.lane if job else "mechanic",
            fix=self._journal.jobs.fix_of(job) if job else None,
            exposed=private,
            redrawn=redrawn,
        )

    def _private(self, caller: Caller, job: Job | None) -> Iterator[str]:
        if job:
            labels = self._journal.jobs.labels(job.conversation)
            yield from ["the piped text"] * self._journal.jobs.has_result(job.conversation, PIPED)
        else:
            since = datetime.now(UTC) - CLIENT_MEMORY
            read = self._journal.events.drawn_by(caller.client, since) if caller.client else ()
            labels = dict.fromkeys(read, False)
        yield from (name for name, marked in labels.items() if marked or not self._is_public(name))

    def _is_public(self, label: str) -> bool:
        source = self._config.current.sources.get(label)
        if isinstance(source, Host):
            return not (source.has_key or source.local_only)
        if source:
            return source.kind == "web"
        # These say how to work, and a job that has them would otherwise ask for every search.
        guidance = (str(self._config.path.parent.resolve() / x) for x in ("personas", "skills"))
        return any(privacy.inside(label, folder) for folder in guidance)
