"""Puts a prompt together: the contract, the tools, the persona, the conversation and the job.

What changes least comes first. A chat template puts the tools after the system text, so for a small
model that text is only the contract, and the owner's own texts open the first request instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from assistant.config import ConfigFile
from assistant.jobs import transcript
from assistant.jobs.budget import MAX_REPLY_TOKENS
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.memory import MemoryServer, preferences
from assistant.models.protocol import Exchange, Prompt, estimate, too_long
from assistant.prompts import fitting, paging, shortlist, skills
from assistant.prompts.contract import CONTRACT
from assistant.prompts.history import History, Past, note_tokens
from assistant.prompts.personas import Persona, Personas
from assistant.prompts.skills import Skill, Skills
from capabilities.errors import EquerryError
from capabilities.wire import ToolSpec

# A model with a window up to this size counts as small.
SMALL_WINDOW = 8192
_PLANNER_SKILL_BYTES = 600
# For the words that set a preface off from the request.
_FRAMING_TOKENS = 16
# The schema planner has no use for these, as code does their work for it.
_NATIVE_ONLY = (shortlist.FINDER, paging.TOOL, skills.TOOL)


@dataclass(frozen=True)
class Prompts:
    journal: Journal
    config: ConfigFile
    thinker: Thinker
    memory: MemoryServer

    def allows(self, thread: Thread, tool: str) -> bool:
        persona = self._persona(thread)
        return not persona or persona.allows(tool)

    async def build(self, thread: Thread, exchange: Exchange, tools: Sequence[ToolSpec]) -> Prompt:
        model = self.config.current.models[thread.model]
        native = await self.thinker.calls_tools(thread.model)
        small, persona = model.window <= SMALL_WINDOW, self._persona(thread)
        shelf = Skills(self.config).usable(remote=thread.remote)
        skill = skills.called_for(shelf, thread.goal) if small or not native else None
        self._note_use(thread, persona, skill)
        tools = [
            tool
            for tool in tools
            if (not persona or persona.allows(tool.name)) and (shelf or tool.name != skills.TOOL)
        ]
        brief = persona.brief if persona else "", skill.start(_PLANNER_SKILL_BYTES) if skill else ""
        wishes = preferences.for_prompt(self.memory, thread.caller, thread.job)
        granted = [tool for tool in tools if tool.name not in _NATIVE_ONLY]
        prompt = Prompt(
            CONTRACT,
            granted,
            [],
            0,
            persona="\n".join(filter(None, (wishes, *brief))),
            granted=granted,
        )
        if not native:
            jobs = [] if thread.id else transcript.remembered(self.journal, thread.job)
            past = transcript.earlier(self.journal, jobs, self.config.current.zone, thread)
            return replace(prompt, exchanges=[*past, exchange], jobs=[job.id for job in jobs])
        for listed in (each for each in shelf if each.local_only):
            skills.label(self.journal, thread.job, listed.path_of(skills.MAIN), local_only=True)
        # In bytes, so a twelfth and a twentieth of the window.
        standing = _joined(
            persona.text(model.window // 4) if persona else "",
            skills.listing(shelf, model.window * 3 // 20),
        )
        if skill:
            exchange = _prefaced(exchange, skill.shown(model.window * 3 // 8))
        if not small:
            prompt, standing = replace(prompt, system=_joined(CONTRACT, standing)), ""
        named = [*((persona and persona.tools) or ()), *sorted(thread.tools or ())]
        offer = shortlist.Offer(tools, model.window, small, thread.job.lane, named)
        return await self._filled(thread, prompt, _joined(standing, wishes), exchange, offer)

    async def _filled(
        self,
        thread: Thread,
        prompt: Prompt,
        standing: str,
        exchange: Exchange,
        offer: shortlist.Offer,
    ) -> Prompt:
        """Adds the tools and the conversation. What does not fit is summarised, not dropped."""
        window = offer.window
        history, page = History(self.thinker, thread, window), paging.page_bytes(window)
        past: Past | None = None
        while past is None:
            past = history.read()
            prompt = replace(prompt, tools=offer.listed([*past.exchanges, exchange]))
            room = window - min(MAX_REPLY_TOKENS, window // 4) - prompt.tokens()
            room -= estimate(standing) + _FRAMING_TOKENS
            past = await history.summarised(_cut_back(past, exchange, room, window))
        opening = _joined(standing, past.note)
        room -= estimate(past.note)
        if not (shown := fitting.fitted([*past.exchanges, exchange], page, room)):
            raise too_long()
        return replace(prompt, exchanges=[_prefaced(shown[0], opening), *shown[1:]], jobs=past.ids)

    def _persona(self, thread: Thread) -> Persona | None:
        """If its file has broken or gone, the job fails, and does not go on with more tools."""
        return Personas(self.config).get(name) if (name := thread.job.persona) else None

    def _note_use(self, thread: Thread, persona: Persona | None, skill: Skill | None) -> None:
        shelf, job = Skills(self.config), thread.job
        used: list[Path] = [persona.path.resolve()] if persona else []
        if thread.remote and persona and shelf.is_local_only(used[0]):
            raise EquerryError(
                "denied",
                f"The persona {persona.name} is in a local-only folder, so it cannot go to a "
                "remote model. Use a local model, or move its file.",
            )
        if skill:
            used.append(skill.path_of(skills.MAIN))
            said = {"skill": skill.name}
            if said not in (e.body for e in self.journal.events.of_types(job.id, "skill_loaded")):
                self.journal.events.record("skill_loaded", said, job=job.id)
        for path in used:
            skills.label(self.journal, job, path, local_only=shelf.is_local_only(path))


def _cut_back(past: Past, exchange: Exchange, room: int, window: int) -> Past:
    """Once the earlier jobs are too many or too long, well under half stay. So a summary is made
    now and then, and not for every job."""
    if not past.jobs:
        return past
    page, free = paging.page_bytes(window), room - estimate(past.note)
    if not past.skipped and sum(each.tokens for each in (*past.exchanges, exchange)) <= free:
        return past
    if not fitting.fitted([exchange], page, room):
        # No summary would help.
        raise too_long()
    tokens, own = past.tokens, fitting.paged([exchange], page)[0].tokens
    if past.skipped or (tokens + own > free and tokens > free // 3):
        free = room - note_tokens(window)
        past = past.keeping(transcript.REMEMBERED_JOBS // 2, free // 3)
    fits = fitting.fitted([*past.exchanges, exchange], page, free)
    return past if fits else past.keeping(0, 0)


def _prefaced(exchange: Exchange, text: str) -> Exchange:
    return replace(exchange, preface=_joined(text, exchange.preface)) if text else exchange


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
