"""The last 24 hours in figures and small charts."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from textual.content import Content

from capabilities.text import count
from capabilities.trace import Tone
from tui.app.lines import cell, text
from tui.app.sheet import NOTHING, Row

_BLOCKS = " ▁▂▃▄▅▆▇█"
_GAP = 1
_ALERTS = 2
_CHARTS: dict[str, Tone] = {"jobs": "good", "failed": "bad", "tokens": "heed"}


def bars(values: Sequence[float], height: int) -> list[str]:
    """From the top down. Anything above nothing shows."""
    most = max(values) or 1
    eighths = [ceil(value / most * height * 8) for value in values]
    return [
        "".join(_BLOCKS[min(max(each - 8 * level, 0), 8)] for each in eighths)
        for level in reversed(range(height))
    ]


def summary(report: dict[str, Any], width: int, height: int) -> list[Row]:
    """Three charts side by side, each `height` rows tall, with a column or more for each hour."""
    hours = report["hours"]
    each = max(1, min(2, (width - 2 * _GAP) // (3 * len(hours))))
    span = each * len(hours)
    gap = Content(" " * max(_GAP, min(4, (width - 3 * span) // 2)))
    charts = []
    for name, tone in _CHARTS.items():
        values = [hour[name] for hour in hours for _ in range(each)]
        *upper, foot = bars(values, height)
        base = NOTHING.join(
            text(block, tone) if block != " " else Content.styled("▁", "$border-blurred")
            for block in foot
        )
        total = sum(hour[name] for hour in hours)
        title = text(f"{_short(total)} ", "strong") + text(name)
        title += text(f", peak {_short(max(values))}/h" * bool(total), "quiet")
        ticks = "".join(hour["start"][11:16].ljust(6 * each) for hour in hours[::6])
        axis = text(ticks if each > 1 else f"{ticks[:5]}{'now  ':>{span - 5}}", "quiet")
        charts.append([title.truncate(span, pad=True), *(text(u, tone) for u in upper), base, axis])
    rows = [Row(gap.join(lines), right=NOTHING) for lines in zip(*charts, strict=True)]
    return rows + [
        Row(cell(alert["message"], "heed"), text("▲ ", "heed"), NOTHING)
        for alert in report["alerts"][:_ALERTS]
    ]


def figures(report: dict[str, Any]) -> str:
    jobs, done = report["jobs"], report["changes"]["by_status"].get("done", 0)
    said = [f"{count(done, 'change')} made", f"${report['models']['cost']:.2f}"]
    said += [f"{jobs['late']:,} late"] * bool(jobs["late"])
    said += [f"{report['waiting']:,} waiting"] * bool(report["waiting"])
    if jobs["median_seconds"] is not None:
        said.append(f"median {jobs['median_seconds']:.1f} s")
    return " · ".join(said)


def _short(number: float) -> str:
    for unit, scale in (("M", 1e6), ("k", 1e3)):
        if number >= 10 * scale:
            return f"{number / scale:.0f}{unit}"
    return f"{number:,.0f}"
