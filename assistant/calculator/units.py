"""Units, from pint, with exact factors. It is imported only when a sum has a unit."""

import re
import threading
from fractions import Fraction
from functools import cache
from typing import Any

from assistant.calculator.figures import unreadable

# What people mean by these is not what physicists do.
_USUAL = {
    **dict.fromkeys(("c", "°c", "celsius"), "degC"),
    **dict.fromkeys(("f", "°f", "fahrenheit"), "degF"),
    **{f"{size}b": f"{size.upper() if size != 'k' else size}B" for size in "kmgt"},
    "kmh": "kph",
    "kwh": "kWh",
    "°": "degree",
    "st": "stone",
    "nmi": "nautical_mile",
}
_BITS = ("Mb", "Gb", "Tb", "Kb")
_CONSTANT = re.compile("constant|speed_of|number|electron_mass")

_loading = threading.Lock()


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry(non_int_type=Fraction)


def registry() -> Any:
    with _loading:
        return _registry()


def named(word: str) -> Any:
    if word in _BITS:
        raise unreadable(f"{word} could be bits or bytes. Write {word[0]}B or {word[0]}bit.")
    if word[-1] in "23":
        return named(word[:-1]) ** int(word[-1])
    for form in (_USUAL.get(word.lower(), word), word.lower()):
        if registry().parse_unit_name(form) and not _CONSTANT.search(registry().get_name(form)):
            return registry().Unit(form)
    raise unreadable(f"{word[:40]!r} is no unit or function that is known here. Leave it out.")


def amount(number: Fraction, unit: Any) -> Any:
    return registry().Quantity(number, unit)


def symbol(quantity: Any) -> str:
    names = ((registry().get_symbol(name), power) for name, power in quantity.unit_items())
    above: list[str] = []
    below: list[str] = []
    for name, power in names:
        (above if power > 0 else below).append(name + f"^{abs(power)}" * (abs(power) != 1))
    return "/".join(["*".join(above) or "1" * bool(below), *below])
