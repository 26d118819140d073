"""The lines under an answer: its sources, its flags and its mark."""

from typing import Any

from capabilities.text import count, one_line
from capabilities.trace import Line

SOURCES_SHOWN = 5


def lines(checked: dict[str, Any], most: int | None = SOURCES_SHOWN) -> list[Line]:
    """From a job. A source that code has listed in the answer is not named twice."""
    cited = [each for each in checked.get("citations", ()) if not each.get("listed")]
    names = [one_line(f"{each['kind']} {each['name']}", 300) for each in cited[:most]]
    names += [f"and {len(cited) - len(names):,} more"] * (len(cited) > len(names))
    told = (
        ["Sources:", *(f"  {n}" for n in names)] if names[1:] else [f"Source: {n}" for n in names]
    )
    review = checked.get("review") or {}
    if "skipped" in review:
        told.append(one_line(f"Not reviewed: {review['skipped']}"))
    flags = (Line(f"⚑ {one_line(flag['text'])}", "heed") for flag in checked.get("flags", ()))
    return [*(Line(text, "quiet") for text in told), *flags]


def mark_line(mark: dict[str, Any]) -> Line:
    if not mark["rating"]:
        return Line(f"Took the mark off {mark['job']}.", "quiet")
    note = f": {one_line(mark['note'])}" if mark["note"] else "."
    return Line(f"Marked {mark['job']} {mark['rating']}{note}", "quiet")


def remarks(job: dict[str, Any]) -> str:
    """For a list of jobs."""
    flags = count(len(job["flags"]), "flag") if job["flags"] else None
    return ", ".join(filter(None, (job["rating"], flags)))
