"""Every call to a model: within budget, on record, tried again, and then tried elsewhere."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from assistant import privacy
from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.jobs.budget import MAX_REPLY_TOKENS, Budget
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.spending import Spent
from assistant.models.failures import Failure
from assistant.models.protocol import Exchange, Prompt, Step, Turn, estimate
from assistant.models.providers import Providers
from capabilities.errors import EquerryError
from capabilities.prices import CACHE_READ, CACHE_WRITE
from vault import Vault

MAX_CALLS_PER_TURN = 100
# A provider that asks for a longer pause is left for the fallback, or for later.
_LONGEST_PAUSE = 20
# For this long after its retries have failed, a model is tried only once.
_DOWN_SECONDS = 60

Build = Callable[[Thread], Awaitable[Prompt]]


@dataclass(frozen=True)
class Thinker:
    journal: Journal
    config: ConfigFile
    vault: Vault
    scopes: Scopes
    providers: Providers
    budget: Budget
    _down_until: dict[str, float] = field(default_factory=dict)

    async def turn(self, thread: Thread, build: Build) -> Turn:
        """One step of the plan. `build` is asked anew for the fallback, which may see less."""
        self.budget.require_step(thread.job, own=True)
        return await self._somewhere(thread, build, {"aside": "sub-job"} if thread.id else {})

    async def aside(
        self,
        thread: Thread,
        purpose: str,
        system: str,
        text: str,
        *,
        choices: Sequence[str] = (),
        most: int = 400,
        jobs: Sequence[str] = (),
        examples: Sequence[tuple[str, str]] = (),
    ) -> str:
        """One step with no tools. `jobs` are the earlier ones whose content `text` holds, and
        `examples` are other texts with their answers."""

        async def build(_: Thread) -> Prompt:
            now = datetime.now(self.config.current.zone)
            shown = [Exchange(each, now, [Step(Turn(text=said))]) for each, said in examples]
            return Prompt(
                system, (), [*shown, Exchange(text, now)], most, jobs, plain=True, choices=choices
            )

        self.budget.require_step(thread.job, own=False)
        return (await self._somewhere(thread, build, {"aside": purpose})).text.strip()

    async def calls_tools(self, model: str) -> bool:
        provider = await self.providers.get(
            self.config.current.models[model], self.vault.secret(model)
        )
        # The request itself will meet the same failure, and is tried again.
        with suppress(Failure):
            return await provider.calls_tools()
        return True

    async def _somewhere(self, thread: Thread, build: Build, marks: dict[str, Any]) -> Turn:
        try:
            return await self._patiently(thread, build, marks)
        except Failure as failure:
            config, job = self.config.current, thread.job
            other = config.lane(job.lane).fallback
            if other is None or config.model_for(job.lane, other) == thread.model:
                raise
            remote = config.models[other].is_remote
            if remote and self._has_read_local_only(thread):
                why = f" The fallback {other} is remote, and this conversation is local-only."
                raise failure.adding(why) from None
            self._note(thread, f"{failure.message} Asking {other} in its place.")
            instead = replace(thread, model=other, remote=thread.remote or remote)
            try:
                return await self._patiently(instead, build, marks)
            except Failure as second:
                worth_waiting = failure if failure.passing or not second.passing else second
                raise worth_waiting.adding(f" The fallback {other} failed too.") from None

    async def _patiently(self, thread: Thread, build: Build, marks: dict[str, Any]) -> Turn:
        prompt, down = await build(thread), self._down_until.get(thread.model, 0)
        pauses = list(self.config.current.retry_seconds) * (time.monotonic() > down)
        while True:
            try:
                turn = await self._once(thread, prompt, marks)
            except Failure as failure:
                if not (failure.passing and pauses and failure.pause <= _LONGEST_PAUSE):
                    if failure.passing:
                        self._down_until[thread.model] = time.monotonic() + _DOWN_SECONDS
                    raise
                pause = max(pauses.pop(0), failure.pause)
                self._note(thread, f"{thread.model} did not answer. Trying again in {pause:g} s.")
                await asyncio.sleep(pause)
            else:
                self._down_until.pop(thread.model, None)
                return turn

    async def _once(self, thread: Thread, prompt: Prompt, marks: dict[str, Any]) -> Turn:
        job, config, own = thread.job, self.config.current, not prompt.plain
        model, price = config.models[thread.model], config.price(thread.model)
        provider = await self.providers.get(model, self.vault.secret(thread.model))
        self._has_read_local_only(thread)
        # Again, as a summary or another job may have taken the day's last step meanwhile.
        self.budget.require_step(job, own=own)
        wanted, heard = prompt.max_tokens or MAX_REPLY_TOKENS, list[str]()
        with self.budget.reserving(job, thread.model, prompt.tokens(), wanted) as most:
            # What leaves the machine is on the disk first.
            with self.journal.transaction(hurried=not model.is_remote):
                if model.is_remote:
                    privacy.release(self.journal, job, thread.model, model, prompt)
                # Counted first, so that a call which kills the daemon is not repeated for ever.
                self.budget.spend(job, Spent(steps=1), own_steps=own)
            started = time.monotonic()
            try:
                with self.journal.events.writing(job.id) as stream:

                    def hear(text: str) -> None:
                        heard.append(text)
                        stream("" if marks else text)

                    turn = await provider.turn(replace(prompt, max_tokens=most), hear)
            except (EquerryError, asyncio.CancelledError) as error:
                # What was begun is billed, though no count of it came. A refusal is no step.
                read, written = min(prompt.tokens(), model.window), estimate("".join(heard))
                cost = price.of(read, min(written, most)) if heard else 0
                steps = -isinstance(error, EquerryError)
                self.budget.spend(job, Spent(steps, cost=cost), own_steps=own)
                if isinstance(error, EquerryError) and not isinstance(error, Failure):
                    # Such as too long a prompt, or too little memory: a fallback may do better.
                    raise Failure(error.code, error.message) from None
                raise
        turn = turn.model_copy(update={"calls": turn.calls[: MAX_CALLS_PER_TURN * own]})
        written_to, read_from = turn.cache_written, turn.cache_read
        weighed = turn.tokens_in + written_to * (CACHE_WRITE - 1) + read_from * (CACHE_READ - 1)
        cost = price.of(weighed, turn.tokens_out)
        said = {"model": thread.model, "remote": thread.remote, "cost": cost, **marks}
        said |= {"seconds": round(time.monotonic() - started, 3)}
        said |= {"thread": thread.id} if thread.id else {}
        # An answer is flushed with the job's end, which comes next.
        with self.journal.transaction(hurried=own and not turn.calls):
            if cost:
                self.budget.spend(job, Spent(cost=cost))
            self.journal.events.record(
                "model_turn", turn.model_dump(mode="json") | said, job=job.id
            )
        if own and not turn.calls and not turn.text.strip():
            raise EquerryError("unavailable", "The model said nothing. Ask again, or try another.")
        return turn

    def _has_read_local_only(self, thread: Thread) -> bool:
        """Renews its labels, as a source may have become local-only since it was read."""
        jobs, conversation = self.journal.jobs, thread.job.conversation
        jobs.note_local_only(privacy.local_places(self.config.current))
        labels = jobs.labels(conversation)
        newly = [
            name for name, was in labels.items() if not was and self.scopes.is_local_only(name)
        ]
        jobs.mark_local_only(newly)
        return bool(newly) or any(labels.values())

    def _note(self, thread: Thread, text: str) -> None:
        self.journal.events.record("model_trouble", {"text": text}, job=thread.job.id)
