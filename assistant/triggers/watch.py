"""One routine's trigger: what it has dealt with, and which of a server's sightings are new."""

import hashlib
import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from assistant.journal import Journal
from assistant.schedules.timers import Timers
from assistant.triggers.effects import Effects
from assistant.triggers.trigger import Armed, Item
from capabilities.grants import lasting
from capabilities.records import Record
from capabilities.watching import Look, Sighting, Sightings
from mcp_servers.kit.blobs import Blobs

# A mail server's clock may be behind ours by this much.
_SKEW_SECONDS = 900
# A mail that comes into the folder longer than this after it arrived is not new.
_NEW_SECONDS = 30 * 86_400
# A watch on a folder does not hear what another machine writes to a shared disk.
_ANYWAY_SECONDS = 300
_HOUR = timedelta(hours=1)


class State(Record):
    """What outlasts a restart."""

    # When the routine was switched on, and a hash of what it looks for.
    armed: float
    basis: str
    # What was there by then does not count. It is later than `armed` once the trigger is edited.
    since: float
    # Whether all that has been marked.
    begun: bool = False
    # The last event whose effects have been marked.
    seq: int
    # When it last had nothing left to do, roughly. For a command, when that last ran.
    drained: float
    result: str | None = None
    exit_code: int | None = None


