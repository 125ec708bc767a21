"""Scan, which no NPU has. One that only moves data, as in framing a signal, is a Gather. Another is written out."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required, sizes
from workbench.graph.rewrites.unrolling import prepare_body, stacked
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import Array, dtype_of, is_used

T = TypeVar("T")

_MOST_PLACES = 2**25
_MOVES = (
    *("Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Tile"),
    *("Transpose", "Unsqueeze"),
)


class _Scanned(NamedTuple):
    """An input that is read, or an output that is made, one step at a time."""

    axis: int
    is_reversed: bool


class _Scan:
    def __init__(self, node: ir.Node) -> None:
        self.body = node.attributes["body"].as_graph()
        self.inputs = [required(node, index) for index in range(len(node.inputs))]
        self.states = len(self.inputs) - node.attributes.get_int("num_scan_inputs", 1)
        self.reads = _scanned(node, "input", len(self.inputs) - self.states)
        self.writes = _scanned(node, "output", len(self.body.outputs) - self.states)
        self.steps = sizes(self.inputs[self.states])[self.reads[0].axis]

    def run(
        self,
        inputs: Sequence[T],
        body: Callable[[list[T]], Sequence[T]],
        pick: Callable[[T, int, int], T],
        stack: Callable[[list[T], int], T],
    ) -> list[T]:
        """On arrays or on a graph's values. `pick` takes a position and an axis, and `stack` a new axis."""
        states, made = list(inputs[: self.states]), []
        for step in range(self.steps):
            items = [
                pick(whole, self.steps - 1 - step if read.is_reversed else step, read.axis)
                for whole, read in zip(inputs[self.states :], self.reads, strict=True)
            ]
            results = list(body([*states, *items]))
            states = results[: self.states]
            made.append(results[self.states :])
        for index, write in enumerate(self.writes):
            order = reversed(made) if write.is_reversed else made
            states.append(stack([each[index] for each in order], write.axis))
        return states


def _scanned(node: ir.Node, side: str, count: int) -> list[_Scanned]:
    axes, directions = (node.attributes.get_ints(f"scan_{side}_{name}", [0] * count) for name in ("axes", "directions"))
    return [_Scanned(axis, bool(direction)) for axis, direction in zip(axes, directions, strict=True)]


def _settings(body: ir.Graph) -> dict[str, Array] | None:
    """The outer values that the body reads, if it only moves its inputs' elements, and by known settings."""
    data, outer = set(body.inputs), {}
    for node in body:
        operands = [value for value in node.inputs if value]
        if node.op_type not in ("Shape", "Size") and not data.isdisjoint(operands):
            moved = operands if node.op_type == "Concat" else operands[:1]
            if node.domain or node.op_type not in _MOVES or data.intersection(operands) != set(moved):
                return None
            data.update(node.outputs)
        for value in operands:
            if value.graph is not body:
                if (content := content_of(value)) is None:
                    return None
                outer[value.name or ""] = content
    return outer if data.issuperset(body.outputs) else None


def _places(scan: _Scan, opset: int) -> list[Array] | None:
    """For each output, where its elements lie in the inputs, flattened and joined. The body is run on those places."""
    from onnx.reference import ReferenceEvaluator  # slow to import

    settings, shapes = _settings(scan.body), [sizes(value) for value in scan.inputs]
    counts = [math.prod(shape) for shape in shapes]
    if settings is None or len(set(map(dtype_of, scan.inputs))) > 1 or sum(counts) > _MOST_PLACES:
        return None
    flat = np.split(np.arange(sum(counts), dtype=np.int32), np.cumsum(counts)[:-1])
    names = [value.name or "" for value in scan.body.inputs]
    try:
        evaluator = ReferenceEvaluator(ir.serde.serialize_graph(scan.body), opsets={"": opset})
        return scan.run(
            [part.reshape(shape) for part, shape in zip(flat, shapes, strict=True)],
            lambda given: evaluator.run(None, settings | dict(zip(names, given, strict=True))),  # type: ignore[arg-type, return-value]
            lambda whole, step, axis: np.asarray(whole.take(step, axis)),
            np.stack,
        )
    except Exception:  # It raises whatever numpy does.
        return None


def _gathered(build: NodeBuilder, sources: Sequence[ir.Value], places: Array) -> ir.Value:
    """In the longest rows that stay together, so that there are few indices."""
    flat, counts = places.ravel(), [math.prod(sizes(value)) for value in sources]
    if not flat.size:
        raise Needless
    breaks = np.flatnonzero(np.diff(flat) != 1) + 1
    width = int(np.gcd.reduce([*counts, flat.size, flat[0], *breaks, *flat[breaks]]))
    rows = build.concat([build.reshape(value, -1, width) for value in sources], 0)
    return build.reshape(build.take(rows, 0, flat[::width] // width), *places.shape)


def _written_out(build: NodeBuilder, node: ir.Node, scan: _Scan) -> Outputs:
    prepare_body(build, node, scan.body, scan.steps)
    return scan.run(
        scan.inputs,
        lambda given: build.inline(scan.body, given),
        lambda whole, step, axis: build.along("Squeeze", build.slice(whole, axis, step, step + 1), axis),
        lambda parts, axis: stacked(build, parts, axis),
    )


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    scan = _Scan(node)
    places = _places(scan, build.opset)
    if places is None:
        return _written_out(build, node, scan)
    pairs = zip(node.outputs, places, strict=False)
    return [_gathered(build, scan.inputs, each) if is_used(value) else None for value, each in pairs]


REWRITE = Rewrite("Scan rewritten without a loop", {("", "Scan")}, _build, oldest_opset=9, comes_first=True)
