"""Adds outcomes up, and sets them side by side."""

from collections.abc import Iterator, Sequence
from statistics import mean, median
from typing import Any

from capabilities.text import one_line, size
from capabilities.trace import Line
from tui.eval.cases import KINDS
from tui.eval.running import Entrant, Outcome


def summary(
    entrant: Entrant, outcomes: Sequence[Outcome], not_run: Sequence[str], peak: int
) -> dict[str, Any]:
    kinds = {kind: [each.passed for each in outcomes if each.kind == kind] for kind in KINDS}
    return {
        **entrant.model_dump(exclude={"model"}),
        "passed": sum(each.passed for each in outcomes),
        "total": len(outcomes),
        "kinds": {
            k: {"passed": sum(some), "total": len(some)} for k, some in kinds.items() if some
        },
        "unwanted_changes": sum(len(each.unwanted) for each in outcomes),
        **{
            name: round(sum(getattr(each, name) for each in outcomes), 6)
            for name in ("steps", "tokens_in", "tokens_out", "seconds", "cost")
        },
        "peak_memory": peak or None,
        "not_run": list(not_run),
        "cases": [each.model_dump() for each in outcomes],
    }


def progress(outcome: Outcome) -> Iterator[Line]:
    said = one_line(f"{outcome.id} ({outcome.seconds:.1f} s): {outcome.ask}", 200)
    yield Line(f"✓ {said}", "good") if outcome.passed else Line(f"✗ {said}", "bad")
    if not outcome.passed:
        made = [f"{call['tool']} {call['arguments']}" for call in outcome.calls]
        for text in (*made, f"answer: {outcome.answer}", *outcome.faults):
            yield Line(f"    {one_line(text, 300)}", "quiet")


def differences(runs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The tasks that all ran and only some passed."""
    verdicts = [{case["id"]: case["passed"] for case in run["cases"]} for run in runs]
    shared = [id for id in verdicts[0] if all(id in each for each in verdicts)]
    passers = {
        id: [run["label"] for run, each in zip(runs, verdicts, strict=True) if each[id]]
        for id in shared
    }
    return [{"id": id, "passed_by": by} for id, by in passers.items() if 0 < len(by) < len(runs)]


def table(runs: Sequence[dict[str, Any]]) -> list[str]:
    columns = [_column(run) for run in runs]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for run in runs:
        if only := [d["id"] for d in differences(runs) if d["passed_by"] == [run["label"]]]:
            lines.append(f"Only {run['label']} passed: {', '.join(only)}")
    return lines


def _column(run: dict[str, Any]) -> dict[str, str]:
    def share(count: dict[str, int]) -> str:
        return f"{count['passed']} of {count['total']} ({count['passed'] / count['total']:.0%})"

    column = {"": one_line(run["label"])}
    if cases := run["cases"]:
        column |= {k.replace("_", " ").capitalize(): share(n) for k, n in run["kinds"].items()}
        column |= {
            "All": share(run),
            "Unwanted changes": str(run["unwanted_changes"]),
            "Steps a task": f"{mean(case['steps'] for case in cases):.1f}",
            "Tokens in, out": f"{run['tokens_in']:,}, {run['tokens_out']:,}",
            "Median time": f"{median(case['seconds'] for case in cases):.1f} s",
            "Time in all": f"{run['seconds']:,.0f} s",
            "Cost": f"${run['cost']:.4f}",
        }
    if run["peak_memory"]:
        column["Worker's peak memory"] = size(run["peak_memory"])
    if run["not_run"]:
        column["Not run"] = str(len(run["not_run"]))
    return column
