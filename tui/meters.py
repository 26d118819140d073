"""How far something has come, for the command and the app alike."""

from capabilities.text import size

# Before this, the rate says little.
_SETTLED_SECONDS = 3


def bar(done: int, total: int, width: int) -> tuple[str, str]:
    """What is done and what is left. They differ in shape, so they need no colour."""
    full = min(done, total) * width // total
    return "█" * full, "░" * (width - full)


def figures(done: int, total: int, unit: str) -> str:
    amount = size if unit == "bytes" else "{:,}".format
    return f"{min(done, total) * 100 // total:3}%  {amount(done)} of {amount(total)}"


def time_left(gained: int, left: int, seconds: float) -> str:
    if gained <= 0 or left <= 0 or seconds < _SETTLED_SECONDS:
        return ""
    rest = left * seconds / gained
    return f"{rest / 60:.0f} min left" if rest >= 90 else f"{max(rest, 1):.0f} s left"
