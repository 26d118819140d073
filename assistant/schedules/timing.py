"""When something runs: once, by the wall clock, or at a steady interval."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo

from cronsim import CronSim

from capabilities.records import Record
from mcp_servers.kit import dates


class Timing(Record):
    """With neither `crons` nor `seconds`, it runs once, at `start`."""

    start: datetime
    # It runs whenever one of these matches, in the zone that the owner is in by then.
    crons: tuple[str, ...] = ()
    # With `crons`: of every `cycle` days from `first`, only the first `active` count.
    cycle: int = 1
    active: int = 1
    first: date | None = None
    # Or this long after `start`, again and again.
    seconds: int = 0
    # How a repeating one was read.
    said: str = ""

    @property
    def repeats(self) -> bool:
        return bool(self.crons or self.seconds)

    @property
    def has_fixed_times(self) -> bool:
        """As cron sees it: such a time comes once a day, whatever the clocks do."""
        fields = [field for cron in self.crons for field in cron.split()[:2]]
        return bool(fields) and not any(field.startswith("*") for field in fields)

    def is_like(self, other: "Timing") -> bool:
        """Whether both have the same runs from now on."""
        apart = {"start", "said"} if self.crons else {"said"}
        return self.model_dump(exclude=apart) == other.model_dump(exclude=apart)

    def words(self, zone: tzinfo) -> str:
        return self.said or f"once, on {moment_words(self.start, zone)}"

    def after(self, moment: datetime, zone: tzinfo) -> datetime | None:
        """The first run that is later, in UTC."""
        moment, start = moment.astimezone(UTC), self.start.astimezone(UTC)
        if self.seconds:
            step = timedelta(seconds=self.seconds)
            return start + step * (max((moment - start) // step, 0) + 1)
        if not self.crons:
            return start if start > moment else None
        return min(filter(None, (self._match(c, moment, zone) for c in self.crons)), default=None)

    def runs(self, first: datetime | None, zone: tzinfo) -> Iterator[datetime]:
        while first:
            yield first
            first = self.after(first, zone)

    def _match(self, cron: str, moment: datetime, zone: tzinfo) -> datetime | None:
        for found in CronSim(cron, moment.astimezone(zone)):
            counts = not self.first or (found.date() - self.first).days % self.cycle < self.active
            # From within a repeated hour, the library offers that hour's first passing.
            if counts and found.astimezone(UTC) > moment:
                return found.astimezone(UTC)
        return None


def moment_words(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{dates.day_words(local)} at {local:%H:%M}" + f":{local:%S}" * bool(local.second)
