"""A schedule or a reminder, as the owner reads it."""

from datetime import datetime
from typing import Any

from capabilities.text import one_line
from capabilities.trace import Line

View = dict[str, Any]


def moment(time: str | None) -> str:
    if not time:
        return "never"
    at = datetime.fromisoformat(time)
    return f"{at:%a} {at.day} {at:%b %Y %H:%M}" + f":{at:%S}" * bool(at.second)


def lines(schedule: View) -> list[Line]:
    """With its next runs, so that a misreading shows at once."""
    noun = "Reminder" if schedule["kind"] == "reminder" else "Job"
    said = [Line(f"{noun} {schedule['schedule']}: {one_line(schedule['goal'])}", "strong")]
    said.append(Line(f"It runs {schedule['words']}."))
    if schedule["repeats"]:
        said.append(Line(f"Next: {'; '.join(map(moment, schedule['coming']))}.", "quiet"))
    if last := schedule["last"]:
        ran = f"Last: {moment(last['created'][:16])}, {last['status']}{', late' * last['late']}."
        said.append(Line(ran, "quiet"))
    heeds = filter(None, (schedule["problem"], *schedule.get("notes", ())))
    return said + [Line(one_line(each), "heed") for each in heeds]
