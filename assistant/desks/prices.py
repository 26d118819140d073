"""A desk's price table. Its sums are exact, and no model has a part in them."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from assistant.desks.fields import NO, YES, FormField
from capabilities.records import Record
from capabilities.watching import AnyOf

Amount = Annotated[Decimal, Field(ge=-1_000_000, le=1_000_000)]
Wanted = Annotated[
    AnyOf, BeforeValidator(lambda given: (NO, YES)[given] if isinstance(given, bool) else given)
]


class PriceLine(Record):
    amount: Amount | None = None
    # The field that the amount is multiplied by.
    per: str | None = None
    # Of the sum of the lines above.
    percent: Amount | None = None
    when: dict[str, Wanted] = {}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.amount is None) == (self.percent is None) or (self.per and self.amount is None):
            raise ValueError("give either amount, with or without per, or percent")
        return self


class Prices(Record):
    # As it is written and spoken; the total goes where the # is.
    currency: str = Field(default="$#", pattern="#", max_length=30)
    minimum: Amount = Decimal(0)
    lines: tuple[PriceLine, ...] = Field(min_length=1, max_length=500)

    def check(self, fields: Sequence[FormField]) -> None:
        numbers = [each.name for each in fields if each.kind == "number"]
        values = {each.name: [*each.choices] for each in fields if each.kind == "choice"}
        values |= {each.name: [YES, NO] for each in fields if each.kind == "yesno"}
        for place, line in enumerate(self.lines, 1):
            if line.per and line.per not in numbers:
                raise ValueError(f"prices, line {place}: {line.per} is no field of kind number")
            for name, wanted in line.when.items():
                if name not in values:
                    raise ValueError(f"prices, line {place}: {name} is no choice or yesno field")
                if not set(wanted) <= set(values[name]):
                    raise ValueError(f"prices, line {place}: {name} is {' or '.join(values[name])}")

    def total(self, given: Mapping[str, str]) -> str:
        total = Decimal(0)
        for line in self.lines:
            if all(given[name] in wanted for name, wanted in line.when.items()):
                total += (line.amount or 0) * Decimal(given[line.per] if line.per else 1)
                total += total * (line.percent or 0) / 100
        exact = max(total, self.minimum).quantize(Decimal("0.01"), ROUND_HALF_UP)
        return self.currency.replace("#", f"{exact:,}".removesuffix(".00"))
