"""Reads the usual forms of Home Assistant's `value_template`. Nothing in one is ever run."""

import ast
import math
import re
from typing import NamedTuple

from askance.core.payloads.paths import check_path

_LONGEST = 500
_EXPRESSION = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)
_IF_ELSE = re.compile(
    r"\{%-? *if (.*?)-?%\}([\w ]*)\{%-? *else *-?%\}([\w ]*)\{%-? *endif *-?%\}", re.DOTALL
)
# These change how a number is written, or what stands in for a missing one, and not its size.
_NEUTRAL_FILTER = re.compile(r"\| *(float|int|round|default|is_defined|trim)\b( *\([^()]*\))?")
_MULTIPLY_FILTER = re.compile(r"\| *multiply *\(([^(),]*)\)")


class Template(NamedTuple):
    field: str = ""  # empty for the whole payload
    scale: float = 1.0
    # For a condition: the text that it gives when the field is true, and when it is false.
    outcomes: tuple[str, str] | None = None


class _Unsupported(Exception):
    pass


def read_template(text: str) -> Template | None:
    """None for a form that a sensor's keys cannot express.

    >>> read_template("{{ (value_json.ENERGY['Total'] | float / 1000) | round(3) }}")
    Template(field='ENERGY.Total', scale=0.001, outcomes=None)
    >>> read_template("{% if value_json.contact %}OFF{% else %}ON{% endif %}")
    Template(field='contact', scale=1.0, outcomes=('OFF', 'ON'))
    """
    if len(text) > _LONGEST or "\\" in text:
        return None
    if found := _IF_ELSE.fullmatch(text.strip()):
        source = f"{found[2].strip()!r} if {found[1]} else {found[3].strip()!r}"
    elif found := _EXPRESSION.fullmatch(text.strip()):
        source = found[1]
    else:
        return None
    # Without its filters, a Jinja expression is also one of Python.
    source = _MULTIPLY_FILTER.sub(r"* (\1)", _NEUTRAL_FILTER.sub("", source))
    try:
        template = _read(ast.parse(f"({source})", mode="eval").body)
        check_path(template.field or "value")
    except (_Unsupported, SyntaxError, ValueError, ArithmeticError, MemoryError, RecursionError):
        return None
    return template if 0 < abs(template.scale) < math.inf else None


def _read(node: ast.expr) -> Template:
    match node:
        case ast.IfExp(ast.UnaryOp(ast.Not(), test), when_false, when_true) | ast.IfExp(
            test, when_true, when_false
        ):
            return Template(_field(test), outcomes=(_text(when_true), _text(when_false)))
        case ast.UnaryOp(ast.Not(), test):
            return Template(_field(test), outcomes=("False", "True"))
        case ast.BinOp(inner, ast.Mult() | ast.Div() as operator, right):
            template, factor = _read(inner), float(_text(right))
            if template.outcomes:
                raise _Unsupported
            divides = isinstance(operator, ast.Div)
            return template._replace(scale=template.scale * (1 / factor if divides else factor))
    return Template(_field(node))


def _text(node: ast.expr) -> str:
    if not isinstance(node, ast.Constant):
        raise _Unsupported
    return str(node.value)


def _field(node: ast.expr) -> str:
    match node:
        case ast.Name("value" | "value_json"):
            return ""
        case ast.Attribute(outer, key):
            return _below(outer, key)
        case ast.Subscript(outer, ast.Constant(str() | int() as item)):
            return _below(outer, str(item))
    raise _Unsupported


def _below(outer: ast.expr, key: str) -> str:
    if {"", "*"} & set(key.split(".")):
        raise _Unsupported
    return f"{_field(outer)}.{key}".removeprefix(".")
