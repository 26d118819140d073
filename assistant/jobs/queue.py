"""Decides which jobs run. A job that waits for the owner holds no worker."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from assistant.config import ConfigFile, LaneName
from assistant.gate.answers import Answers
from assistant.jobs import steering, waiting
from assistant.jobs.budget import Stuck
from assistant.jobs.loop import Loop
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.journal.jobs import Job, Terms
from assistant.prompts.personas import Personas
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.jobs import CANCELLED, ENDED, JobStatus
from mcp_servers.kit import room

log = logging.getLogger(__name__)

_ROOM_SECONDS = 1
_LOOK_SECONDS = 60
_NO_ROOM = "The disk that holds Equerry's data is full. This job goes on once there is room.\n"


class Queue:
    def __init__(self, journal: Journal, config: ConfigFile, loop: Loop, answers: Answers) -> None:
        self._journal = journal
        self._jobs = journal.jobs
        self._config = config
        self._loop = loop
        self._answers = answers
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._open = False
        self._retry: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Resuming after a crash is the ordinary path: the journal says where each job stands."""
        self._open = True
        self._journal.events.listeners.append(self._notice)
        self._pick_up()

    def _pick_up(self) -> None:
        self._retry = None
        if not self._open:
            return
        with self._needing_room():
            for job in self._jobs.with_status("running"):
                if job.id not in self._running:
                    self._jobs.move(job.id, "queued")
            for job in self._jobs.with_status("waiting_human"):
                self._wake(job.id)
            self.dispatch()

    @contextmanager
    def _needing_room(self, job: str | None = None) -> Iterator[None]:
        """A full disk is like a crash: the jobs are picked up where the journal has them."""
        try:
            with room.explained("the journal"):
                yield
        except room.DiskFull:
            if job:
                self._journal.events.output(job, _NO_ROOM)
            if not self._retry:
                self._retry = asyncio.get_running_loop().call_later(_ROOM_SECONDS, self._pick_up)

    async def stop(self) -> None:
        self._open = False
        tasks = [task for _, task in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def submit(
        self,
        goal: str,
        lane: LaneName,
        model: str | None,
        follows: str | None,
        named: Sequence[str] = (),
        *,
        background: bool = False,
        persona: str | None = None,
        terms: Terms | None = None,
    ) -> Job:
        """`follows` is any job of the conversation to continue. `named` are recipients that the
        owner has listed for it."""
        before = self._jobs.get(follows) if follows else None
        if before and before.desk:
            raise EquerryError(
                "invalid_state",
                f"Job {before.id} is part of a caller's conversation. Use `equerry desk reply`.",
            )
        conversation = before.conversation if before else None
        model = self._config.current.model_for(lane, model)
        persona = Personas(self._config).chosen(persona, before)
        with self._journal.transaction():
            job = self._jobs.add(
                goal,
                lane,
                model,
                conversation,
                named,
                background=background,
                persona=persona,
                terms=terms,
            )
            self.dispatch()
        return job

    def escalate(self, id: str) -> Job:
        """The same request in the genius lane, which sees what has been done so far."""
        job = self._jobs.get(id)
        if job.status not in ENDED or job.forgotten:
            advice = "Ask anew." if job.forgotten else f"Let it, or run `equerry cancel {id}`."
            state = "is forgotten" if job.forgotten else "has not ended"
            raise EquerryError("invalid_state", f"Job {id} {state}. {advice}")
        if job.routine:
            raise EquerryError(
                "invalid_state",
                f'Job {id} ran a routine. Set lane = "genius" with `equerry routine edit '
                f"{job.routine}`, and run it again.",
            )
        named = self._journal.events.of_types(id, "job_created")[0].body.get("named", ())
        terms = Terms(owner=job.owner)
        return self.submit(job.goal, "genius", None, id, named, persona=job.persona, terms=terms)

    def reply(self, id: str, text: str | None) -> Job:
        """Let a job go on: with the owner's reply to its question, or with None to its model."""
        wait = waiting.of(self._journal, self._jobs.get(id))
        if wait is None or (wait.kind == "model") != (text is None):
            what = "a model" if text is None else "a reply"
            raise EquerryError(
                "invalid_state", f"Job {id} is not waiting for {what}. See `equerry show {id}`."
            )
        with self._journal.transaction():
            if text is not None:
                self._journal.events.record("job_reply", {"call": wait.call, "text": text}, job=id)
            self._jobs.move(id, "queued")
        self.dispatch()
        return self._jobs.get(id)

    def steer(self, id: str, text: str) -> Job:
        """Add to the request of a job that has not ended. Its present step is broken off."""
        job = self._jobs.get(id)
        with self._journal.transaction():
            steering.record(self._journal, job, text)
            if job.status == "running":
                self._jobs.move(id, "queued")
        if job.status == "running" and id in self._running:
            self._running[id][1].cancel()
        return self._jobs.get(id)

    def cancel(self, id: str) -> Job:
        job = self._jobs.get(id)
        if job.status in ENDED:
            raise EquerryError(
                "already_done", f"Job {id} has ended ({job.status}). See `equerry show {id}`."
            )
        self._end(id, "aborted", EquerryError("invalid_state", CANCELLED))
        if id in self._running:
            self._running[id][1].cancel()
        return self._jobs.get(id)

    def suspend(self) -> None:
        """Put the running jobs back in the queue. Each goes on later from its last whole step."""
        for job in self._jobs.with_status("running"):
            self._jobs.move(job.id, "queued")
            if job.id in self._running:
                self._running[job.id][1].cancel()

    def _notice(self, event: Event) -> None:
        answered = event.type == "change_status" and event.body["status"] not in OPEN
        if event.job and (answered or event.type == "job_waits"):
            asyncio.get_running_loop().call_soon(self._wake, event.job)

    def _wake(self, id: str) -> None:
        if timer := self._timers.pop(id, None):
            timer.cancel()
        if not self._open or (job := self._jobs.get(id)).status != "waiting_human":
            return
        if wait := waiting.of(self._journal, job):
            if (seconds := (wait.until - datetime.now(UTC)).total_seconds()) > 0:
                # The timer stands still while the machine sleeps.
                later = asyncio.get_running_loop().call_later
                self._timers[id] = later(min(seconds, _LOOK_SECONDS), self._wake, id)
                return
        elif any(entry.status in OPEN for entry in self._journal.changes.of_job(id)):
            return
        with self._needing_room():
            self._jobs.move(id, "queued")
        self.dispatch()

    def dispatch(self) -> None:
        with self._needing_room():
            self._dispatch()

    def _dispatch(self) -> None:
        if not self._open or self._journal.paused:
            return
        if not (queued := self._jobs.with_status("queued")):
            return
        # A conversation's jobs run one at a time, in their order.
        talking, ready = {job.conversation for job, _ in self._running.values()}, []
        for job in queued:
            ready += [job] * (job.conversation not in talking)
            talking.add(job.conversation)
        for job in sorted(ready, key=lambda job: job.background):
            # Background work gives up its worker after its present step, so nobody waits for that.
            rivals = (j for j, _ in self._running.values() if job.background or not j.background)
            busy = sum(other.lane == job.lane for other in rivals)
            if busy < self._workers(job.lane) and not self._gives_way(job):
                self._jobs.move(job.id, "running")
                task = asyncio.create_task(self._run(job.id))
                task.add_done_callback(partial(self._release, job.id))
                self._running[job.id] = job, task

    def _gives_way(self, job: Job) -> bool:
        return job.background and any(
            not other.background and (other.lane == job.lane or other.model == job.model)
            for other, _ in self._running.values()
        )

    def _workers(self, lane: LaneName) -> int:
        try:
            return self._config.current.lane(lane).workers
        except EquerryError:
            # The job then starts, and fails with the message about the config file.
            return 1

    async def _run(self, id: str) -> None:
        with self._needing_room(id):
            await self._attempt(id)

    async def _attempt(self, id: str) -> None:
        try:
            await self._loop.run(id, self._gives_way)
        except Stuck as error:
            self._end(id, "aborted", error)
        except EquerryError as error:
            self._end(id, "failed", error)
        except Exception as error:
            if room.is_full(error):
                raise
            log.exception("job %s failed", id)
            cause = f"Equerry hit a fault ({type(error).__name__})."
            advice = "Ask again; `equerry doctor` says where the log is."
            self._end(id, "failed", EquerryError("unavailable", f"{cause} {advice}"))

    def _release(self, id: str, _: object) -> None:
        del self._running[id]
        self.dispatch()

    def _end(self, id: str, status: JobStatus, error: EquerryError) -> None:
        with self._journal.transaction():
            self._answers.withdraw(id)
            if isinstance(error, Stuck) and error.offers:
                self._journal.events.record("job_stuck", {}, job=id)
            self._jobs.move(id, status, error.message, error.code)
