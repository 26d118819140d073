"""Finds, by their words alone, the tools or skills that a text is about."""

import re

from mcp_servers.kit import words

# Descriptions of skills and tools are full of these.
_USUAL = (
    "ask asks asked help helps need needs owner skill tool tools use used user users want wants"
)
_IDLE = words.FILLER | set(_USUAL.split())


def stems(text: str) -> set[str]:
    """The starts of its telling words, so that "expenses" meets "expense"."""
    found = re.findall(r"[^\W_]{3,}", words.fold(text))
    return {word.removesuffix("s")[:5] for word in found if word not in _IDLE}


def closeness(text: str, name: str, description: str) -> int:
    """One for each word that the text shares with the description, and two with the name."""
    said = stems(text)
    return len(said & stems(name)) + len(said & stems(f"{name} {description}"))
