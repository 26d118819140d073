"""Decides which jobs run. A job that waits for the owner holds no worker."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from assistant.config import ConfigFile, LaneName
from assistant.gate.answers import Answers
from assistant.jobs.budget import Exhausted
from assistant.jobs.loop import Loop
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.journal.jobs import Job
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED, JobStatus
from mcp_servers.kit import room

log = logging.getLogger(__name__)

_ROOM_SECONDS = 1
_NO_ROOM = "The disk that holds Equerry's data is full. This job goes on once there is room.\n"


class Queue:
    def __init__(self, journal: Journal, config: ConfigFile, loop: Loop, answers: Answers) -> None:
        self._journal = journal
        self._jobs = journal.jobs
        self._config = config
        self._loop = loop
        self._answers = answers
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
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
    ) -> Job:
        """`follows` is any job of the conversation to continue. `named` are recipients that the
        owner has listed for it."""
        conversation = self._jobs.get(follows).conversation if follows else None
        model = self._config.current.model_for(lane, model)
        job = self._jobs.add(goal, lane, model, conversation, named)
        self.dispatch()
        return job

    def cancel(self, id: str) -> Job:
        job = self._jobs.get(id)
        if job.status in ENDED:
            raise EquerryError(
                "already_done", f"Job {id} has ended ({job.status}). See `equerry show {id}`."
            )
        self._end(id, "aborted", EquerryError("invalid_state", "Cancelled by the owner."))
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
        if event.type == "change_status" and event.job and event.body["status"] not in OPEN:
            asyncio.get_running_loop().call_soon(self._wake, event.job)

    def _wake(self, id: str) -> None:
        waits = any(entry.status in OPEN for entry in self._journal.changes.of_job(id))
        if self._open and not waits and self._jobs.get(id).status == "waiting_human":
            with self._needing_room():
                self._jobs.move(id, "queued")
            self.dispatch()

    def dispatch(self) -> None:
        with self._needing_room():
            self._dispatch()

    def _dispatch(self) -> None:
        busy = Counter(job.lane for job, _ in self._running.values())
        talking = {job.conversation for job, _ in self._running.values()}
        for job in (
            self._jobs.with_status("queued") if self._open and not self._journal.paused else ()
        ):
            if job.conversation not in talking and busy[job.lane] < self._workers(job.lane):
                self._jobs.move(job.id, "running")
                task = asyncio.create_task(self._run(job.id))
                task.add_done_callback(partial(self._release, job.id))
                self._running[job.id] = job, task
                busy[job.lane] += 1
            talking.add(job.conversation)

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
            await self._loop.run(id)
        except Exhausted as error:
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
            self._jobs.move(id, status, error.message, error.code)
