"""Just before a sweep's message goes: is it still due, and is the hour right?"""

import asyncio
import re
from datetime import datetime, timedelta
from typing import Any

from assistant.gate.timing import Objection
from assistant.journal.changes import Entry
from assistant.routines.runner import Runner
from assistant.routines.steps import Step
from assistant.routines.steps.sweep import MARK, Sweep, sealed
from assistant.routines.sweeps.due import Due
from assistant.routines.sweeps.gathering import Gathering
from capabilities.errors import EquerryError

_CALL = re.compile(rf"\W{MARK}([\d_]+)_([0-9a-f]+)$")
_AGAIN = timedelta(minutes=5)
_GONE = {
    "appointments": "The appointment has passed, or has been changed or called off",
    "invoices": "The invoice has been paid, or has changed",
    "services": "The service has been booked, or has changed",
}


class LastLook:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        # The messages of one review are let go together, and share one reading.
        self._reading: dict[tuple[str, str], asyncio.Task[dict[str, Due]]] = {}

    async def __call__(self, entry: Entry) -> Objection | None:
        runner, call = self._runner, _CALL.search(entry.call or "")
        if not (call and entry.job and (routine := runner.of(runner.journal.jobs.get(entry.job)))):
            return None
        steps: Any = routine.steps
        for number in call[1].split("_"):
            step: Step = steps[int(number) - 1]
            steps = step.inner
        assert isinstance(step, Sweep)
        try:
            due = (await self._shared((entry.job, call[1]), step)).get(call[2])
        except EquerryError as error:
            cause = f"It could not be checked that this is still due: {error.message}"
            return Objection(cause, self._now() + _AGAIN if error.code == "unavailable" else None)
        if not due:
            return Objection(f"{_GONE[step.sweep]}, or its recipient's details have. Not sent.")
        if not (held := due.person.quiet_until(self._now())):
            return None
        if due.is_quiet_throughout(self._now()):
            return Objection("Their quiet hours last until the appointment has begun. Not sent.")
        return Objection(f"It goes when their quiet hours end, on {held:%A at %H:%M %Z}.", held)

    async def _shared(self, key: tuple[str, str], step: Sweep) -> dict[str, Due]:
        if key not in self._reading:
            self._reading[key] = task = asyncio.create_task(self._due(step))
            task.add_done_callback(lambda _: self._reading.pop(key))
        return await asyncio.shield(self._reading[key])

    async def _due(self, step: Sweep) -> dict[str, Due]:
        runner = self._runner

        async def read(_: str, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
            # As the run saw it, which was through the journal.
            said = await runner.gate.glance(tool, **arguments)
            return dict(runner.journal.events.clean(said))

        found = await Gathering(step, runner.config.current, read, self._now()).found(from_now=True)
        return {sealed(runner.thinker.vault, due.version): due for due in found.due}

    def _now(self) -> datetime:
        return datetime.now(self._runner.config.last_good.zone)
