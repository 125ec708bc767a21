"""Dimension names that are arithmetic, such as `past_sequence_length + sequence_length`."""

import ast
import math
import operator
from collections.abc import Callable, Mapping

_MAX_LENGTH = 200
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS: dict[str, Callable[[float], float]] = {"floor": math.floor, "ceiling": math.ceil, "ceil": math.ceil}


def parts_of(formula: str) -> list[str]:
    """The names in a formula; empty if the text is a plain name or no arithmetic."""
    tree = _parse(formula)
    if tree is None or isinstance(tree, ast.Name):
        return []
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in _FUNCTIONS]
    return list(dict.fromkeys(names)) if evaluate(formula, dict.fromkeys(names, 1)) is not None else []


def evaluate(formula: str, values: Mapping[str, int]) -> int | None:
    """The value of a name or formula, or None where a part is unknown."""
    if formula in values:
        return values[formula]
    try:
        return math.floor(_evaluate(_parse(formula), values))
    except (KeyError, ArithmeticError):
        return None


def _parse(formula: str) -> ast.expr | None:
    if len(formula) > _MAX_LENGTH or not all(c.isalnum() or c in "_+-*/() " for c in formula):
        return None
    try:
        return ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return None


def _evaluate(node: ast.expr | None, values: Mapping[str, int]) -> float:
    match node:
        case ast.Name(name):
            return values[name]
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(ast.Name(function), [argument]):
            return _FUNCTIONS[function](_evaluate(argument, values))
    raise KeyError(node)
