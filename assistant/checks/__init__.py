"""Checks an answer against the journal: what it cites, and what it claims."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from assistant.checks.evidence import gather
from assistant.checks.review import review
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread

# Up to this length, a bare answer holds up the daemon for no more than a few milliseconds.
_BRIEF = 2000
_UNCHECKED = {"kind": "unchecked", "text": "The checks broke down. daemon.log has the cause."}


@dataclass(frozen=True)
class Checks:
    thinker: Thinker

    async def of(self, thread: Thread, answer: str) -> dict[str, Any]:
        """`citations` and `flags`, and the `review` if one is set. No fault here fails the job."""
        # Its patterns are slow to compile, and no start should wait for that.
        from assistant.checks.findings import findings

        found: dict[str, Any] = {"citations": [], "flags": []}
        try:
            evidence = gather(self.thinker.journal, thread.job)
            if evidence.calls or len(answer) > _BRIEF:
                found = dict(await asyncio.to_thread(findings, answer, evidence))
            else:
                found = dict(findings(answer, evidence))
            if wanted := self.thinker.config.last_good.review_model:
                found["review"] = await review(self.thinker, thread, wanted, answer, evidence)
                if objection := found["review"].pop("objection", None):
                    found["flags"].append({"kind": "review", "text": f"{wanted} says: {objection}"})
        except Exception:
            logging.getLogger(__name__).exception("Checking the answer of %s", thread.job.id)
            found["flags"].append(_UNCHECKED)
        return found
