"""Sequences whose length is known, as the tensors in them. An NPU has no sequences."""

import functools
import itertools
from collections.abc import Callable

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Needless, Outputs, Rewrite, parameter, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import drops_the_axis
from workbench.graph.transforms.values import made_by, size_of

_Element = Callable[[], ir.Value]
"""It adds the nodes that compute one tensor, so that only those that are read get any."""


def _elements(build: NodeBuilder, sequence: ir.Value) -> list[_Element]:
    edits = []
    while edit := made_by(sequence, "SequenceInsert", "SequenceErase", "Identity"):
        edits.append(edit)
        sequence = required(edit, 0)
    elements = _first_elements(build, sequence)
    for edit in reversed(edits):
        if edit.op_type == "SequenceInsert":
            elements.insert(_position(edit, 2, len(elements), len(elements)), functools.partial(required, edit, 1))
        elif edit.op_type == "SequenceErase":
            del elements[_position(edit, 1, len(elements), len(elements) - 1)]
    return elements


def _position(node: ir.Node, index: int, length: int, last: int) -> int:
    given = parameter(node, index)
    position = last if given is None else int(given.item())
    if not -length <= position <= last:
        raise Declined(f"Its sequence has no position {position}.")
    return position


def _first_elements(build: NodeBuilder, sequence: ir.Value) -> list[_Element]:
    if node := made_by(sequence, "SequenceConstruct", "SequenceEmpty"):
        return [functools.partial(required, node, index) for index in range(len(node.inputs))]
    if node := made_by(sequence, "SplitToSequence"):
        return _parts(build, node)
    if node := made_by(sequence, "SequenceMap"):
        return _mapped(build, node, sequence.index() or 0)
    raise Declined("The length of its sequence is not known before the model runs.")


def _parts(build: NodeBuilder, node: ir.Node) -> list[_Element]:
    source, axis, split = required(node, 0), node.attributes.get_int("axis", 0), parameter(node, 1)
    if split is not None and split.ndim:
        ends = list(itertools.accumulate(split.tolist()))
    else:
        size, step = size_of(source, axis), 1 if split is None else int(split.item())
        if not size or step < 1:
            raise Needless
        ends = [*range(step, size, step), size]

    def part(start: int, stop: int) -> ir.Value:
        value = source if len(ends) == 1 else build.slice(source, axis, start, stop)
        return build.along("Squeeze", value, axis) if drops_the_axis(node) else value

    return [functools.partial(part, start, stop) for start, stop in itertools.pairwise([0, *ends])]


def _mapped(build: NodeBuilder, node: ir.Node, output: int) -> list[_Element]:
    operands = [required(node, index) for index in range(len(node.inputs))]
    if any(value.type is None for value in operands):
        raise Needless
    sequences = {value: _elements(build, value) for value in operands if isinstance(value.type, ir.SequenceType)}

    def result(place: int) -> ir.Value:
        given = [sequences[value][place]() if value in sequences else value for value in operands]
        return build.inline(node.attributes["body"].as_graph(), given)[output]

    return [functools.partial(result, place) for place in range(min(map(len, sequences.values()), default=0))]


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    elements = _elements(build, required(node, 0))
    if node.op_type == "SequenceLength":
        return [build.constant(len(elements))]
    if node.op_type == "SequenceAt":
        return [elements[_position(node, 1, len(elements), len(elements) - 1)]()]
    if not elements:
        raise Needless
    axis, parts = node.attributes.get_int("axis", 0), [element() for element in elements]
    if node.attributes.get_int("new_axis"):
        parts = [build.unsqueeze(part, axis) for part in parts]
    return [build.concat(parts, axis)]


REWRITE = Rewrite(
    "{op} rewritten on plain tensors",
    {("", "SequenceAt"), ("", "SequenceLength"), ("", "ConcatFromSequence")},
    _build,
    comes_first=True,
)
