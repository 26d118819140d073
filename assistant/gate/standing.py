"""Makes, lists, uses and revokes standing approvals. They live in the vault, and each use of one
is counted in the journal."""

import secrets
from datetime import UTC, datetime, timedelta

from assistant.gate.applying import Applier
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.changes import Entry
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.standing import Extent, Standing
from vault import Vault

LONGEST = timedelta(days=366)


class StandingApprovals:
    def __init__(self, journal: Journal, vault: Vault, applier: Applier, scopes: Scopes) -> None:
        self._journal = journal
        self._vault = vault
        self._applier = applier
        self._scopes = scopes

    @property
    def live(self) -> list[Standing]:
        return [rule for rule in self._vault.standing if datetime.now(UTC) < rule.until]

    def like(self, entry: Entry, per_day: int, lasting: timedelta) -> Standing:
        """The narrowest rule that covers this change. It is not in force until `add`."""
        if entry.change.warnings or entry.undoes:
            cause = "is an undo" if entry.undoes else "has a warning"
            raise EquerryError(
                "denied",
                f"Change {entry.id} {cause}, so its like must always ask. Answer it alone.",
            )
        if entry.status != "proposed" or entry.arguments is None:
            raise EquerryError(
                "invalid_state", f"{entry.state}. Make a standing approval from a new one."
            )
        if lasting > LONGEST:
            raise EquerryError("invalid_argument", "The longest is 366 days. Give a shorter time.")
        return Standing(
            id=f"s{secrets.token_hex(3)}",
            holder=entry.caller.asker,
            tool=entry.tool,
            extent=Extent.of(entry.change),
            per_day=per_day,
            until=datetime.now(UTC) + lasting,
        )

    def add(self, rule: Standing) -> None:
        """It replaces one of the same extent, so that saying so twice does not double the count."""
        if terms := self._scopes.narrowed(rule.routine, rule.desk):
            rule = rule.model_copy(update={"terms": terms, "given": datetime.now(UTC)})
        same = (rule.holder, rule.tool, rule.extent)
        others = [each for each in self.live if (each.holder, each.tool, each.extent) != same]
        self._journal.events.record("standing_added", {"standing": rule.id, "tool": rule.tool})
        self._vault.set_standing([*others, rule])

    def revoke(self, id: str) -> None:
        if id not in (rule.id for rule in self.live):
            raise EquerryError(
                "not_found", f"There is no standing approval {id}. `equerry standing` lists them."
            )
        self._vault.set_standing(rule for rule in self.live if rule.id != id)
        self._journal.events.record("standing_revoked", {"standing": id})
        for entry in self._journal.changes.with_status("approved"):
            if entry.standing == id:
                self._applier.cancel(entry.id, "Its standing approval was revoked.")

    def used(self, rule: Standing) -> int:
        """In the last 24 hours."""
        return self._journal.changes.allowed_by(rule.id, datetime.now(UTC) - timedelta(days=1))

    def fits(self, rule: Standing) -> bool:
        """False once its routine or desk does or reaches more than it was given for."""
        now = self._scopes.narrowed(rule.routine, rule.desk)
        return not now or bool(rule.terms and rule.terms.holds(now))

    def covering(self, caller: Caller, tool: str, change: Change) -> Standing | None:
        covering = (r for r in self.live if r.covers(caller.asker, tool, change) and self.fits(r))
        return next((rule for rule in covering if self.used(rule) < rule.per_day), None)
