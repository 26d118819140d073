"""The way in for every tool call. A call yields an answer, an error, or a change that waits."""

import difflib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from assistant.gate.answers import OWNER, Answers
from assistant.gate.origins import Tracer
from assistant.gate.repeats import refuse_repeat
from assistant.gate.results import Result
from assistant.gate.scopes import Scopes
from assistant.gate.situations import Situations
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from assistant.supervisor import READ_SECONDS, Response, Supervisor
from capabilities import wire
from capabilities.changes import OPEN, Change
from capabilities.errors import EquerryError
from capabilities.grants import INSIDE, Caller, require
from capabilities.text import count

MAX_FILE_ARGUMENTS = 100
_DRY = "A real run would propose this. The run goes on without it."


class Gate:
    def __init__(
        self,
        journal: Journal,
        scopes: Scopes,
        supervisor: Supervisor,
        tracer: Tracer,
        answers: Answers,
        situations: Situations,
    ) -> None:
        self._situations = situations
        self._tracer = tracer
        self._answers = answers
        self._journal = journal
        self._scopes = scopes
        self._supervisor = supervisor
        # For a routine's job, from its budget.
        self.most_changes: Callable[[Job], int | None] = lambda job: None

    async def tools(
        self, caller: Caller, among: Callable[[str], bool] = bool
    ) -> list[wire.ToolSpec]:
        """The tools that this caller has a grant for, always in the same order."""
        scopes = self._scopes.each(caller, filter(among, self._supervisor.names))
        lists = await self._supervisor.tool_lists([s for s in scopes if scopes[s].read], caller)
        allowed = (t for tools in lists for t in tools if self._scopes.allows(caller, t.name))
        return [t for t in allowed if scopes[t.server].sources(t.traits.access)]

    async def changes(self, tool: str) -> bool:
        """Whether there is such a tool, and it may propose a change."""
        return any(traits.access == "change" for traits in await self._traits(tool))

    async def asks(self, tool: str) -> bool:
        """As `changes`, or it is a read that may need a yes."""
        return any(traits.may_ask for traits in await self._traits(tool))

    async def _traits(self, tool: str) -> list[wire.Traits]:
        specs = await self._supervisor.tools(tool.partition("_")[0])
        return [spec.traits for spec in specs if spec.name == tool]

    async def call(
        self,
        caller: Caller,
        tool: str,
        arguments: dict[str, Any],
        job: Job | None = None,
        call: str | None = None,
        *,
        note: str = "",
        warning: str = "",
    ) -> Result:
        """A `note` goes into the summary of any change, and a `warning` among its own."""
        job_id, started = job.id if job else None, time.monotonic()
        said = {"call": call, "tool": tool, "arguments": arguments, "caller": caller.model_dump()}
        with self._journal.transaction(hurried=not job):
            self._journal.events.record("tool_call", said, job=job_id)
        sources: set[str] = set()
        try:
            self._answers.require_unpaused()
            spec = await self._find(caller, tool)
            response = await self._relay(caller, spec, arguments, sources, job)
            value = response.checked()
            if change := response.reply.change:
                summary = change.summary + f" ({note})" * bool(note)
                warnings = (*change.warnings, *[warning] * bool(warning))
                change = change.model_copy(update={"summary": summary, "warnings": warnings})
                change = await self._tracer.traced(change, caller, arguments, job)
                self.admit(caller, tool, change, job_id)
                earlier = self._journal.changes.of_job(job_id) if job_id else []
                refuse_repeat(earlier, tool, arguments, change)
                if job and caller.dry:
                    return self._dry(change, caller, tool, job, call, sources)
                with self._journal.transaction():
                    self._label(job, sources, change)
                    entry = self._journal.changes.add(
                        change, caller, tool, job=job_id, call=call, arguments=arguments
                    )
            result = Result(
                status="ok", result=value, words=response.words, untrusted=spec.traits.untrusted
            )
        except EquerryError as error:
            result, change = Result.failure(error), None
        if change:
            entry = await self._answers.approve_if_standing(entry)
            waiting = Result(status="waiting", change=entry.id, words=entry.change.summary)
            return waiting if entry.status in OPEN else Result.of_change(entry)
        with self._journal.transaction(hurried=not job):
            self._label(job, sources)
            seconds = time.monotonic() - started
            self.record(result, tool, job_id, call, seconds, sorted(sources), caller)
        return result

    def _dry(
        self,
        change: Change,
        caller: Caller,
        tool: str,
        job: Job,
        call: str | None,
        sources: set[str],
    ) -> Result:
        said: dict[str, Any] = {"call": call, "tool": tool}
        said |= {
            "standing": self._answers.standing(caller, tool, change),
        }
        said |= change.model_dump(mode="json", include={"summary", "preview", "format", "warnings"})
        said |= {"recipients": change.recipients, "undoable": change.undoable}
        with self._journal.transaction():
            self._label(job, sources, change)
            self._journal.events.record("would_propose", said, job=job.id)
            result = Result.proposed(change, _DRY)
            self.record(result, tool, job.id, call, sources=sorted(sources))
        return result

    async def consult(
        self, caller: Caller, tool: str, arguments: dict[str, Any], job: Job, call: str
    ) -> None:
        """A read that code makes for a job's model. If it draws on a source, its result is
        recorded like any other. If it fails, the job does without."""
        sources: set[str] = set()
        started = time.monotonic()
        try:
            self._answers.require_unpaused()
            spec = await self._find(caller, tool)
            response = await self._relay(caller, spec, arguments, sources, job)
            value = response.checked()
        except EquerryError:
            return
        if sources:
            result = Result(status="ok", result=value, untrusted=spec.traits.untrusted)
            with self._journal.transaction():
                self._label(job, sources)
                self.record(result, tool, job.id, call, time.monotonic() - started, sorted(sources))

    async def glance(self, tool: str, **arguments: Any) -> dict[str, Any]:
        """A read for the owner's own screen. It reaches no model or client, so it leaves no record:
        a search would otherwise fill the journal key by key."""
        return (await self.peek(OWNER, tool, arguments, set())).checked()

    async def peek(
        self, caller: Caller, tool: str, arguments: dict[str, Any], sources: set[str]
    ) -> Response:
        """A read that leaves no record, but adds to `sources`. Whoever passes it on records it."""
        self._answers.require_unpaused()
        spec = await self._find(caller, tool)
        if spec.traits.access != "read":
            raise EquerryError("denied", f"{tool} may change something. Use `equerry call`.")
        response = await self._relay(caller, spec, arguments, sources, None)
        response.checked()
        return response

    async def redraw(self, entry: Entry, arguments: dict[str, Any]) -> Change:
        """What the call behind a waiting change proposes with other arguments."""
        self._answers.require_unpaused()
        sources: set[str] = set()
        spec = await self._find(entry.caller, entry.tool)
        job = self._journal.jobs.get(entry.job) if entry.job else None
        response = await self._relay(entry.caller, spec, arguments, sources, job, redrawn=True)
        response.checked()
        if not (change := response.reply.change):
            raise EquerryError(
                "invalid_argument", "Edited so, it would change nothing. Reject it instead."
            )
        with self._journal.transaction():
            self._label(job, sources, change)
        return change

    def record(
        self,
        result: Result,
        tool: str,
        job: str | None,
        call: str | None,
        seconds: float = 0,
        sources: list[str] | None = None,
        caller: Caller | None = None,
    ) -> None:
        said = {"call": call, "tool": tool, "seconds": round(seconds, 3), "sources": sources or []}
        said |= {"client": caller.client} if caller and caller.client else {}
        said |= result.model_dump(mode="json", exclude_none=True, exclude={"change"})
        self._journal.events.record("tool_result", said, job=job, change=result.change)

    async def _find(self, caller: Caller, tool: str) -> wire.ToolSpec:
        server = tool.partition("_")[0]
        for spec in await self._supervisor.tools(server):
            if spec.name == tool:
                return spec
        plugged = self._supervisor.plugged
        granted = server in plugged.names and self._scopes.of(caller, server).read
        if granted and tool in plugged[server].pins.offered:
            raise plugged[server].disabled(tool)
        names = [spec.name for spec in await self.tools(caller)]
        added = any(name.partition("_")[0] not in INSIDE for name in names)
        near = difflib.get_close_matches(tool[:100], names, 1) or names * added
        advice = f"Try {', '.join(near)}." if near else "Add a source first, with `equerry add`."
        raise EquerryError("not_found", f"There is no tool {tool[:100]!r}. {advice}")

    async def _relay(
        self,
        caller: Caller,
        spec: wire.ToolSpec,
        arguments: dict[str, Any],
        sources: set[str],
        job: Job | None,
        *,
        redrawn: bool = False,
    ) -> Response:
        """Pass the call on under the caller's scope, adding to `sources` all that it drew on."""

        async def ask(server: str, name: str, given: dict[str, Any]) -> Response:
            context = wire.Context(
                scope=self._scopes.of(caller, server),
                files=files,
                situation=situation,
                caller=caller,
                job=job_id,
            )
            require(context.scope, server, "read")
            seconds = spec.traits.seconds or READ_SECONDS
            on_output = partial(self._journal.events.output, job_id)
            response = await self._supervisor.ask(server, name, given, context, seconds, on_output)
            sources.update(response.reply.sources)
            return response

        self._require_granted(caller, spec)
        job_id, situation = job.id if job else None, None
        if spec.traits.situated:
            situation = self._situations.of(caller, job, spec.traits, arguments, redrawn=redrawn)
        files: dict[str, wire.FileRef] = {}
        holders = dict.fromkeys(spec.traits.file_arguments, "files")
        for name, holder in (holders | dict.fromkeys(spec.traits.mail_arguments, "mail")).items():
            value = arguments.get(name)
            for path in (value if isinstance(value, list) else [value])[:MAX_FILE_ARGUMENTS]:
                if isinstance(path, str | int | float):
                    fetched = await ask(holder, wire.FETCH, {"path": str(path)})
                    files[str(path)] = wire.FileRef(**fetched.checked())
        return await ask(spec.server, spec.name, arguments)

    def _require_granted(self, caller: Caller, spec: wire.ToolSpec) -> None:
        scope, access = self._scopes.of(caller, spec.server), spec.traits.access
        if caller.routine and not (
            scope.sources(access) and self._scopes.allows(caller, spec.name)
        ):
            # If the assistant lacks it too, that is the cause to name.
            require(self._scopes.of(Caller(remote=caller.remote), spec.server), spec.server, access)
            raise EquerryError(
                "denied",
                f"The routine {caller.routine} may not use {spec.name}. Its `tools` must allow "
                f'that, and its [grants] give "{access}" on a source of {spec.server}.',
            )
        if not self._scopes.allows(caller, spec.name):
            raise EquerryError("denied", f"The desk {caller.desk} may not use {spec.name}.")
        require(scope, spec.server, access)

    def _label(self, job: Job | None, sources: set[str], change: Change | None = None) -> None:
        touched = {source for part in (change.parts if change else ()) for source in part.sources}
        if job:
            labels = {source: self._scopes.is_local_only(source) for source in sources | touched}
            self._journal.jobs.label(job.conversation, labels)

    def admit(
        self, caller: Caller, tool: str, change: Change, job: str | None, instead_of: str = ""
    ) -> None:
        self._answers.require_unpaused()
        self._scopes.require(caller, change)
        targets = {(part.server, part.target) for part in change.parts}
        others = self._journal.changes.of_job(job) if job else []
        most = self.most_changes(self._journal.jobs.get(job)) if job and caller.routine else None
        if most is not None and not instead_of and len(others) >= most:
            raise EquerryError(
                "rate_limited",
                f"A run of {caller.routine} may propose {count(most, 'change')}. Raise `changes` "
                "under [budget] in its file.",
            )
        for other in others:
            theirs = {(part.server, part.target) for part in other.change.parts}
            if other.status in OPEN and other.id != instead_of and (both := targets & theirs):
                raise EquerryError(
                    "invalid_state",
                    f"Another change to {both.pop()[1]} is waiting. Call {tool} again once you "
                    "have its result.",
                )
