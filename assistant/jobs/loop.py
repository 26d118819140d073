"""The loop: ask the model, pass each call to the gate, record, and stop at a budget."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from assistant.checks import Checks
from assistant.config import ConfigFile
from assistant.gate.calls import Gate
from assistant.jobs import fixing, repeats, steering, tools, transcript, voice, waiting
from assistant.jobs.budget import Stuck
from assistant.jobs.calling import Calling
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.jobs.tools import planning
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.failures import Failure
from assistant.models.protocol import Exchange, Prompt
from assistant.prompts.building import Prompts
from assistant.routines.runner import Runner


@dataclass(frozen=True)
class Loop:
    journal: Journal
    config: ConfigFile
    gate: Gate
    thinker: Thinker
    prompts: Prompts
    checks: Checks
    routines: Runner
    at_a_desk: Callable[[Job], Awaitable[None]]

    async def run(self, id: str, gives_way: Callable[[Job], bool]) -> None:
        """Take a job as far as it can go: to its answer, or to where it has to wait."""
        budget, thread = self.thinker.budget, None
        with budget.timing(job := self.journal.jobs.get(id)):
            while job.status == "running":
                if gives_way(job):
                    self.journal.jobs.move(id, "queued")
                    return
                try:
                    if not (seconds := budget.left(job).seconds):
                        raise TimeoutError
                    async with asyncio.timeout(seconds):
                        if job.desk:
                            await self.at_a_desk(job)
                        elif self.routines.takes(job):
                            thread = self._own_thread(job, thread)
                            await self.routines.advance(thread, gives_way)
                        else:
                            await self._step(thread := self._own_thread(job, thread))
                except TimeoutError:
                    raise budget.exhausted(job, "seconds") from None
                except waiting.Waits as waits:
                    waiting.put_aside(self.journal, job, waits.wait)
                except Failure as failure:
                    if not (wait := waiting.for_model(self.journal, job, failure)):
                        raise
                    waiting.put_aside(self.journal, job, wait, failure)
                budget.keep_time(job)
                job = self.journal.jobs.get(id)

    def _own_thread(self, job: Job, before: Thread | None) -> Thread:
        if job.routine and not job.model:
            return Thread(job, job.goal, "", remote=False)
        config = self.config.current
        name = config.model_for(job.lane, job.model)
        remote = config.models[name].is_remote or bool(job.via)
        # The goal cannot have changed, as steering ends the run.
        if before:
            return Thread(job, before.goal, name, remote, tools=before.tools, read=before.read)
        goal = steering.goal_of(self.journal, job)
        only = fixing.TOOLS if self.journal.jobs.fix_of(job) else None
        return Thread(job, goal, name, remote, tools=only)

    async def _step(self, thread: Thread) -> None:
        if (answer := await self._advance(thread)) is not None:
            if thread.job.routine and await self.routines.holds_review(thread.job):
                return
            await fixing.require_review(self.journal, self.gate, thread, answer)
            answer += tools.postscript(self.journal, thread.job, answer)
            checked = await self.checks.of(thread, answer)
            with self.journal.transaction():
                self.thinker.budget.keep_time(thread.job, 0)
                if checked:
                    self.journal.events.record("answer_checked", checked, job=thread.job.id)
                self.journal.jobs.move(thread.job.id, "succeeded", answer)

    async def _advance(self, thread: Thread) -> str | None:
        """One step of a job or a sub-job; or its answer, if it has come to that."""
        exchange, remote = transcript.latest(self.journal, thread, self.config.current.zone)
        last = exchange.steps[-1] if exchange.steps else None
        if last and not last.turn.calls:
            return last.turn.text + "\n\n(The answer was cut off.)" * last.turn.cut_off
        if last and len(last.results) < len(last.turn.calls):
            answered = {result.call.id for result in last.results}
            # The results go to whichever model made the calls, and that may be the fallback.
            asker = replace(thread, remote=thread.remote or remote)
            calling = Calling(self.gate, self.thinker, self.prompts, self._advance, asker)
            due = [call for call in last.turn.calls if call.id not in answered]
            due = steering.still_wanted(self.journal, thread, due)
            await calling.run(planning.require_plan(self.journal, thread, last.turn, due))
        elif repeats.circling(exchange):
            tool = exchange.steps[-1].results[0].call.tool[:100]
            raise Stuck(thread.job, f"Stopped, as the model kept repeating {tool} to no effect.")
        else:
            await self.thinker.turn(thread, partial(self._prompt, thread, exchange))
        return None

    async def _prompt(self, first: Thread, exchange: Exchange, thread: Thread) -> Prompt:
        """`exchange` was read for `first`, and so will not do for a fallback."""
        if thread is not first:
            exchange, _ = transcript.latest(self.journal, thread, self.config.current.zone)
        granted = await self.gate.tools(thread.caller)
        offered = [t for t in (*granted, *tools.specs(thread)) if tools.within(thread, t.name)]
        exchange = fixing.instructed(self.journal, thread, repeats.hinted(exchange))
        exchange = planning.instructed(thread, exchange)
        exchange = await voice.added(exchange, thread, offered, self.prompts, self.gate)
        return await self.prompts.build(thread, exchange, offered)
