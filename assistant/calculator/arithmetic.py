"""Reads a sum and works it out as it goes, in fractions."""

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, Overflow
from fractions import Fraction
from typing import Any

from assistant.calculator import tokens, units
from assistant.calculator.figures import MAX_DIGITS, Figure, figure, too_long, unreadable
from assistant.calculator.tokens import Token
from capabilities.errors import EquerryError

MAX_DEPTH = 100

# A fraction, or a fraction with a unit.
Value = Any

_CLOSE = Context(prec=60)
_MAX_BITS = int(MAX_DIGITS * math.log2(10))
_PI = Fraction("3.14159265358979323846264338327950288419716939937510")
_INTO = ("to", "in", "into", "as")
_PRODUCTS = {"*": operator.mul, "/": operator.truediv, "%": operator.mod, "mod": operator.mod}
_POWERS = {"square": 2, "sq": 2, "cubic": 3}
_SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_ENDLESS = {"ln": _CLOSE.ln, "log10": _CLOSE.log10, "exp": _CLOSE.exp}


def _rounded(number: Fraction, places: Fraction = Fraction()) -> Fraction:
    """A half goes away from zero, as on an invoice."""
    if abs(places) > MAX_DIGITS:
        raise too_long()
    scale = Fraction(10) ** int(places)
    return math.floor(abs(number) * scale + Fraction(1, 2)) / scale * (-1 if number < 0 else 1)


def _factorial(number: Fraction) -> Fraction:
    if number > MAX_DIGITS:
        raise too_long()
    return Fraction(math.factorial(number.numerator if number.denominator == 1 else -1))


# These act on the number, and leave its unit.
_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "round": _rounded,
    "floor": math.floor,
    "ceil": math.ceil,
    "abs": abs,
    "factorial": _factorial,
}
_OF_LISTS: dict[str, Callable[[list[Value]], Value]] = {
    "min": min,
    "max": max,
    "sum": lambda each: sum(each[1:], each[0]),
    **dict.fromkeys(("avg", "average", "mean"), lambda each: sum(each[1:], each[0]) / len(each)),
}
_FUNCTIONS = {*_ENDLESS, *_OF_NUMBERS, *_OF_LISTS, "sqrt", "pow", "log"}


def reckoned(text: str) -> Figure:
    money, said = tokens.currency(text), tokens.read(text)
    joins = [n for n, each in enumerate(said[:-1]) if n and each in _INTO and _is_word(said[n + 1])]
    reader = _Reader(said[: joins[-1]] if joins else said)
    try:
        value = reader.whole()
        if joins:
            if isinstance(value, Fraction):
                raise unreadable("A conversion needs a unit on both sides, as in 5 km to miles.")
            value = value.to(_Reader(said[joins[-1] + 1 :]).whole().units)
        elif not isinstance(value, Fraction):
            value = value.to_reduced_units()
    except ZeroDivisionError:
        raise unreadable("That divides by zero. Check the numbers.") from None
    except (Overflow, OverflowError):
        raise too_long() from None
    except (DecimalException, ValueError):
        raise unreadable("That has no result among the real numbers. Check it.") from None
    except (TypeError, AttributeError):
        raise unreadable(
            "Its units, or a function's arguments, do not go together. Check them."
        ) from None
    if isinstance(value, Fraction):
        return figure(value, money, exact=reader.exact)
    exact = reader.exact and not isinstance(value.magnitude, float)
    return figure(Fraction(value.magnitude), f"{money} {units.symbol(value)}".strip(), exact=exact)


def _is_word(token: Token | None) -> bool:
    return isinstance(token, str) and (token[0].isalpha() or token[0] == "°") and token != "mod"


def _bounded(value: Value) -> Value:
    number = value if isinstance(value, Fraction) else Fraction(value.magnitude)
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > _MAX_BITS:
        raise too_long()
    return value


