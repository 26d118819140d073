"""Looks at a job's calls for errors that the answer passes over, and for waste."""

import re
from collections import Counter
from collections.abc import Iterator

from assistant.checks import wording
from assistant.checks.evidence import Call, Evidence, flat
from capabilities.text import one_line

SAME_CALLS = 3
FREE_READS = 8
READS_FOR_EACH_USE = 2

# For these, exit code 1 is an answer.
_ASKING_COMMANDS = re.compile(r"\b(?:[ef]?grep|rg|diff|cmp|test|which)\b")
_PAGING = ("offset", "start_line")
_LASTING = re.compile(
    r"(?i)^\W{0,4}(?:please )?(?:(?:each|every) (?:\w{1,12} )?(?:morning|evening|night|hour|week"
    r"|month|time|\w{0,6}day)|daily|weekly|whenever|watch|monitor|keep an eye)\b|\bfrom now on\b"
    r"|^\w{2,12} (?:all |my )?(?:incoming|future)\b"
)


def ignored_errors(answer: str, evidence: Evidence) -> Iterator[str]:
    calls = _models_calls(evidence)
    if not any(map(_trouble, calls)) or wording.ADMISSION.search(wording.plain(answer)):
        return
    good = [call for call in calls if not _trouble(call) and _took_effect(call)]
    for call in calls:
        trouble = _trouble(call)
        if not trouble or trouble in answer:
            continue
        if not any(_makes_up_for(later, call, evidence.request) for later in good):
            yield f"It does not mention that {one_line(call.tool, 60)} failed: " + one_line(
                trouble, 160
            )


def ran_once(evidence: Evidence) -> Iterator[str]:
    """For a request of the owner's that asks for something lasting, which no job can give."""
    repeats = any(deed.tool.startswith(("schedule_", "calendar_create")) for deed in evidence.deeds)
    if _LASTING.search(evidence.request[:2000]) and not repeats:
        yield (
            "This ran once. To have it run by itself, switch on or describe a routine: see "
            "`equerry routine --help`, or the app's Routines page."
        )


def over_calling(evidence: Evidence, cited: int) -> Iterator[str]:
    calls, changes = _models_calls(evidence), 0
    same: Counter[tuple[str, str, str | None, int]] = Counter()
    for call in calls:
        # After a change, it is sensible to look again.
        changes += call.result.get("status") in ("done", "partial")
        same[call.tool, flat(call.arguments), call.thread, changes] += 1
    for (tool, *_), times in same.most_common(1):
        if times >= SAME_CALLS:
            yield f"It made the same call to {one_line(tool, 60)} {times:,} times."
            return
    reads = sum(
        "receipt" not in call.result and not any(map(call.arguments.get, _PAGING))
        for call in calls
        # Nothing tells which of their results an answer uses.
        if call.error or call.server in ("files", "mail", "calendar")
    )
    used = cited + sum(not deed.earlier for deed in evidence.deeds)
    if reads > FREE_READS + READS_FOR_EACH_USE * used:
        yield f"It made {reads:,} calls, and the answer uses little of what they returned."


def _models_calls(evidence: Evidence) -> list[Call]:
    return [c for c in evidence.calls if not (c.earlier or c.by_code or c.server == "job")]


def _trouble(call: Call) -> str:
    if call.error:
        # What was wanted is so, or the call was a repeat.
        return "" if call.error["code"] == "already_done" else call.error["message"]
    result = call.result
    if "receipt" in result and result.get("status") in ("failed", "stale", "unknown", "partial"):
        return str(result["receipt"])
    code = result.get("exit_code") if call.server == "shell" else 0
    if code and not (code == 1 and _ASKING_COMMANDS.search(flat(call.arguments))):
        return f"The command exited with {code}."
    return ""


def _took_effect(call: Call) -> bool:
    """A no from the owner also settles the matter."""
    return "receipt" not in call.result or call.result.get("status") in ("done", "rejected")


def _makes_up_for(later: Call, failed: Call, request: str) -> bool:
    if later.turn <= failed.turn:
        return False
    if "receipt" in failed.result:
        return "receipt" in later.result and later.server == failed.server
    if later.tool == failed.tool:
        # Of two files that the owner named, one is no second try at the other.
        first, second = (str(call.arguments.get("path", "")) for call in (failed, later))
        apart = first not in second and second not in first
        return not (apart and first in request and second in request)
    # The model looked in the wrong place, or for a tool that there is not, and then found its way.
    mistaken = (failed.error or {}).get("code") in ("not_found", "invalid_argument", "ambiguous")
    return mistaken or later.server == failed.server
