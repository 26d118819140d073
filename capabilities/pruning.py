"""Cuts an event down to what a trace shows of it. `equerry show` has the whole."""

from typing import Any

_CHARACTERS, _ITEMS, _FIELDS, _DEPTH = 600, 8, 40, 6
_LONG = ("arguments", "result", "words", "goal", "answer", "receipt", "summary", "outcome", "text")


def pruned(event: dict[str, Any]) -> dict[str, Any]:
    cut = {key: _cut(event[key], 0) for key in _LONG if key in event}
    if event["type"] == "model_turn":
        cut |= {"calls": [{"tool": call["tool"]} for call in event["calls"]], "echo": {}}
    return event | cut


def _cut(value: Any, depth: int) -> Any:
    if isinstance(value, str) and len(value) > _CHARACTERS:
        return f"{value[:_CHARACTERS]}… ({len(value):,} characters)"
    if isinstance(value, dict | list) and depth > _DEPTH:
        return "…"
    if isinstance(value, dict):
        return {key: _cut(each, depth + 1) for key, each in list(value.items())[:_FIELDS]}
    if isinstance(value, list):
        more = [f"… and {len(value) - _ITEMS:,} more"] * (len(value) > _ITEMS)
        return [_cut(each, depth + 1) for each in value[:_ITEMS]] + more
    return value