class _Reader:
    def __init__(self, said: list[Token]) -> None:
        self._left, self._depth, self.exact = said[::-1], 0, True

    def whole(self) -> Value:
        value = self._sum()
        if self._left:
            raise self._unexpected()
        return value

    def _next(self, ahead: int = 1) -> Token | None:
        return self._left[-ahead] if len(self._left) >= ahead else None

    def _take(self, *signs: str) -> Token | None:
        return self._left.pop() if self._next() in signs else None

    def _unexpected(self) -> EquerryError:
        where = f"at {str(self._left[-1])[:40]!r}" if self._left else "where it ends"
        return unreadable(f"The sum cannot be read {where}. Write it like (2 + 3) * 4.5.")

    def _sum(self) -> Value:
        value = self._product()
        while sign := self._take("+", "-"):
            # As on a till: 80 + 10% is 88.
            share = self._next(2) == "%" and self._next(3) in (None, "+", "-", ")")
            other = self._product() * (value if share else 1)
            value = _bounded(value + other if sign == "+" else value - other)
        return value

    def _product(self) -> Value:
        value = self._signed()
        while sign := self._take("*", "/", "%", "mod") or (self._next() == "(" and "*"):
            value = _bounded(_PRODUCTS[str(sign)](value, self._signed()))
        return value

    def _signed(self) -> Value:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise EquerryError("too_large", f"It is nested over {MAX_DEPTH} deep. Split it up.")
        if sign := self._take("+", "-"):
            value = -self._signed() if sign == "-" else self._signed()
        else:
            value = self._measured()
            value = self._power(value, self._signed()) if self._take("^") else value
        self._depth -= 1
        return value

    def _measured(self) -> Value:
        value = self._atom()
        while self._take("!"):
            value = _bounded(_factorial(value))
        # Before a number, the sign asks for a remainder.
        if not (isinstance(self._next(2), Fraction) or self._next(2) == "(") and self._take("%"):
            return value / 100
        if scale := self._take(*_SCALES):
            value *= _SCALES[str(scale)]
        if self._next() in ("pi", "π"):
            return value * self._atom()
        if isinstance(value, Fraction) and _is_word(self._next()):
            value = units.amount(value, self._unit())
            # As in 5 ft 11 in.
            while isinstance(more := self._next(), Fraction) and _is_word(self._next(2)):
                self._left.pop()
                value += units.amount(more, self._unit())
        return value

    def _unit(self) -> Value:
        power = _POWERS.get(str(self._take(*_POWERS)), 1)
        if not _is_word(self._next()):
            raise self._unexpected()
        unit = units.named(str(self._left.pop()))
        self.exact &= unit != units.named("radian")
        power *= self._signed() if self._take("^") else 1
        if abs(power) > MAX_DEPTH:
            raise too_long()
        return unit**power

    def _atom(self) -> Value:
        token = self._next()
        if isinstance(token, Fraction):
            return self._left.pop()
        if self._take("("):
            value = self._sum()
            if not self._take(")"):
                raise self._unexpected()
            return value
        if self._take("pi", "π", "e"):
            self.exact = False
            return Fraction(_CLOSE.exp(Decimal(1))) if token == "e" else _PI
        if (name := str(token).lower()) in _FUNCTIONS and (self._next(2) == "(" or name == "sqrt"):
            self._left.pop()
            return _bounded(self._function(name, self._arguments()))
        unit = self._unit()
        return units.amount(Fraction(1), unit)

    def _arguments(self) -> list[Value]:
        if not self._take("("):
            return [self._signed()]
        values = [self._sum()]
        while self._take(",", ";"):
            values.append(self._sum())
        if not self._take(")"):
            raise self._unexpected()
        return values

    def _function(self, name: str, given: list[Value]) -> Value:
        first, *rest = given
        if name in _OF_LISTS:
            return _OF_LISTS[name](given)
        if name in _OF_NUMBERS:
            number = Fraction(_OF_NUMBERS[name](getattr(first, "magnitude", first), *rest))
            return number if isinstance(first, Fraction) else units.amount(number, first.units)
        if name in ("sqrt", "pow"):
            return self._power(first, *rest, *[Fraction(1, 2)] * (name == "sqrt"))
        self.exact = False
        if name == "log":
            (base,) = rest or [Fraction(10)]
            return self._function("ln", [first]) / self._function("ln", [base])
        if name == "exp" and abs(first) > 3 * MAX_DIGITS:
            raise too_long()
        if name != "exp" and first <= 0:
            raise ValueError
        return Fraction(_ENDLESS[name](*map(_decimal, given)))

    def _power(self, base: Value, power: Fraction) -> Value:
        if not isinstance(base, Fraction):
            return units.amount(self._power(base.magnitude, power), base.units**power)
        whole = power.denominator == 1
        bits = math.log2(max(abs(base.numerator), base.denominator))
        if whole and abs(power) * bits <= _MAX_BITS:
            return base**power.numerator
        # Interest compounded daily has too many digits to keep, though it is not large.
        close = _CLOSE.power(_decimal(base), _decimal(power))
        if abs(close.adjusted()) > MAX_DIGITS - _CLOSE.prec:
            raise too_long()
        tidy = Fraction(Context(prec=50).plus(close))
        small = max(abs(power.numerator), power.denominator) <= 12 and not whole
        self.exact &= small and tidy**power.denominator == base**power.numerator
        return tidy


def _decimal(number: Fraction) -> Decimal:
    return _CLOSE.divide(Decimal(number.numerator), Decimal(number.denominator))