class Watch:
    def __init__(
        self,
        name: str,
        armed: Armed,
        journal: Journal,
        timers: Timers,
        blobs: Blobs,
        fire: Callable[[Sequence[Item], bool], object],
    ) -> None:
        self.name, self.origin, self.armed = name, f"routine:{name}", armed
        self._journal, self._timers, self._blobs, self._fire = journal, timers, blobs, fire
        self._cursor: dict[str, str] = {}
        # Since when new items have been waiting for their turn.
        self._held: float | None = None
        self.state = self._resumed()
        self.trouble: str | None = None
        # When to look next, and the time before which no change is worth another look.
        self.at = self.rested = 0.0

    def _resumed(self) -> State:
        trigger, on = self.armed.trigger, self.armed.since.timestamp()
        basis = _digest(
            trigger.model_dump_json(exclude={"batch", "per_hour"}, exclude_defaults=True)
        )
        saved = self._journal.watches.state(self.name)
        old = State.model_validate_json(saved) if saved else None
        if old and (old.armed, old.basis) == (on, basis):
            return old
        since = self._now() if old and old.armed == on else on
        seq = old.seq if old else self._journal.events.last
        return self._anew(State(armed=on, basis=basis, since=since, seq=seq, drained=since))

    def rebase(self, now: float) -> None:
        """Nothing that is in its source by now counts."""
        update = {"since": now, "drained": now, "begun": False}
        self.state, self._cursor = self._anew(self.state.model_copy(update=update)), {}

    def _anew(self, state: State) -> State:
        with self._journal.transaction():
            self._journal.watches.set_state(self.name, state.model_dump_json())
            self._journal.watches.set_occupied(self.name, ())
        return state

    def stir(self, *, anew: bool = False) -> None:
        """Its source may have changed; or with `anew`, what it may see of that."""
        self.at = min(self.at, self.rested)
        if anew:
            self._cursor = {}

    def room_at(self) -> float:
        """When it may make another job. Infinite while one, or a change of one, is at work."""
        jobs, most = self._journal.jobs, self.armed.trigger.per_hour
        if any(job.status != "waiting_human" for job in jobs.unfinished(self.origin)):
            return math.inf
        if self._journal.changes.effects(self.origin, self._journal.events.last, undos=False):
            return math.inf
        now = datetime.fromtimestamp(self._now(), UTC)
        made = [datetime.fromisoformat(job.created) for job in jobs.started_by(self.origin, most)]
        # After the clock is set back, jobs seem to lie ahead.
        recent = [each for each in made if now - _HOUR < each <= now]
        return (min(recent) + _HOUR).timestamp() if len(recent) == most else 0

    def command_due(self) -> float:
        """Its own job's changes call for a run at once, which gives the result to compare with."""
        command, state = self.armed.trigger.command, self.state
        assert command
        if not state.begun or self._journal.changes.effects(self.origin, state.seq, undos=False):
            return 0
        due = state.drained + lasting(command.every).total_seconds()
        return due if state.drained <= self._now() else 0

    def question(self) -> Look:
        trigger, state = self.armed.trigger, self.state
        since = max(state.since - _SKEW_SECONDS, state.drained - _NEW_SECONDS)
        return Look(
            **trigger.model_dump(include={"mail", "file", "event", "command"}),
            since=(self._held or self._now()) if trigger.event else since,
            cursor=self._cursor,
            first=not state.begun,
        )

    def take(self, found: Sightings, seq: int) -> None:
        """Mark what was found, and fire. `seq` is the last event from before the look."""
        now, trigger = self._now(), self.armed.trigger
        own = self._journal.changes.effects(self.origin, self.state.seq, undos=not trigger.command)
        # One that was applied during the look may be only half in it.
        if any(entry.status == "started" for entry in own) or (
            own and self._journal.changes.effects(self.origin, seq, undos=not trigger.command)
        ):
            self.at = now + 1
            return
        state, waiting = self.state, False
        if found.items is not None or own:
            with self._journal.transaction():
                if trigger.command:
                    state = self._compare((found.items or ())[0], own=bool(own))
                else:
                    state, waiting = self._sift(found, Effects.of(own, self._blobs))
                if state != self.state or own:
                    state = state.model_copy(update={"seq": seq})
                    self._journal.watches.set_state(self.name, state.model_dump_json())
        beginning, self.state = not self.state.begun, state
        self._cursor = {} if waiting or beginning else found.cursor
        self._held = (self._held or now) if waiting else None
        self.rested = now + found.rest
        self.at = min(self.at, now + min(found.again or math.inf, _ANYWAY_SECONDS))
        if waiting or (beginning and state.begun):
            self.at = now

    def _sift(self, found: Sightings, own: Effects) -> tuple[State, bool]:
        """The new state, and whether items are left waiting."""
        watches, state, trigger = self._journal.watches, self.state, self.armed.trigger
        watches.mark(self.name, own.keys)
        if found.items is None:
            return state, False
        items = {each.key: each for each in found.items}
        seen = watches.seen(self.name, [*items, *(each.alias for each in found.items)])
        paths = [each.fields["path"] for each in found.items] if trigger.file else []
        occupied = watches.occupied(self.name, paths)

        def is_old(item: Sighting) -> bool:
            if trigger.event:
                return item.key in seen or item.alias in seen or item.time < state.since
            if trigger.file and item.key not in seen:
                # A file that is saved anew under its name has been edited.
                fate = own.fate(path := item.fields["path"])
                if fate or (fate is None and path in occupied):
                    return True
            return (
                item.key in seen
                or item.alias in seen
                or (not state.begun and item.time < state.since)
            )

        old = {key for key, each in items.items() if is_old(each)}
        new = [each for key, each in items.items() if key not in old and each.ready]
        new.sort(key=lambda each: each.time)
        batch = new[: trigger.batch] if self.room_at() <= self._now() else []
        old.update(each.key for each in batch)
        # A file that keeps growing has another key at each look.
        growing = {k for k in old if not items[k].ready and items[k].fields.get("path") in occupied}
        watches.mark(self.name, old - seen - growing)
        if trigger.file:
            standing = (each.fields["path"] for each in found.items if each.key in old)
            watches.set_occupied(self.name, standing)
        if batch:
            lead = trigger.event.lead.total_seconds() if trigger.event else 0
            awake = self._timers.awake.timestamp()
            late = any(int(state.drained) <= each.time - lead < int(awake) for each in batch)
            self._fire([item_of(each) for each in batch], late)
        waiting, update = len(batch) < len(new), {"begun": state.begun or found.complete}
        # Noted only now and then, so that a look which finds nothing writes nothing.
        if not waiting and found.complete and (batch or self._now() > state.drained + 86_400):
            return state.model_copy(update={**update, "drained": self._now()}), False
        return state.model_copy(update=update), waiting

    def _compare(self, ran: Sighting, *, own: bool) -> State:
        state, command = self.state, self.armed.trigger.command
        assert command
        if state.begun and ran.key != state.result and not own:
            fields = {**ran.fields, "exit_code_before": state.exit_code}
            due = state.drained + lasting(command.every).total_seconds()
            item = Item(key=f"{ran.key}:{ran.time}", fields=fields, sources=ran.sources)
            self._fire([item], due < self._timers.awake.timestamp())
        result = {"result": ran.key, "exit_code": ran.fields["exit_code"]}
        return state.model_copy(update={**result, "begun": True, "drained": self._now()})

    def _now(self) -> float:
        return self._timers.clock.now().timestamp()


def item_of(sighting: Sighting) -> Item:
    return Item(key=sighting.key, fields=sighting.fields, sources=sighting.sources)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
