"""Grants in words, and as a client sees them."""

from collections.abc import Iterable
from datetime import tzinfo
from typing import Any

from capabilities import calculator, memory, messages, schedules
from capabilities.grants import Grant

_BUILT_IN = {
    memory.FACTS: "saved facts and preferences",
    memory.CONVERSATIONS: "past conversations",
    schedules.SOURCE: "reminders",
    calculator.SOURCE: "the calculator",
}


def view(grant: Grant, zone: tzinfo) -> dict[str, Any]:
    until = grant.until and grant.until.astimezone(zone).isoformat(timespec="seconds")
    return {
        "client": grant.holder,
        "server": grant.server,
        "source": grant.source,
        "scope": grant.name,
        "access": grant.access,
        "until": until,
        "text": phrase(grant, zone),
    }


def phrase(grant: Grant, zone: tzinfo) -> str:
    """To follow "may"."""
    whole = grant.section is None and grant.server in ("mail", "calendar")
    verb = "read and ask to change" if grant.access == "change" else "read"
    if grant.server == "shell":
        verbs = {"change": "run commands in", "read": "run the programs in"}
        verb = verbs[grant.access] if grant.is_path else "ask to run"
    elif grant.server == "web" and grant.access == "change":
        verb = "read and ask to send to"
    elif grant.server == messages.SERVER and grant.source != grant.server:
        verb = "ask to send messages through" if grant.access == "change" else "hear from"
    elif grant.source == calculator.SOURCE:
        verb = "use"
    elif grant.server == grant.source and grant.server not in ("web", "mail", "calendar"):
        verb = "use every tool of" if grant.access == "change" else "use the reads of"
    until = f" until {grant.until.astimezone(zone):%Y-%m-%d %H:%M}" if grant.until else ""
    name = _BUILT_IN.get(grant.source, grant.name)
    if grant.server == "web":
        name = name.partition(":")[2] or "the web"
    return f"{verb} {'all of ' * whole}{name}{until}"


def phrases(grants: Iterable[Grant], zone: tzinfo) -> str:
    return "; ".join(phrase(grant, zone) for grant in grants)
