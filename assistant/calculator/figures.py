"""A result, and how a fraction is written as a decimal."""

from decimal import Context, Decimal
from fractions import Fraction

from capabilities.errors import EquerryError
from mcp_servers.kit.tools import Answer

# Of a result that has no end.
SHOWN_DIGITS = 28
MAX_DIGITS = 4000


class Figure(Answer):
    # A decimal, or a date in ISO 8601.
    value: str
    unit: str | None = None
    exact: bool = True

    def words(self) -> str:
        return " ".join(filter(None, ("about" * (not self.exact), self.value, self.unit)))


def figure(number: Fraction, unit: str = "", *, exact: bool = True) -> Figure:
    ends = 10 ** number.denominator.bit_length() % number.denominator == 0
    context = Context(prec=5 * MAX_DIGITS if exact and ends else SHOWN_DIGITS)
    value = context.divide(Decimal(number.numerator), Decimal(number.denominator))
    return Figure(value=f"{value.normalize(context):f}", unit=unit or None, exact=exact and ends)


def unreadable(message: str) -> EquerryError:
    return EquerryError("invalid_argument", message)


def too_long() -> EquerryError:
    return EquerryError(
        "too_large", f"That needs a number of over {MAX_DIGITS:,} digits. Use smaller ones."
    )
