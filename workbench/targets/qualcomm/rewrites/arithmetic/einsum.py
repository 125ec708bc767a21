"""Einsum, as transposes and MatMul. Qualcomm's compiler knows only a few equations."""

import math
from dataclasses import dataclass

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Declined,
    Needless,
    Outputs,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder

_FIRST_SPARE_LETTER = 0x3B1


@dataclass(frozen=True)
class _Term:
    value: ir.Value
    axes: str


def _letters(node: ir.Node) -> tuple[list[str], str]:
    """For each input and for the result, with an ellipsis spelt out."""
    left, arrow, result = "".join((node.attributes.get_string("equation") or "").split()).partition("->")
    terms, ranks = left.split(","), [len(sizes(value)) for value in node.inputs if value]
    if len(terms) != len(ranks):
        raise Needless
    spans = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=True)]
    batch = "".join(chr(_FIRST_SPARE_LETTER + index) for index in range(max(spans)))
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    spelt = [term.replace("...", batch[len(batch) - span :]) for term, span in zip(terms, spans, strict=True)]
    if any(len(set(term)) < len(term) for term in spelt):
        raise Declined("The rewrite does not reproduce a diagonal.")
    return spelt, result.replace("...", batch)


class _Contraction:
    """Axes of size 1 are left out throughout, which also settles broadcasting."""

    def __init__(self, build: NodeBuilder, size_of: dict[str, int]) -> None:
        self._build, self._size_of = build, size_of

    def shaped(self, term: _Term, *groups: str) -> ir.Value:
        """With one axis for each group of letters, and a sum over the letters that are in none."""
        build, wanted = self._build, "".join(groups)
        value = build.reshape(term.value, *(self._size_of[letter] for letter in term.axes))
        value = build.reduce("ReduceSum", value, [at for at, letter in enumerate(term.axes) if letter not in wanted])
        left = [letter for letter in term.axes if letter in wanted]
        order = [left.index(letter) for letter in wanted]
        if order != sorted(order):
            value = build.transpose(value, *order)
        return build.reshape(value, *(math.prod(self._size_of[letter] for letter in group) for group in groups))

    def product(self, first: _Term, second: _Term, needed: str) -> _Term:
        def among(term: _Term, other: _Term, *, shared: bool, kept: bool) -> str:
            return "".join(each for each in term.axes if (each in other.axes, each in needed) == (shared, kept))

        batch, inner = (among(first, second, shared=True, kept=kept) for kept in (True, False))
        rows, columns = among(first, second, shared=False, kept=True), among(second, first, shared=False, kept=True)
        operands = self.shaped(first, batch, rows, inner), self.shaped(second, batch, inner, columns)
        return _Term(self._build.apply("MatMul" if inner else "Mul", *operands), batch + rows + columns)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    typed(required(node, 0), FLOATS)
    letters, result = _letters(node)
    terms, size_of = [], dict[str, int]()
    for value, axes in zip(filter(None, node.inputs), letters, strict=True):
        long = {letter: size for letter, size in zip(axes, sizes(value), strict=True) if size > 1}
        terms.append(_Term(value, "".join(long)))
        size_of |= long
    contraction = _Contraction(build, size_of)
    total, *rest = terms
    for index, term in enumerate(rest, 1):
        total = contraction.product(total, term, result + "".join(each.axes for each in rest[index:]))
    groups = [letter if letter in size_of else "" for letter in result]  # an empty group is an axis of size 1
    return [contraction.shaped(total, *groups)]


REWRITE = standard_rewrite("Einsum rewritten as MatMul", ["Einsum"], _build)
