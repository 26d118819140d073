"""Who may be shown a memory or a past conversation. Each is as private as all that it drew on."""

import os
from collections.abc import Iterable, Mapping
from functools import cache, partial

from assistant import privacy
from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.memory.store import Memory
from assistant.prompts.personas import Personas
from assistant.prompts.skills import Skills
from capabilities import memory, schedules
from capabilities.errors import EquerryError
from capabilities.grants import Caller, require
from capabilities.privacy import inside

Labels = Mapping[str, bool]


class Reach:
    """As the grants and marks are at this moment, so do not keep one across an await.

    A `caller` of None is the owner, who sees everything.
    """

    def __init__(
        self, journal: Journal, config: ConfigFile, scopes: Scopes, caller: Caller | None
    ) -> None:
        # A mark may have been set by hand a moment ago.
        journal.jobs.note_local_only(privacy.local_places(config.current))
        self._sources = config.current.sources
        self._config = config
        self._caller = caller
        self._recorded = cache(journal.jobs.labels)
        self._is_local = cache(scopes.is_local_only)
        self._scope = cache(partial(scopes.of, caller or Caller()))
        self._granted = cache(self._is_granted)

    def of_conversation(self, conversation: str) -> Labels:
        return self.renewed(self._recorded(conversation))

    def renewed(self, labels: Labels) -> Labels:
        return {source: was or self._is_local(source) for source, was in labels.items()}

    def inherited(self, kept: Memory) -> Labels:
        return self.drawn(kept.origin.sources, kept.origin.conversation)

    def drawn(self, labels: Labels, conversation: str) -> Labels:
        """The labels that a conversation once had, with the marks that they have gained since."""
        then, since = self.renewed(labels), self._recorded(conversation)
        return {source: was or since.get(source, False) for source, was in then.items()}

    def of_memory(self, kept: Memory) -> Labels:
        return {**self.inherited(kept), memory.FACTS: False, kept.label: kept.local_only}

    def shows(self, kept: Memory) -> bool:
        labels = self.of_memory(kept)
        # The owner's words are no source's text, and they were said to the assistant.
        theirs = kept.origin.own and not (self._caller and self._caller.client)
        return self._allows(labels, [memory.FACTS] if theirs else labels)

    def shows_conversation(self, labels: Labels) -> bool:
        return self._allows(labels, [memory.CONVERSATIONS, *labels])

    def shows_all(self, labels: Labels) -> bool:
        return self._allows(labels, labels)

    def _allows(self, labels: Labels, needed: Iterable[str]) -> bool:
        if self._caller is None:
            return True
        leaks = self._caller.remote and any(labels.values())
        return not leaks and all(map(self._granted, needed))

    def _is_granted(self, name: str) -> bool:
        """A label does not say which folder of an account was read, so that takes all of it."""
        servers: Iterable[str] = ("files", "shell")
        if name.startswith(memory.PREFIX):
            name, servers = name if name == memory.CONVERSATIONS else memory.FACTS, [memory.SERVER]
        elif name == schedules.SOURCE:
            servers = [schedules.SERVER]
        elif source := self._sources.get(name):
            servers = source.servers or [name]
        return any(self._reads(server, name) for server in servers) or self._is_guidance(name)

    def _is_guidance(self, name: str) -> bool:
        """A persona's or a skill's file, which the assistant reads with no grant."""
        if not name.startswith("/") or (self._caller and self._caller.client):
            return False
        folders = (Skills(self._config).folder, Personas(self._config).folder)
        places = (place for folder in folders for place in (folder, *folder.glob("*")))
        return any(inside(name, os.path.realpath(place)) for place in places)

    def _reads(self, server: str, name: str) -> bool:
        scope = self._scope(server)
        try:
            require(scope, server, "read", [name])
        except EquerryError:
            return False
        return name not in scope.read_sections
