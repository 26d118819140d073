"""What a model's tokens cost."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from pydantic import Field

from capabilities.records import Record

# What Anthropic charges to write and to read its prompt cache, relative to plain input.
CACHE_WRITE, CACHE_READ = 1.25, 0.1


class Price(Record):
    """Dollars per million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)

    def of(self, tokens_in: float, tokens_out: float) -> float:
        return (tokens_in * self.input + tokens_out * self.output) / 1e6


FREE = Price(input=0, output=0)
# High on purpose: with no price at all, the cap on spending would never be reached.
ASSUMED = Price(input=15, output=75)
# The makers' list prices, by a model's name without its date.
LISTED = {
    "claude-haiku-4-5": Price(input=1, output=5),
    "claude-sonnet-4-5": Price(input=3, output=15),
    "claude-opus-4-5": Price(input=5, output=25),
    "gpt-4o": Price(input=2.5, output=10),
    "gpt-4o-mini": Price(input=0.15, output=0.6),
    "gpt-5": Price(input=1.25, output=10),
    "gpt-5-mini": Price(input=0.25, output=2),
}


def look_up(model: str, edited: Mapping[str, Price]) -> Price:
    """The owner's longest pattern that fits comes first."""
    fitting = [pattern for pattern in edited if fnmatchcase(model, pattern)]
    if fitting:
        return edited[max(fitting, key=lambda pattern: (pattern == model, len(pattern)))]
    return LISTED.get(re.sub(r"-\d{8}$", "", model), ASSUMED)
