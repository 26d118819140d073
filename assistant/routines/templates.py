"""Expressions such as `item.days > 3`, and texts that hold them between `{{` and `}}`.

Python's parser reads an expression, and this module walks the few forms that it allows. Nothing is
compiled or run, and a value is never read as a template, so outside text stays text.
"""

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from assistant.routines.filters import FILTERS, as_text
from capabilities.errors import EquerryError
from capabilities.text import one_line, some

MAX_EXPRESSION = 500
MAX_TEXT = 1_000_000

Values = Mapping[str, Any]

_HOLE = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in (whole or ()),
    ast.NotIn: lambda part, whole: part not in (whole or ()),
}
_AMONG = (ast.In, ast.NotIn)
_PLAIN = str | int | float | None
_FORMS = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.List, ast.IfExp, ast.Call),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.BinOp, ast.BitOr),
    *(ast.Compare, ast.Load, *_COMPARISONS),
)


class Fault(EquerryError):
    def __init__(self, source: str, cause: str) -> None:
        super().__init__("invalid_argument", f"`{one_line(source, 80)}`: {cause}.")


@dataclass(frozen=True)
class _Missing:
    """A field that is not there. It is false in a condition, and an error in a text."""

    cause: str

    def __bool__(self) -> bool:
        return False


@lru_cache(1024)
def _parsed(source: str) -> ast.expr:
    if len(source) > MAX_EXPRESSION:
        raise Fault(source, f"an expression has at most {MAX_EXPRESSION} characters")
    try:
        tree = ast.parse(source.strip().replace("\n", " "), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Fault(source, "this is no expression; write one like item.subject") from None
    filters = [node.right for node in ast.walk(tree) if isinstance(node, ast.BinOp)]
    for node in ast.walk(tree):
        odd = isinstance(node, ast.Constant) and not isinstance(node.value, _PLAIN)
        if odd or not isinstance(node, _FORMS):
            raise Fault(source, "only fields, comparisons, and, or, not, if and | are allowed")
        if isinstance(node, ast.Call) and node not in filters:
            raise Fault(source, "a filter comes after a value and |, as in items | count")
    for name in map(_filter, filters):
        if not (isinstance(name, ast.Name) and name.id in FILTERS):
            raise Fault(source, f"{ast.unparse(name)} is no filter; use {', '.join(FILTERS)}")
    return tree


def _filter(node: ast.expr) -> ast.expr:
    return node.func if isinstance(node, ast.Call) else node


def holes(template: Any) -> Iterator[str]:
    """The expressions in a text, or in the texts of a list or a table."""
    if isinstance(template, str):
        if "{{" in _HOLE.sub("", template):
            raise Fault(template[template.rfind("{{") :], "its }} is missing")
        yield from _HOLE.findall(template)
    elif isinstance(template, Mapping | list | tuple):
        for each in template.values() if isinstance(template, Mapping) else template:
            yield from holes(each)


def check(source: str, known: Mapping[str, Collection[str] | None]) -> None:
    """`known` has each name that may be used, with its fields if those are known."""
    nodes = list(ast.walk(_parsed(source)))
    filters = [_filter(node.right) for node in nodes if isinstance(node, ast.BinOp)]
    for node in nodes:
        if isinstance(node, ast.Name) and node not in filters and node.id not in {*known, *_WORDS}:
            raise Fault(source, f"nothing is named {node.id} here; use {some(list(known), 20)}")
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            fields = known.get(node.value.id)
            if fields is not None and node.attr not in fields:
                raise Fault(source, _lacks(node.value.id, node.attr, fields))


def _lacks(name: str, field: object, fields: Collection[str]) -> str:
    return f"{name} has no {field}" + f"; it has {some(list(fields), 20)}" * bool(fields)


def holds(source: str, values: Values) -> bool:
    return bool(_evaluated(source, values))


def value_of(source: str, values: Values) -> Any:
    if isinstance(value := _evaluated(source, values), _Missing):
        raise Fault(source, f'{value.cause}. If it may be absent, add `or ""`')
    return value


def text_of(template: str, values: Values) -> str:
    room = MAX_TEXT

    def said(hole: re.Match[str]) -> str:
        nonlocal room
        text = as_text(value_of(hole[1], values))
        if (room := room - len(text)) < 0:
            raise Fault(hole[1], f"a text has at most {MAX_TEXT:,} characters")
        return text

    return _HOLE.sub(said, template)


def sole(template: Any) -> str | None:
    """The expression, if the template is nothing else."""
    found = _HOLE.match(template) if isinstance(template, str) else None
    return found[1].strip() if found and found.end() == len(template) else None


def filled(template: Any, values: Values) -> Any:
    """A text that is one expression gives its value, a list or a number too. If that is empty or
    none, its key is left out of a table."""
    if source := sole(template):
        return value_of(source, values)
    if isinstance(template, str):
        return text_of(template, values)
    if isinstance(template, Mapping):
        pairs = ((key, each, filled(each, values)) for key, each in template.items())
        return {key: new for key, old, new in pairs if not (sole(old) and new in ("", None))}
    if isinstance(template, list | tuple):
        return [filled(each, values) for each in template]
    return template


def _evaluated(source: str, values: Values) -> Any:
    try:
        return _value(_parsed(source), values)
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise Fault(source, f"its values do not fit ({one_line(str(error), 120)})") from None


def _value(node: ast.expr, values: Values) -> Any:
    def of(inner: ast.expr) -> Any:
        return _value(inner, values)

    def plain(inner: ast.expr) -> Any:
        return None if isinstance(value := of(inner), _Missing) else value

    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return _WORDS[name] if name in _WORDS else values.get(name)
        case ast.Attribute(owner, field):
            return _field(owner, of(owner), field)
        case ast.Subscript(owner, key):
            return _field(owner, of(owner), plain(key))
        case ast.List(elements):
            return list(map(plain, elements))
        case ast.IfExp(test, body, otherwise):
            return of(body if of(test) else otherwise)
        case ast.UnaryOp(sign, operand):
            return not of(operand) if isinstance(sign, ast.Not) else -_number(plain(operand))
        case ast.BoolOp(word, [*firsts, last]):
            for each in map(of, firsts):
                if bool(each) == isinstance(word, ast.Or):
                    return each
            return of(last)
        case ast.Compare(left, signs, rights):
            sides = list(map(plain, (left, *rights)))
            if (
                any(isinstance(side, int | float) for side in sides)
                and type(signs[0]) not in _AMONG
            ):
                sides = list(map(_number, sides))
            return all(_COMPARISONS[type(s)](*sides[n : n + 2]) for n, s in enumerate(signs))
        case ast.BinOp(left, _, right):
            if isinstance(value := of(left), _Missing):
                return value
            given = map(plain, right.args if isinstance(right, ast.Call) else ())
            return FILTERS[ast.unparse(_filter(right))](value, *given)
    raise ValueError("this form is not allowed")


def _number(value: Any) -> Any:
    """A number is often saved in quotes."""
    is_one = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,15}(\.[0-9]+)?\s*", value)
    return float(value) if is_one else value


def _field(owner: ast.expr, value: Any, key: Any) -> Any:
    if isinstance(value, _Missing):
        return value
    if isinstance(value, Mapping) and key in value:
        return value[key]
    if isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
        return value[key]
    return _Missing(_lacks(ast.unparse(owner), key, value if isinstance(value, Mapping) else ()))
