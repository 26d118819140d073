"""The kind of step that writes to each person for whom something is due."""

import hmac
from collections.abc import Iterable
from typing import Any, Self

from pydantic import model_validator

from assistant.routines import templates
from assistant.routines.needs import Need
from assistant.routines.run import Run
from assistant.routines.steps.sequence import BEYOND
from assistant.routines.steps.table import Step, kind
from assistant.routines.sweeps.channels import CHANNELS, Message
from assistant.routines.sweeps.due import Due, Found
from assistant.routines.sweeps.gathering import Gathering
from assistant.routines.sweeps.settings import MAX_STAGES, Settings
from assistant.routines.templates import Values
from capabilities.errors import EquerryError
from capabilities.standing import CARRIES, FOR_GOOD
from capabilities.text import count, one_line
from vault import Vault

# Starts the last piece of a message's call id, which goes on with the step's number and a seal.
MARK = "sweep_"

_MOST_FAULTS = 100
_PERSON = ("name", "first_name", "address")
_WORDS = {
    "appointments": "confirm appointments",
    "invoices": "remind people of overdue invoices",
    "services": "remind people that a service is due",
}
_RESTORED = "This fell due before the backup was restored, so the old machine may have sent it."


@kind("sweep")
class Sweep(Step, Settings):
    @model_validator(mode="after")
    def _fillable(self) -> Self:
        known = {"person": _PERSON, **dict.fromkeys((self.noun, "settings", "today", "now"))}
        try:
            for source in templates.holes([self.subject, self.body, self.text]):
                templates.check(source, known)
        except templates.Fault as fault:
            raise ValueError(fault.message) from None
        return self

    @property
    def noun(self) -> str:
        return self.sweep.removesuffix("s")

    async def run(self, run: Run, values: Values) -> Any:
        async def read(key: str, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
            return await run.within(key).call(tool, arguments)

        gathering = Gathering(self, run.thinker.config.current, read, run.now)
        found = await gathering.found(from_now=run.job.late)
        every = list({due.key(): due for due in found.due}.values())
        fresh = [due for due in every if not self._had(run, due)]
        written = 0
        for number, due in enumerate(fresh):
            if written == self.most:
                run.say(f"{len(fresh) - number:,} more wait for the next sweep, or raise `most`.")
                break
            if due.is_quiet_throughout(run.now):
                found.faults.append(
                    f"{due.where}: {due.person.address} has quiet hours until then."
                )
                continue
            try:
                written += await self._write(run, due, values)
            except BEYOND:
                raise
            except EquerryError as error:
                run.trouble(f"{due.where}: {error.message}")
        if written or not run.job.background:
            earlier = f", besides {len(every) - len(fresh):,} dealt with before" * (every != fresh)
            run.say(
                f"{count(written, 'message')} due{earlier}."
                if written
                else f"Nothing is due{earlier}."
            )
        _report(run, found)
        return written

    def _here(self, run: Run, due: Due) -> Run:
        seal = sealed(run.thinker.vault, due.version)
        return run.within(f"{MARK}{run.step.replace('.', '_')}_{seal}")

    def _had(self, run: Run, due: Due) -> bool:
        """Or a later reminder, as when `days` has been shortened."""
        stages = range(due.stage, MAX_STAGES if self.sweep == "invoices" else 1)
        keys = (sealed(run.thinker.vault, due.key(stage)) for stage in stages)
        here = self._here(run, due)
        return any(here.has_done(key, shared=True) for key in keys)

    async def _write(self, run: Run, due: Due, values: Values) -> bool:
        person, channel, here = due.person, CHANNELS[due.person.channel], self._here(run, due)
        held = person.quiet_until(run.now)
        arguments = channel.arguments(self.message(due, values))
        if person.listed:
            run.name([person.address], links=str(due.extras.get("link", "")))
        restored = run.journal.restored
        doubtful = restored and due.since <= restored[1].astimezone(run.now.tzinfo).date()
        note = f"their quiet hours end on {held:%A at %H:%M %Z}" if held else ""
        # Shared, so that a copy of the routine under another name does not start afresh.
        with here.once(sealed(run.thinker.vault, due.key()), shared=True) as is_due:
            if is_due:
                await here.call(
                    channel.tool, arguments, note=note, warning=_RESTORED * bool(doubtful)
                )
        return is_due

    def message(self, due: Due, values: Values) -> Message:
        """Each value is one line, so none can start a header or forge a paragraph."""
        said = {"person": {name: getattr(due.person, name) for name in _PERSON}}
        said[self.noun] = due.extras | due.facts
        values = dict(values) | {
            name: {k: one_line(v, 500) if isinstance(v, str) else v for k, v in fields.items()}
            for name, fields in said.items()
        }
        return Message(
            due.person.address,
            one_line(templates.text_of(self.subject, values), 300),
            templates.text_of(self.body, values).strip() + "\n",
            templates.text_of(self.text or self.body, values).strip(),
            (due.attachment,) if due.attachment else (),
            self.account,
        )

    def tools(self) -> Iterable[str]:
        yield from (CHANNELS[name].tool for name in self.channels)
        yield from ["files_read"] * bool(self.file or self.people)
        yield from ["files_list"] * (self.sweep == "invoices")
        yield from ["calendar_list", "calendar_read"] * (not self.file)

    def needs(self, settings: Values) -> Iterable[Need]:
        """With no list of the owner's, there is nobody to agree to in advance."""
        powers = (FOR_GOOD, CARRIES) if self.sweep == "invoices" else (FOR_GOOD,)
        ways = {CHANNELS[name].tool: CHANNELS[name].action for name in self.channels}
        return [
            Need(
                tool,
                (action,),
                people=("listed",),
                powers=powers if tool == "mail_send" else (FOR_GOOD,),
                per_day=self.most,
            )
            for tool, action in ways.items()
            if self.file or self.people
        ]

    @property
    def words(self) -> str:
        return _WORDS[self.sweep]


def sealed(vault: Vault, text: str) -> str:
    """It outlives `forget`, so it must not let a guess at an address be checked."""
    return hmac.new(vault.key_for("sweeps"), text.encode(errors="replace"), "sha256").hexdigest()[
        :32
    ]


def _report(run: Run, found: Found) -> None:
    """Left to itself, it tells of the same fault once a week, and not of what is meant to be."""
    lines, unattended = [], run.job.background
    for number, fault in enumerate(found.faults[:_MOST_FAULTS]):
        what = sealed(run.thinker.vault, f"{run.now:%G-%V} {fault}") if unattended else None
        with run.within(f"fault{number}").once(what) as news:
            lines += [fault] * news
    if lines and (more := found.faults[_MOST_FAULTS:]):
        lines.append(f"And {len(more):,} more.")
    if lines := lines + found.passed[:_MOST_FAULTS] * (not unattended):
        run.say("\n- ".join(["Left out:", *map(one_line, lines)]))
