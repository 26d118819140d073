"""Switches desks on and off, and says what each may do."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from assistant.channels.heard import Heard
from assistant.desks.door import Door
from assistant.desks.shelf import Shelf
from assistant.gate.standing import LONGEST
from assistant.gate.timing import Objection
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from capabilities import hours, messages
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.jobs import DESK
from capabilities.narrowing import NOTHING, Narrowing
from capabilities.standing import FOR_GOOD, Extent, Standing

if TYPE_CHECKING:
    from assistant.daemon import Daemon
    from assistant.desks.desk import Desk

# Whoever wrote this recently is awake, and is answered in quiet hours too.
AWAKE = timedelta(minutes=10)


class Desks:
    def __init__(self, daemon: "Daemon") -> None:
        self.daemon, self._journal = daemon, daemon.journal
        self.shelf = Shelf(daemon.home.config.parent / "desks")
        self.door = Door(self)
        # Of the texts by which topics are known.
        self.vectors: dict[str, list[float]] = {}

    def is_on(self, name: str) -> bool:
        return self._journal.is_on(DESK + name)

    def working(self, name: str) -> "Desk | None":
        return self.shelf.last_good(name) if self.is_on(name) else None

    def lines(self, desk: "Desk") -> list[str]:
        lines = self.daemon.config.last_good.lines
        return [name for name, line in lines.items() if line.number == desk.number]

    def on_line(self, line: str) -> str | None:
        desks = ((name, self.working(name)) for name in self.shelf.names)
        return next((name for name, desk in desks if desk and line in self.lines(desk)), None)

    def narrowing(self, name: str) -> Narrowing:
        return desk.narrowing(self.lines(desk)) if (desk := self.working(name)) else NOTHING

    def rule(self, name: str) -> Standing | None:
        """The standing approval for its templates, if that is in force."""
        standing = self.daemon.standing
        rules = (rule for rule in standing.live if rule.desk == name and rule.people)
        return next(filter(standing.fits, rules), None)

    def offer(self, name: str, lasting: timedelta) -> Standing:
        desk, sources = self.shelf.get(name), self.daemon.config.current.sources
        if lasting > LONGEST:
            raise EquerryError("invalid_argument", "The longest is 366 days. Give a shorter time.")
        if not (lines := self.lines(desk)):
            raise EquerryError(
                "not_found",
                f"No line has the number {desk.number}. Add it with `equerry add twilio` or "
                "`equerry add whatsapp`.",
            )
        for other in {self.on_line(line) for line in lines} - {None, name}:
            raise EquerryError(
                "invalid_state", f"The desk {other} answers {desk.number}. Switch that off first."
            )
        extent = Extent(
            sources=frozenset((line, sources[line].identity) for line in lines),
            actions=frozenset({f"{messages.SERVER} {messages.TEMPLATE}"}),
            places=frozenset(lines),
            recipients=frozenset(),
            powers=frozenset({FOR_GOOD}),
        )
        return Standing(
            id=f"s{secrets.token_hex(3)}",
            holder=DESK + name,
            tool="message_answer",
            extent=extent,
            # A booking is answered twice: when it is asked for, and when it is settled.
            per_day=desk.limits.desk_messages_per_day * 2,
            until=datetime.now(UTC) + lasting,
            people=frozenset({"caller"}),
        )

    def switch_on(self, name: str, rule: Standing | None) -> None:
        self._revoke(name, every=False)
        self._switch(name, on=True)
        if rule:
            self.daemon.standing.add(rule)

    def switch_off(self, name: str) -> None:
        self._switch(name, on=False)
        self._revoke(name, every=True)
        self.daemon.answers.withdraw_ungranted()

    def _switch(self, name: str, *, on: bool) -> None:
        with self._journal.transaction():
            self._journal.switch(DESK + name, on)
            self._journal.events.record("desk_switched", {"desk": name, "on": on})

    def _revoke(self, name: str, *, every: bool) -> None:
        for rule in self.daemon.standing.live:
            if rule.desk == name and (every or rule.people):
                self.daemon.standing.revoke(rule.id)

    def troubles(self, name: str) -> list[str]:
        """What keeps a desk that is on from doing all that its file says."""
        try:
            desk, daemon = self.shelf.get(name), self.daemon
        except EquerryError as error:
            return [error.message]
        if not self.is_on(name):
            return []
        grants, outsider = desk.grants, Caller(desk=name, remote=True)
        lacking = {
            f"It has no line with the number {desk.number}. See `equerry add twilio --help`.": (
                not daemon.scopes.of(Caller(desk=name), messages.SERVER).change
            ),
            "Its folders are not added, or are local-only. See `equerry add folder --help`.": (
                grants.folders and not daemon.scopes.of(outsider, "files").read
            ),
            f"The calendar {grants.calendar} is not added, or is local-only. Check its [grants].": (
                grants.calendar and not daemon.scopes.of(outsider, "calendar").read
            ),
            "Its templates are not approved as they are now, so each answer asks and calls are "
            f"put through. Run `equerry desk on {name}`.": not self.rule(name),
            "Nothing can reach it. Run `equerry webhooks start`.": not daemon.channels.webhooks,
        }
        return [words for words, holds in lacking.items() if holds]

    async def last_look(self, entry: Entry) -> Objection | None:
        desk = self.shelf.last_good(entry.caller.desk) if entry.caller.desk else None
        if not (desk and entry.job and entry.change.format == "message"):
            return None
        now = datetime.now(self.daemon.config.last_good.zone)
        heard = Heard.by(self._journal, entry.job)
        awake = heard and now.timestamp() - heard.written < AWAKE.total_seconds()
        if awake or not (end := hours.quiet_until(desk.quiet, now)):
            return None
        return Objection(f"It goes when the desk's quiet hours end, on {end:%A at %H:%M}.", end)

    async def advance(self, job: Job) -> None:
        from assistant.desks.turn import Turn

        await Turn(self, job).advance()
