"""Splits a sum into numbers, words and signs, however it was typed."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

from assistant.calculator.figures import MAX_DIGITS, too_long, unreadable

Token = Fraction | str

_SIGNS = str.maketrans(
    {"×": "*", "·": "*", "÷": "/", "⁄": "/", "−": "-", "–": "-", "[": "(", "]": ")", "√": " sqrt "}
)
_RAISED = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_VULGAR = re.compile(r"(\d*) ?([¼-¾⅐-⅞])")
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)\b")
_CODES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_WORDS = {
    r"\*\*|\bto the power of\b": "^",
    r"\bplus\b": "+",
    r"\bminus\b": "-",
    r"\b(?:times|multiplied by|of)\b|(?<![^\W\d])x(?![^\W\d])": "*",
    r"\b(?:divided by|per(?! cent))\b": "/",
    r"\bper ?cent\b": "%",
}
_PLAIN = r"(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_GROUPED = r"[1-9]\d{0,2}(?:[,'’]\d{3})+(?:\.\d+)?(?!\d)"
# A decimal comma, where the comma cannot set off thousands.
_COMMA = r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+"
_REST = r"(?P<word>°?[^\W\d]+(?:10\b|[23]\b)?|[-+*/^%!(),;°])|(?P<odd>\S)"
_OUTSIDE = re.compile(rf"(?P<point>{_GROUPED})|(?P<comma>{_COMMA})|(?P<plain>{_PLAIN})|{_REST}")
# Among a function's arguments, a comma sets them off.
_INSIDE = re.compile(rf"(?P<plain>{_PLAIN})|{_REST}")
_LISTING = ("min", "max", "sum", "avg", "average", "mean", "round", "log", "pow")


def currency(text: str) -> str:
    found = _CURRENCY.findall(text)
    if len({_CODES.get(each, each) for each in found}) > 1:
        raise unreadable("There are no exchange rates here. Multiply by the rate yourself.")
    return found[0] if found else ""


def read(text: str) -> list[Token]:
    text = _RAISED.sub(r"^(\g<0>)", _CURRENCY.sub(" ", text))
    text = _VULGAR.sub(lambda found: f"({found[1] or 0}+{found[2]})", text)
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = re.sub(r"(?i)\b(?:the )?square root of\b", "sqrt", text)
    text = re.sub(r"(?i)\bfl\.? ?oz\b|\bfluid ounces?\b", "floz", text)
    text = re.sub(r"(?i)\bdegrees? (?=c\b|f\b|cel|fahr)", "", text)
    for words, sign in _WORDS.items():
        text = re.sub(words, sign, text, flags=re.I)
    tokens: list[Token] = []
    lists, at = [False], 0
    while found := (_INSIDE if any(lists) else _OUTSIDE).search(text, at):
        at, said = found.end(), found[0]
        if found.lastgroup == "odd":
            raise unreadable(f"{said!r} has no meaning in a sum. Use + - * / ^ % and brackets.")
        if said == "(":
            lists.append(bool(tokens) and str(tokens[-1]).lower() in _LISTING)
        elif said == ")" and lists[1:]:
            lists.pop()
        elif said == "," and re.search(r"[,;] ", text) and re.match(r"\d{3}(?!\d)", text[at:]):
            raise unreadable("In a list, write numbers without thousands separators.")
        tokens.append(said if found.lastgroup == "word" else _number(said, found.lastgroup))
    return tokens


def _number(said: str, kind: str | None) -> Fraction:
    digits = said.replace(".", "").replace(",", ".") if kind == "comma" else said
    mantissa, _, power = re.sub("[,'’_]", "", digits).lower().partition("e")
    if len(power) > 6 or len(mantissa) + abs(int(power or 0)) > MAX_DIGITS:
        raise too_long()
    return Fraction(Decimal(f"{mantissa}e{power or 0}"))
