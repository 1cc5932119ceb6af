"""Users' arithmetic on named amounts, such as `(cash + securities) / total_assets`.

A formula is parsed and never executed. Parsing one loads no numerical library.
"""

import ast
import re
from collections.abc import Mapping
from typing import Any

LONGEST_FORMULA = 2_000  # characters
_QUOTED = re.compile(r"`([^`]+)`")
_NUMPY_NAMES = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_ALLOWED = (ast.BinOp, ast.UnaryOp, ast.UAdd, ast.USub, ast.Name, ast.Load, *_NUMPY_NAMES)
_GRAMMAR = "names, numbers, + - * / and brackets, with any other name between `backticks`"


class Formula:
    """Sums, differences, products and quotients of names and numbers.

    Args:
        text: The formula. A name that has spaces or punctuation, or that begins with a digit,
            stands between backticks.

    Attributes:
        names: The names that it reads, each once, from left to right.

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
        nodes = list(ast.walk(self._tree))
        if "#" in plain or not all(
            isinstance(each, _ALLOWED) or _is_number(each) for each in nodes
        ):
            raise ValueError(f"{text!r} may hold only {_GRAMMAR}")
        read = sorted((each.col_offset, each.id) for each in nodes if isinstance(each, ast.Name))
        self.names = tuple(dict.fromkeys(self._quoted.get(name, name) for _, name in read))

    def evaluate(self, amounts: Mapping[str, Any]) -> Any:
        """The result as a NumPy array, with NaN where an amount is missing or a divisor is zero.

        Args:
            amounts: For each of `names`, an array or a Series. A frame will do.
        """
        import numpy as np

        found: dict[ast.AST, Any] = {}
        # Children come after their parents in this walk, and a long sum needs no recursion.
        for node in reversed(list(ast.walk(self._tree))):
            match node:
                case ast.Constant():
                    found[node] = node.value
                case ast.Name():
                    found[node] = np.asarray(amounts[self._quoted.get(node.id, node.id)], float)
                case ast.UnaryOp():
                    operand = found.pop(node.operand)
                    found[node] = -operand if isinstance(node.op, ast.USub) else operand
                case ast.BinOp():
                    operation = getattr(np, _NUMPY_NAMES[type(node.op)])
                    with np.errstate(all="ignore"):
                        result = operation(found.pop(node.left), found.pop(node.right), dtype=float)
                    found[node] = np.where(np.isfinite(result), result, np.nan)
        return np.asarray(found[self._tree], float)

    def _stand_in(self, quoted: re.Match[str]) -> str:
        name = f"_quoted_{len(self._quoted)}_"
        self._quoted[name] = quoted[1]
        return f" {name} "


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)
