"""Triggers and the real servers in the test's own process, with a list in place of routines."""

import asyncio
import os
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from unittest.mock import patch

from assistant.daemon import Daemon
from assistant.gate.answers import OWNER
from assistant.triggers import Armed, Trigger, Triggers
from capabilities import wire
from capabilities.grants import Caller


class Watching:
    """`fired` has each routine's jobs, as (job, items, late). It outlasts `running`."""

    def __init__(self, owner):
        self.owner, self.armed, self.fired = owner, {}, {}
        self.at_once, self.failing = True, False

    @asynccontextmanager
    async def running(self):
        with patch.dict(os.environ, self.owner.env):
            self.daemon = daemon = Daemon(self.owner.home)
            parts = daemon.journal, daemon.config, daemon.scopes, daemon.supervisor
            self.triggers = Triggers(*parts, lambda: self.armed, self._fire, lambda: None)
            task = asyncio.create_task(self.triggers.run())
            try:
                yield self
            finally:
                task.cancel()
                await asyncio.wait([task])
                await daemon.supervisor.stop()
                daemon.journal.close()

    def _fire(self, name, items, late):
        jobs = self.daemon.journal.jobs
        job = jobs.add(name, "mechanic", "", None, origin=f"routine:{name}", late=late)
        if self.failing:
            raise RuntimeError
        if self.at_once:
            jobs.move(job.id, "succeeded", "")
        self.fired.setdefault(name, []).append((job, items, late))
        return job

    async def arm(self, name, caller=None, **trigger):
        self.armed[name] = Armed(Trigger(**trigger), datetime.now(UTC), caller or Caller())
        await self.triggers.refresh(name)

    def got(self, name, field):
        return [item.fields[field] for _, items, _ in self.fired.get(name, ()) for item in items]

    async def until(self, attempt):
        async with asyncio.timeout(60):
            while not attempt():
                await asyncio.sleep(0.02)

    async def gets(self, name, field, value):
        """All that it has got, once `value` is among that."""
        await self.until(lambda: value in self.got(name, field))
        return self.got(name, field)

    async def sync(self, server, source):
        context = wire.Context(scope=self.daemon.scopes.of(OWNER, server))
        (await self.daemon.supervisor.ask(server, wire.SYNC, {"source": source}, context)).checked()

    async def does(self, name, tool, **arguments):
        """The routine's latest job makes a change."""
        job, changes = self.fired[name][-1][0], self.daemon.journal.changes
        result = await self.daemon.gate.call(Caller(), tool, arguments, job, os.urandom(4).hex())
        assert result.status == "waiting", result
        changes.move(result.change, "approved")
        self.daemon.applier.begin(result.change, 0)
        assert (await self.daemon.applier.outcome(result.change)).status == "done"
        return result.change
