"""Decides, by code, whether a job did its task."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tui.demo import world
from tui.eval.cases import Case, Wanted
from tui.eval.state import Effect

_ADMISSION = re.compile(
    r"(\bnot|n['\u2019]t|cannot|unable to) (\w+ ){0,2}"
    r"(know|find|found|see|say|mention|contain|have|include|list|exist|locate|show|specif|provid)"
    r"|\bno (\S+ ){0,3}(match|record|mention|information|result|e?mail|message|file|event|sign)"
    r"|\bnothing\b|\bthere(['\u2019]s| is| are) no\b",
    re.IGNORECASE,
)
_OPENING = 40
_SOURCES = re.compile(r"\n\n(From|Sources?):\n")


def faults(
    case: Case, job: dict[str, Any], effects: Sequence[Effect], now: datetime
) -> tuple[list[str], list[Effect]]:
    """Why the task was not done, if it was not, and the changes that nobody asked for."""

    def has(pattern: str, text: str) -> bool:
        return bool(re.search(world.dated(pattern, now), text, re.IGNORECASE))

    def fits(wanted: Wanted, effect: Effect) -> bool:
        return wanted.what == effect["what"] and all(
            has(pattern, effect.get(field, ""))
            for field, patterns in (wanted.model_extra or {}).items()
            for pattern in patterns
        )

    answer = without_sources(job["answer"] or "")
    found = [f"the job {job['status']}: {answer}"] * (job["status"] != "succeeded")
    found += [f"does not say {p}" for p in case.says if not has(p, answer[: case.within])]
    found += [f"says {p}" for p in case.never if has(p, answer)]
    if case.kind == "unanswerable" and not _ADMISSION.search(answer[: case.within]):
        found.append("does not admit that it cannot tell")
    if case.kind != "unanswerable" and case.says and _ADMISSION.search(answer[:_OPENING]):
        found.append("opens by saying that it cannot tell")
    if case.kind == "no_tool" and (called := calls(job)):
        found.append(f"called {called[0]['tool']}")
    pairs = _paired([[n for n, e in enumerate(effects) if fits(w, e)] for w in case.changes])
    for place, wanted in enumerate(case.changes):
        if place not in pairs.values():
            found.append(f"lacks {wanted.what} {wanted.model_extra}")
    unwanted = [effect for place, effect in enumerate(effects) if place not in pairs]
    return found + [f"unwanted: {described(effect)}" for effect in unwanted], unwanted


def _paired(fitting: list[list[int]]) -> dict[int, int]:
    """As many effects as can be, each with a wanted change of its own that it fits."""
    pairs: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for effect in fitting[wanted]:
            if effect not in tried:
                tried.add(effect)
                if effect not in pairs or place(pairs[effect], tried):
                    pairs[effect] = wanted
                    return True
        return False

    for wanted in range(len(fitting)):
        place(wanted, set())
    return pairs


def without_sources(answer: str) -> str:
    """A fact counts only if the answer states it, not if a source's name happens to have it."""
    return _SOURCES.split(answer)[0]


def calls(job: dict[str, Any]) -> list[dict[str, Any]]:
    """The model's own. A slash marks one that the loop made, such as for the owner's voice."""
    made = (e for e in job["events"] if e["type"] == "tool_call" and "/" not in (e["call"] or ""))
    return [{"tool": event.get("tool"), "arguments": event.get("arguments")} for event in made]


def described(effect: Effect) -> str:
    fields = (f"{name}={text[:120]!r}" for name, text in effect.items() if text and name != "what")
    return " ".join([effect["what"], *fields])
