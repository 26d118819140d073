"""Puts the daemon's parts together."""

import asyncio
import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from assistant.calculator import Calculator
from assistant.channels.keeping import Channels
from assistant.channels.server import MessageServer
from assistant.checks import Checks
from assistant.client import Home
from assistant.config import ConfigFile
from assistant.desks.keeping import Desks
from assistant.gate import timing
from assistant.gate.answers import Answers
from assistant.gate.applying import Applier
from assistant.gate.calls import Gate
from assistant.gate.origins import Tracer
from assistant.gate.revising import Reviser
from assistant.gate.scopes import Scopes
from assistant.gate.situations import Situations
from assistant.gate.standing import StandingApprovals
from assistant.health.watching import Health
from assistant.jobs.budget import Budget
from assistant.jobs.loop import Loop
from assistant.jobs.queue import Queue
from assistant.jobs.thinking import Thinker
from assistant.journal import Journal
from assistant.memory import MemoryServer
from assistant.models.providers import Providers
from assistant.notices import Notices
from assistant.passphrase import Passphrase
from assistant.plugged import Plugged
from assistant.prompts.building import Prompts
from assistant.routines.keeping import Routines
from assistant.routines.runner import Runner
from assistant.routines.shelf import Shelf
from assistant.routines.sweeps.last_look import LastLook
from assistant.schedules.keeping import Schedules
from assistant.schedules.server import ScheduleServer
from assistant.serving.calls import Calls
from assistant.serving.clients import Clients
from assistant.serving.doors import Doors
from assistant.sources import Sources
from assistant.supervisor import Supervisor
from assistant.tokens import Tokens
from assistant.upkeep import FOLLOWING, keep_pruned, keep_purged, keep_up
from capabilities.errors import EquerryError
from capabilities.wire import Setup
from vault import Fetch, Vault

_EXPIRY_SECONDS = 60


class Daemon:
    """Raises EquerryError if the config, the vault or the journal cannot be opened."""

    def __init__(self, home: Home, fetch_key: Fetch | None = None) -> None:
        self.home = home
        self.config = config = ConfigFile(home.config)
        _ = config.current.zone
        passphrase = os.environ.get("EQUERRY_PASSPHRASE_FILE")
        self.vault = Vault.open(
            home.data / "vault", Path(passphrase) if passphrase else None, fetch_key
        )
        self.journal = journal = Journal(
            home.data / "journal.db", self.vault.key_for("journal"), self.vault.secrets
        )
        journal.jobs.receipt = journal.changes.receipt_of
        self.scopes = scopes = Scopes(home, config, self.vault)
        self.tokens = Tokens(config, self.vault)
        self.plugged = Plugged(journal, config, self.vault, scopes)
        self.supervisor = Supervisor(home.data / "tools", self._setup, self.plugged)
        self._providers = Providers(home.models, journal.events.progress)
        self.applier = Applier(journal, scopes, self.supervisor)
        self.standing = StandingApprovals(journal, self.vault, self.applier, scopes)
        self.answers = Answers(journal, config, scopes, self.applier, self.standing)
        tracer = Tracer(journal, config, self.supervisor)
        self.memory = MemoryServer(home.data, journal, config, scopes, tracer)
        self.supervisor.inside["memory"] = self.memory
        situations = Situations(journal, config, tracer)
        self.gate = Gate(journal, scopes, self.supervisor, tracer, self.answers, situations)
        self.reviser = Reviser(journal, self.gate, tracer)
        self.sources = Sources(
            journal, config, self.vault, scopes, self.supervisor, self._providers, self.tokens
        )
        self.budget = Budget(journal, config)
        thinker = Thinker(journal, config, self.vault, scopes, self._providers, self.budget)
        self.thinker, self.desks, self.channels = thinker, Desks(self), Channels(self)
        self.prompts = Prompts(journal, config, thinker, self.memory)
        shelf = Shelf(home.config.parent / "routines")
        runner = Runner(journal, config, self.gate, thinker, self.applier, shelf)
        checks, at_a_desk = Checks(thinker), self.desks.advance
        loop = Loop(journal, config, self.gate, thinker, self.prompts, checks, runner, at_a_desk)
        self.queue = Queue(journal, config, loop, self.answers)
        self.schedules = Schedules(journal, config, self.queue.dispatch)
        reminders = ScheduleServer(home.data, journal, config, self.schedules, self.memory.reach)
        self.supervisor.inside[reminders.name] = reminders
        self.supervisor.inside[Calculator.name] = Calculator(home.data, journal, config)
        messages = MessageServer(home.data, journal, config, self.vault)
        self.supervisor.inside[messages.name] = messages
        self.routines = Routines(runner, self.standing, self.queue, self.supervisor)
        self.triggers = self.routines.triggers
        self.applier.last_look = timing.either(LastLook(runner), self.desks.last_look)
        scopes.narrowing, scopes.desk_narrowing = self.routines.narrowing, self.desks.narrowing
        self.budget.tighter, self.gate.most_changes = runner.limits, runner.most_changes
        self.passphrase = Passphrase(journal, self.vault)
        self.clients = Clients(journal, self.vault)
        self.notices = Notices(journal, config, self.clients)
        self.client_calls = Calls(journal, self.gate, self.answers, self.scopes)
        self.doors = Doors(self)
        self.health = Health(self)
        self.stopping = asyncio.Event()

    def start(self) -> None:
        self.applier.recover()
        self.queue.start()
        self.channels.open()
        self._upkeep = [
            asyncio.create_task(keep_up(self.config, self.tokens, self.supervisor, self.journal)),
            asyncio.create_task(self._keep_expiring()),
            asyncio.create_task(self.schedules.run()),
            asyncio.create_task(self.triggers.run()),
            asyncio.create_task(self.notices.keep_current()),
            asyncio.create_task(self.health.run()),
            asyncio.create_task(keep_pruned(self.config, self.journal, self.home.data)),
            asyncio.create_task(keep_purged(self.journal, self.memory)),
        ]

    async def stop(self) -> None:
        for task in self._upkeep:
            task.cancel()
        await asyncio.gather(self.doors.close(), self.channels.close())
        await self.queue.stop()
        await self.applier.stop()
        await asyncio.gather(self.supervisor.stop(), self._providers.close(), self.tokens.finish())
        await self.health.close()

    def ended_tasks(self) -> list[str]:
        """Each should run for as long as the daemon does."""
        ended = (task.get_coro() for task in self._upkeep if task.done())
        return [getattr(each, "__qualname__", "a task") for each in ended]

    async def pause(self) -> None:
        """It holds across restarts. A part that is being applied may end, and no other starts."""
        self.journal.set_paused(True)
        self.queue.suspend()
        await self.answers.halt()
        await self.rest()

    async def rest(self) -> None:
        """While paused, the servers run only for as long as a change needs them."""
        if self.journal.paused and not self.journal.changes.with_status("started"):
            await self.supervisor.stop()

    def resume(self) -> None:
        self.journal.set_paused(False)
        self.queue.dispatch()

    async def _keep_expiring(self) -> None:
        while True:
            # A broken config or a full disk is reported by every command already.
            with suppress(EquerryError, sqlite3.Error):
                self.answers.expire()
                self.answers.withdraw_ungranted()
                self.routines.review()
                self.channels.refresh()
            await asyncio.sleep(_EXPIRY_SECONDS)

    async def _setup(self, server: str) -> Setup:
        if server in FOLLOWING:
            await self.tokens.freshen()
        return self.scopes.setup(server)
