"""The record of a fix, as it stands under its job."""

from typing import Any

from capabilities import preview
from capabilities.text import count, one_line
from capabilities.trace import Line


def lines(job: dict[str, Any]) -> list[Line]:
    if not (fix := job.get("fix")) or not (fix["branch"] or fix["analysis"]):
        return []
    times = {"review": fix["seconds_to_review"], "pull request": fix["seconds_to_pull_request"]}
    size = f"{count(fix['files'], 'file')}, +{fix['added']:,} -{fix['removed']:,}"
    facts = {
        "Analysis": fix["analysis"],
        "Plan": " ".join(f"({n}) {step}" for n, step in enumerate(fix["plan"], 1)),
        "Branch": fix["branch"] and f"{fix['branch']} ({size})",
        "Checks": ", ".join(f"{name} {state}" for name, state in fix["checks"].items()),
        "Pull request": fix["pull_request"],
        "Time": ", ".join(
            f"{s:,.0f} s to the {what}" for what, s in times.items() if s is not None
        ),
    }
    said = [Line(f"{label}: {one_line(value)}") for label, value in facts.items() if value]
    diff = preview.body({"preview": fix["diff"], "format": "diff"}) if fix["diff"] else []
    return [*said, *(Line(f"│ {line.text}", line.tone) for line in diff)]
