"""Users' arithmetic on named amounts, such as `(cash + securities) / total_assets`.

A formula is parsed and never executed. Parsing one loads no numerical library.
"""

import ast
import re
from collections.abc import Mapping
from copy import copy
from functools import lru_cache, reduce
from typing import Any, Self

LONGEST_FORMULA = 2_000  # characters
BLANK = "blank"
_QUOTED = re.compile(r"`([^`]+)`")
_NUMPY_NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_ARGUMENTS = {"nonzero": 1, "abs": 1, "min": 2, "max": 2}
_ALLOWED = (ast.BinOp, ast.UnaryOp, ast.UAdd, ast.USub, ast.BoolOp, ast.Or, ast.Name, ast.Load)
_GRAMMAR = (
    "names, numbers, + - * /, brackets, `or`, nonzero(a), abs(a), min(a, b), max(a, b) and "
    "`a if b > c else d`, with any other name between `backticks`"
)


class Formula:
    """Arithmetic on names and numbers. `a or b` is the first of the two that is not blank.

    Args:
        text: The formula. A name that has spaces or punctuation, or that begins with a digit,
            stands between backticks.

    Raises:
        ValueError: If the text is anything else, so that a settings validator can pass it on.
    """

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_FORMULA:
            raise ValueError(f"a formula may have at most {LONGEST_FORMULA:,} characters")
        self.text = text
        self._quoted: dict[str, str] = {}
        try:
            plain = " ".join(_QUOTED.sub(self._stand_in, text).split())
            self._tree = ast.parse(plain, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ValueError(f"{text!r} is no formula: write {_GRAMMAR}") from None
        tests = [node.test for node in ast.walk(self._tree) if isinstance(node, ast.IfExp)]
        if "#" in plain or not all(_is_allowed(node, tests) for node in ast.walk(self._tree)):
            raise ValueError(f"{text!r} may hold only {_GRAMMAR}")

    @property
    def names(self) -> tuple[str, ...]:
        """The names that it reads, each once, from left to right."""
        nodes = (node for node in _nodes(self._tree) if isinstance(node, ast.Name))
        read = sorted((node.col_offset, node.id) for node in nodes if node.id != BLANK)
        return tuple(dict.fromkeys(self._quoted.get(name, name) for _, name in read))

    @property
    def alternatives(self) -> list[Self]:
        """The formulas between its outermost `or`s, or else itself alone."""
        trees = self._tree.values if isinstance(self._tree, ast.BoolOp) else [self._tree]
        formulas = [copy(self) for _ in trees]
        for formula, tree in zip(formulas, trees, strict=True):
            formula._tree = tree
        return formulas

    @property
    def bare_numbers(self) -> list[object]:
        """The numbers other than 0 and 1 that stand as amounts, and not as factors or limits."""
        scaling: list[ast.AST] = []
        for node in _nodes(self._tree) if self.names else ():
            if isinstance(node, ast.Compare) or isinstance(
                getattr(node, "op", 0), ast.Mult | ast.Div
            ):
                sides = list(ast.iter_child_nodes(node))
                scaling += [
                    *sides,
                    *(side.operand for side in sides if isinstance(side, ast.UnaryOp)),
                ]
        numbers = (node for node in _nodes(self._tree) if isinstance(node, ast.Constant))
        return [node.value for node in numbers if node.value not in (0, 1) and node not in scaling]

    def evaluate(self, amounts: Mapping[str, Any], *, skip_blanks: bool = False) -> Any:
        """The result as a NumPy array, with NaN where an amount is missing or a divisor is zero.

        Args:
            amounts: For each of `names`, an array or a Series. A frame will do.
            skip_blanks: Whether a missing amount counts as zero in a sum with one that is there.
        """
        import numpy as np

        values: dict[ast.AST, Any] = {}
        # In this order a long sum needs no recursion.
        for node in reversed(_nodes(self._tree)):
            operands = [values.pop(part) for part in ast.iter_child_nodes(node) if part in values]
            match node:
                case ast.Constant():
                    values[node] = np.asarray(node.value, float)
                case ast.Name(id=name):
                    given = np.nan if name == BLANK else amounts[self._quoted.get(name, name)]
                    values[node] = np.asarray(given, float)
                case _:
                    with np.errstate(all="ignore"):
                        values[node] = np.asarray(_apply(node, operands, skip_blanks))
        return values[self._tree]

    def _stand_in(self, quoted: re.Match[str]) -> str:
        name = f"_quoted_{len(self._quoted)}_"
        self._quoted[name] = quoted[1]
        return f" {name} "


def first_filled(first: Any, second: Any) -> Any:
    """The first array, with the second's values where it has none."""
    import numpy as np

    return np.where(gaps, second, first) if (gaps := np.isnan(first)).any() else first


@lru_cache(2**12)
def _nodes(tree: ast.expr) -> list[ast.expr]:
    """Its names, numbers and operations, each before its operands."""
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.expr)]
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    return [node for node in nodes if node not in functions]


def _apply(node: ast.expr, operands: list[Any], skip_blanks: bool) -> Any:
    """The value of one operation or function."""
    import numpy as np

    first = operands[0]
    match node:
        case ast.UnaryOp():
            return -first if isinstance(node.op, ast.USub) else first
        case ast.BoolOp():
            return reduce(first_filled, operands)
        case ast.IfExp():
            return np.where(*operands)
        case ast.Compare():
            return getattr(np, _NUMPY_NAMES[type(node.ops[0])])(*operands)
        case ast.Call(func=ast.Name(id="nonzero")):
            return np.where(first == 0, np.nan, first)
        case ast.Call(func=ast.Name(id=name)):
            return {"abs": np.abs, "min": np.minimum, "max": np.maximum}[name](*operands)
    assert isinstance(node, ast.BinOp)
    second, operation = operands[1], getattr(np, _NUMPY_NAMES[type(node.op)])
    result = np.asarray(operation(first, second))
    if np.isfinite(result).all():
        return result
    if skip_blanks and isinstance(node.op, ast.Add | ast.Sub) and first.ndim and second.ndim:
        np.copyto(result, first, where=np.isnan(second))
        np.copyto(result, operation(0, second), where=np.isnan(first))
    result[np.isinf(result)] = np.nan
    return result


def _is_allowed(node: ast.AST, tests: list[ast.expr]) -> bool:
    match node:
        case ast.Constant():
            return type(node.value) in (int, float)
        case ast.Call(func=ast.Name(id=name)):
            return _ARGUMENTS.get(name) == len(node.args)
        case ast.Compare():
            return len(node.ops) == 1 and node in tests
        case ast.IfExp():
            return isinstance(node.test, ast.Compare)
    return isinstance(node, (*_ALLOWED, *_NUMPY_NAMES))
