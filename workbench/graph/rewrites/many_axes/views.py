"""Read a tensor in another shape, and move or repeat its axes, with no tensor of more than five axes."""

import math
from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.values import made_by, plain_dims, shape_of

MOST_AXES = 5
NATIVE_AXES = 4
VIEWS = ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")

Shape = Sequence[int]
Groups = list[list[int]]


def unviewed(value: ir.Value) -> ir.Value:
    """The same elements, from before any reshapes."""
    while (node := made_by(value, *VIEWS)) and not kept(node):
        value = required(node, 0)
    return value


def viewed(build: NodeBuilder, value: ir.Value, shape: Shape) -> ir.Value:
    """The reshapes in between lose a reader, and go once they have none."""
    for each in (value, unviewed(value)):
        if plain_dims(shape_of(each)) == list(shape):
            return each
    result = build.reshape(unviewed(value), *shape)
    result.shape = ir.Shape(shape)
    return result


def around(shape: Shape, axis: int) -> list[int]:
    """What comes before an axis, the axis, and what follows, if anything does."""
    after = math.prod(shape[axis + 1 :])
    return [math.prod(shape[:axis]), shape[axis], *([after] if after > 1 else [])]


def grouped(shape: Shape, roles: Sequence[object], enough: int = NATIVE_AXES) -> Groups:
    """The axes longer than 1. Neighbours with one role are joined, from the front, until few enough groups are left."""
    groups, index = [[axis] for axis, size in enumerate(shape) if size > 1], 0
    while len(groups) > enough and index + 1 < len(groups):
        if roles[groups[index][0]] == roles[groups[index + 1][0]]:
            groups[index] += groups.pop(index + 1)
        else:
            index += 1
    return groups or [[0]]


def merged(shape: Shape, groups: Groups) -> list[int]:
    return [math.prod(shape[axis] for axis in group) for group in groups]


def aligned(shape: Shape, rank: int) -> list[int]:
    """As broadcasting reads it."""
    return [*[1] * (rank - len(shape)), *shape]


def repeated(build: NodeBuilder, value: ir.Value, shape: Shape, counts: Shape) -> ir.Value:
    """As Tile does, in any shape."""
    for axis in reversed(range(len(shape))):
        if counts[axis] > 1:
            before = math.prod(shape[:axis])
            after = math.prod(shape[axis:]) * math.prod(counts[axis + 1 :])
            rows = viewed(build, value, [before, 1, after])
            value = build.op("Expand", rows, build.constant([before, counts[axis], after]))
    return value


def expanded(build: NodeBuilder, value: ir.Value, shape: Shape, wanted: Shape) -> ir.Value:
    shape = aligned(shape, len(wanted))
    return repeated(build, value, shape, [new // old for old, new in zip(shape, wanted, strict=True)])


def transposed(build: NodeBuilder, value: ir.Value, shape: Shape, order: Sequence[int]) -> ir.Value:
    """In any shape. Axes that stay neighbours move as one; if that leaves too many, they move in several steps."""
    present = [axis for axis, size in enumerate(shape) if size > 1]
    wanted = [axis for axis in order if shape[axis] > 1]
    while present != wanted:
        # The first axes go to their places, as many as one Transpose can take.
        orders = ([*wanted[:count], *(a for a in present if a not in wanted[:count])] for count in range(len(wanted)))
        step = [each for each in orders if len(_runs(present, each)) <= MOST_AXES][-1]
        runs = _runs(present, step)
        places = sorted(range(len(runs)), key=[step.index(run[0]) for run in runs].__getitem__)
        value = build.transpose(viewed(build, value, merged(shape, runs)), *places)
        present = step
    return value


def _runs(present: Sequence[int], wanted: Sequence[int]) -> Groups:
    """The present order, cut wherever two neighbours are to part."""
    runs: Groups = []
    for axis in present:
        if runs and wanted.index(axis) == wanted.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs
