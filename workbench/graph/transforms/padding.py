"""Keep the padding of a fixed length out of the nodes that combine tokens.

An export without a mask, or one that pools without using it, gives another answer once its text is padded.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.shapes import content_of, infer_shapes
from workbench.graph.transforms.values import (
    dtype_of,
    made_by,
    operand,
    plain_dims,
    producer_inputs,
    rank_of,
    reach,
    size_of,
    small_constant,
)

_IS_MASKED = "workbench.padding_is_masked"
_MEANS = ("ReduceMean", "GlobalAveragePool")
_SUMS = ("ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare")
_EXTREMES = ("ReduceMax", "ReduceMin", "GlobalMaxPool", "ArgMax", "ArgMin")
_EXPONENTIAL = ("Softmax", "LogSoftmax", "ReduceLogSumExp")
_PICKS = ("Gather", "Slice")
_COMBINE = (*_MEANS, *_SUMS, *_EXTREMES, *_EXPONENTIAL, *_PICKS, "Conv", "Div")
_COMPARISONS = ("Equal", "Greater", "Less", "GreaterOrEqual", "LessOrEqual")
_LAYERS = ("MatMul", "Gemm", "Conv", "Gather", "Einsum")
_NEARBY = 12
_MASKED = -1e4
_OLDEST_OPSET = 11
_PROBE_LENGTH, _PROBE_STEP, _PROBE_BATCH = 32, 3, 3


@dataclass(frozen=True)
class TextInputs:
    ids: ir.Value
    mask: ir.Value | None
    length: int


@dataclass(frozen=True)
class Padding:
    token: int
    is_left: bool
    is_also_special: bool
    """Whether each text has that token of its own beside the padding, as where the end token pads."""


def is_masked(model: ir.Model) -> bool:
    return _IS_MASKED in model.meta


def unmasked_nodes(model: ir.Model, text: TextInputs) -> list[ir.Node]:
    """Those that may combine padded positions with real ones. It infers no shapes, so it may name too many."""
    if model.opset_imports.get("", 0) < _OLDEST_OPSET:
        return []
    from_tokens = set(reach(_computed_from(text.ids, stop=_COMPARISONS), _computed_from))
    compared = [node.outputs[0] for node in text.ids.consumers() if node.op_type in _COMPARISONS]
    masks = set(reach([text.mask, *compared], _computed_from)) - from_tokens
    found = []
    for node in model.graph:
        if node.domain or node.op_type not in _COMBINE or node.inputs[0] not in from_tokens:
            continue
        if node.op_type in _PICKS and not _picks_last(node):
            continue
        if node.op_type == "Div" and (node.inputs[1] in from_tokens or not made_by(node.inputs[0], "ReduceSum")):
            continue
        if not masks or _ignores_mask(node, text.length, masks):
            found.append(node)
    return found


def mask_padding(model: ir.Model, text: TextInputs, padding: Padding, nodes: Sequence[ir.Node]) -> list[ir.Node]:
    """Of `nodes`, mask in place those that do combine tokens, and return them."""
    probes, context = _Probes(model, text), RewriteContext(model)
    masked = [node for node in nodes if _Masker(NodeBuilder(context, node), text, padding, probes).mask(node)]
    if masked:
        model.meta[_IS_MASKED] = True
    return masked


def _computed_from(value: ir.Value, stop: Collection[str] = ()) -> Iterator[ir.Value]:
    for node in value.consumers():
        if node.op_type not in ("Shape", "Size", *stop):
            yield from node.outputs


def _ignores_mask(node: ir.Node, length: int, masks: Collection[ir.Value]) -> bool:
    """In a model that has a mask. Norms and heads are ruled out here, so that a sound model costs no inference."""
    if node.op_type == "Conv":
        return False
    if node.op_type == "Div":
        return not _is_near(node.inputs[1], masks)
    if node.op_type.startswith("Global"):
        return True
    axes = _axes(node, 0)
    if node.op_type.startswith("Reduce") and axes == [-1] and size_of(node.inputs[0], -1) != length:
        return False
    sizes = [size_of(node.inputs[0], axis) for axis in axes]
    if node.op_type in ("Softmax", "LogSoftmax"):
        sizes = [size or size_of(node.outputs[0], axis) for size, axis in zip(sizes, axes, strict=True)]
    if all(size not in (None, length) for size in sizes):
        return False
    return node.op_type in (*_MEANS, *_PICKS) or not _is_near(node.inputs[0], masks)


def _is_near(value: ir.Value | None, masks: Collection[ir.Value]) -> bool:
    return any(each in masks for each in _since_last_layer(value))


def _since_last_layer(value: ir.Value | None) -> list[ir.Value]:
    return reach([value], lambda each: () if made_by(each, "Shape", *_LAYERS) else producer_inputs(each), _NEARBY)


def _axes(node: ir.Node, rank: int) -> list[int]:
    """Those along which the node combines values."""
    if node.op_type.startswith("Global") or node.op_type == "Conv":
        return list(range(2, rank))
    if node.op_type in ("Softmax", "LogSoftmax"):
        return [node.attributes.get_int("axis", -1)]
    if node.op_type in ("ArgMax", "ArgMin", "Gather"):
        return [node.attributes.get_int("axis", 0)]
    if "axes" in node.attributes:
        return list(node.attributes.get_ints("axes") or ())
    given = operand(node, 3 if node.op_type == "Slice" else 1)
    if given is None:
        return [0] if node.op_type == "Slice" else list(range(rank))
    axes = content_of(given)
    return [] if axes is None else axes.ravel().tolist()


def _picks_last(node: ir.Node) -> bool:
    start, step = small_constant(operand(node, 1)), operand(node, 4)
    steps = np.ones(1) if step is None else small_constant(step)
    return start is not None and start.ravel().tolist() == [-1] and steps is not None and bool((steps == 1).all())


@dataclass(frozen=True)
class _TokenAxis:
    axis: int
    rank: int
    shortened_by: int
    """As after a convolution without pads."""
    batch_axis: int | None


class _Probes:
    """The model's shapes at two short lengths. An axis runs along the tokens if it grows with the length."""

    def __init__(self, model: ir.Model, text: TextInputs) -> None:
        shorter = max(min(text.length, _PROBE_LENGTH) - _PROBE_STEP, 1)
        self._lengths = shorter, shorter + _PROBE_STEP
        has_batch = len(text.ids.shape or ()) > 1
        self._batch = (size_of(text.ids, 0) or _PROBE_BATCH) if has_batch else 1
        self._values = [self._inferred(model, text.length, length) for length in self._lengths]

    def token_axes(self, value: ir.Value) -> list[_TokenAxis]:
        """Empty where the texts of a batch cannot be told apart."""
        short, long = (plain_dims(each[value.name].shape) if value.name in each else None for each in self._values)
        if short is None or long is None or len(short) != len(long):
            return []
        found = []
        for axis, (first, second) in enumerate(zip(short, long, strict=True)):
            if not (isinstance(first, int) and second == first + _PROBE_STEP and first <= self._lengths[0]):
                continue
            batch_axis = 1 if axis == 0 else 0
            if self._batch == 1:
                found.append(_TokenAxis(axis, len(short), self._lengths[0] - first, None))
            elif short[batch_axis : batch_axis + 1] == long[batch_axis : batch_axis + 1] == [self._batch]:
                found.append(_TokenAxis(axis, len(short), self._lengths[0] - first, batch_axis))
        return found

    def is_length(self, value: ir.Value) -> bool:
        contents = [content_of(each.get(value.name)) for each in self._values]
        return [None if each is None else each.ravel().tolist() for each in contents] == [[n] for n in self._lengths]

    def may_be_causal(self, scores: ir.Value) -> bool:
        """Whether a term that differs from position to position joins the scores of an attention."""
        for value in _since_last_layer(scores):
            node = made_by(value, "Add", "Sub", "Where", "Mul")
            for term in node.inputs if node else ():
                if term is None or any(made_by(each, "MatMul", "Einsum") for each in _since_last_layer(term)):
                    continue
                content = content_of(self._values[1].get(term.name))
                if content is None:
                    content = small_constant(term)
                if content is None or (content.size and (content != content.flat[0]).any()):
                    return True
        return False

    def rank(self, value: ir.Value) -> int | None:
        return rank_of(self._values[1].get(value.name, value))

    def dtype(self, value: ir.Value) -> ir.DataType | None:
        return dtype_of(self._values[1].get(value.name, value))

    def _inferred(self, source: ir.Model, fixed: int, length: int) -> dict[str | None, ir.Value]:
        model = source.clone()
        for value in fed_inputs(model.graph):
            dims = plain_dims(value.shape) or []
            if len(dims) in (1, 2) and dims[-1] == fixed:
                value.shape = ir.Shape([self._batch, length][-len(dims) :])
        results = [value for node in model.graph.all_nodes() for value in node.outputs]
        for value in results:
            value.shape = None
        infer_shapes(model)
        return {value.name: value for value in results}


class _Masker:
    """Changes only a node's input, so that the node keeps its name and its place in the report."""

    def __init__(self, build: NodeBuilder, text: TextInputs, padding: Padding, probes: _Probes) -> None:
        self._build, self._text, self._padding, self._probes = build, text, padding, probes

    def mask(self, node: ir.Node) -> bool:
        source = node.inputs[0]
        assert source is not None
        dtype = self._probes.dtype(source)
        if dtype is None or not dtype.is_floating_point():
            return False
        source.dtype = dtype
        if node.op_type == "Div":
            return self._divide_by_count(node, dtype)
        token_axes = self._probes.token_axes(source)
        rank = token_axes[0].rank if token_axes else 1
        combined = [each for each in token_axes if each.axis in {axis % rank for axis in _axes(node, rank)}]
        if len(combined) != 1 or not self._needs_mask(node, token_axes):
            return False
        node.replace_input_with(0, self._masked(node.op_type, source, dtype, combined[0]))
        return True

    def _needs_mask(self, node: ir.Node, token_axes: Sequence[_TokenAxis]) -> bool:
        is_left = self._padding.is_left
        if node.op_type in _PICKS:
            return not is_left  # the last token is real then
        if node.op_type in ("ArgMax", "ArgMin"):
            return not is_left  # its index would count the padding
        if node.op_type == "Conv":
            pads = node.attributes.get_ints("pads") or ()
            return any(pads) or node.attributes.get_string("auto_pad", "").startswith("SAME")
        if node.op_type in _EXPONENTIAL and len(token_axes) > 1 and node.inputs[0] and not is_left:
            return not self._probes.may_be_causal(node.inputs[0])
        return True

    def _masked(self, op_type: str, source: ir.Value, dtype: ir.DataType, along: _TokenAxis) -> ir.Value:
        build, real = self._build, self._real(along.shortened_by)

        def spread(weights: ir.Value) -> ir.Value:
            return self._spread(build.cast(weights, dtype), along)

        def weighted_sum(weights: ir.Value) -> ir.Value:
            return build.reduce("ReduceSum", build.apply("Mul", source, spread(weights)), [along.axis], keep=True)

        if op_type in _MEANS:  # dividing first keeps the sum within half precision
            return weighted_sum(build.apply("Div", real, self._count(real)))
        if op_type in _PICKS:
            is_last_or_later = build.op("Relu", build.apply("Sub", 2, self._to_go(real)))
            return weighted_sum(build.apply("Mul", real, is_last_or_later))
        if op_type in _EXPONENTIAL:
            return build.apply("Add", source, spread(build.apply("Mul", build.apply("Sub", 1, real), _MASKED)))
        kept = build.apply("Mul", source, spread(real))
        if op_type not in _EXTREMES:
            return kept
        # A copy of a real position changes no extreme, and widens no range that quantization must cover.
        length = self._text.length - along.shortened_by
        place = length - 1 if self._padding.is_left else 0
        copies = build.apply(
            "Mul", build.slice(source, along.axis, place, place + 1), spread(build.apply("Sub", 1, real))
        )
        return build.apply("Add", kept, copies)

    def _divide_by_count(self, node: ir.Node, dtype: ir.DataType) -> bool:
        """A mean that is written as a sum over the length."""
        divisor, rank = node.inputs[1], self._probes.rank(node.outputs[0])
        if not (rank and divisor and self._probes.is_length(divisor)) or self._probes.token_axes(node.outputs[0]):
            return False
        count = self._build.reshape(self._count(self._real(0)), -1, *[1] * (rank - 1))
        node.replace_input_with(1, self._build.cast(count, dtype))
        return True

    def _real(self, shortened_by: int) -> ir.Value:
        """1 for each real position and 0 for the padding, as batch × tokens."""
        build, text, length = self._build, self._text, self._text.length
        if text.mask is not None:
            real = build.reshape(build.cast(text.mask, ir.DataType.FLOAT), -1, length)
        else:
            real = self._real_by_ids()
        if not shortened_by:
            return real
        if self._padding.is_left:
            return build.slice(real, 1, 0, length - shortened_by)
        return build.slice(real, 1, shortened_by, length)

    def _real_by_ids(self) -> ir.Value:
        """Only the run of pad ids at one end is padding. The id may also stand for a word, such as an unknown one."""
        build, padding, length = self._build, self._padding, self._text.length
        is_pad = build.cast(build.apply("Equal", self._text.ids, padding.token), ir.DataType.FLOAT)
        is_token = build.reshape(build.apply("Sub", 1, is_pad), -1, length)
        real = build.apply("Min", self._so_far(is_token) if padding.is_left else self._to_go(is_token), 1)
        if not padding.is_also_special:
            return real
        inward = np.arange(length) + (1 if padding.is_left else -1)
        return build.take(real, 1, inward.clip(0, length - 1))

    def _count(self, real: ir.Value) -> ir.Value:
        return self._build.apply("Max", self._build.reduce("ReduceSum", real, [1], keep=True), 1)

    def _so_far(self, rows: ir.Value) -> ir.Value:
        sums = self._build.op("CumSum", rows, self._build.constant(1))
        sums.dtype = ir.DataType.FLOAT
        return sums

    def _to_go(self, rows: ir.Value) -> ir.Value:
        """The sum from each position to the end. Not every NPU takes CumSum's own `reverse`."""

        def backwards(value: ir.Value) -> ir.Value:
            return self._build.slice(value, 1, -1, 1 - 2**31, -1)

        return backwards(self._so_far(backwards(rows)))

    def _spread(self, weights: ir.Value, along: _TokenAxis) -> ir.Value:
        shape = [1] * along.rank
        shape[along.axis] = self._text.length - along.shortened_by
        if along.batch_axis is not None:
            shape[along.batch_axis] = -1
            if along.batch_axis > along.axis:
                weights = self._build.transpose(weights, 1, 0)
        return self._build.reshape(weights, *shape)
