"""A field that a desk collects."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from capabilities.records import Record
from capabilities.watching import AnyOf

Choices = Annotated[
    dict[str, AnyOf],
    BeforeValidator(
        lambda given: {str(c): () for c in given} if isinstance(given, list) else given
    ),
]
YES, NO = "yes", "no"


class FormField(Record):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    ask: str = Field(pattern=r"\S", max_length=600)
    kind: Literal["number", "choice", "yesno", "date", "text"]
    # What callers call it besides its name, in the singular.
    words: AnyOf = ()
    # Each with other words for it.
    choices: Choices = {}
    min: Decimal = Field(default=Decimal(0), ge=0)
    max: Decimal = Field(default=Decimal(1000), le=1_000_000)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.kind == "choice") != bool(self.choices):
            raise ValueError('choices go with kind = "choice", which needs them')
        if self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")

    def stated(self, value: str) -> str:
        """As it is read back."""
        if self.kind == "number":
            return f"{value} {self.label.removesuffix('s') if value == '1' else self.label}"
        if self.kind == "yesno":
            return f"{'with' if value == YES else 'no'} {self.label}"
        return f"{self.label}: {value}"
