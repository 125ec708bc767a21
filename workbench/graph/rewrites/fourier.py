"""DFT and STFT, as products with the matrix of the transform."""

import math
from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Declined,
    Needless,
    Outputs,
    parameter,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array, operand

_LONGEST = 4096
_AXIS_AS_INPUT = 20


def _matrix(length: int, parts: int, transform: Callable[[Array], Array]) -> Array:
    """What each part of each input element adds: length × parts × results × (1 if they are real, or 2)."""
    if length > _LONGEST:
        raise Declined(f"It transforms {length:,} points, and the rewrite's limit is {_LONGEST:,}.")
    found = np.stack([transform(np.eye(length) * unit) for unit in (1, 1j)[:parts]], 1)
    return np.stack([found.real, found.imag], -1) if np.iscomplexobj(found) else found[..., None]


def _dft(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, given_length, given_axis = required(node, 0), parameter(node, 1), parameter(node, 2)
    dtype = typed(source, FLOATS)
    *shape, parts = sizes(source)
    axis = node.attributes.get_int("axis", -2 if build.opset >= _AXIS_AS_INPUT else 1)
    if given_axis is not None:
        axis = given_axis.item()
    axis %= len(shape) + 1
    length = None if given_length is None else given_length.item()
    is_inverse, is_half = (node.attributes.get_int(name, 0) for name in ("inverse", "onesided"))
    if is_half and not is_inverse and parts == 2:
        raise Needless
    transform = ((np.fft.fft, np.fft.rfft), (np.fft.ifft, np.fft.irfft))[is_inverse][is_half]
    matrix = _matrix(shape[axis], parts, lambda basis: transform(basis, length))
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    if after == 1:
        weights = build.constant(matrix.reshape(shape[axis] * parts, -1), dtype)
        found = build.op("MatMul", build.reshape(source, before, -1), weights)
    else:  # part by part, since the compiler fails on the transposes that one product would need
        given = [build.reshape(build.take(source, len(shape), part), before, -1, after) for part in range(parts)]
        products = (
            [build.op("MatMul", build.constant(each.T, dtype), x) for each, x in zip(result, given, strict=True)]
            for result in matrix.transpose(3, 1, 0, 2)
        )
        found = build.concat([build.reshape(build.add(*terms), before, -1, 1) for terms in products], 2)
    return [build.reshape(found, *shape[:axis], matrix.shape[2], *shape[axis + 1 :], matrix.shape[3])]


def _stft(build: NodeBuilder, node: ir.Node) -> Outputs:
    signal, step, window, given = required(node, 0), parameter(node, 1), operand(node, 2), parameter(node, 3)
    dtype = typed(signal, FLOATS)
    batch, samples, *rest = sizes(signal)
    parts = math.prod(rest)
    length = None if given is None else given.item()
    if window is not None:
        length = sizes(window)[0]
    if step is None or length is None or length > samples:
        raise Needless
    bins = length // 2 + 1 if node.attributes.get_int("onesided", 1) else length
    matrix = _matrix(length, parts, lambda basis: np.fft.fft(basis)[:, :bins])
    kernels = build.constant(matrix.transpose(2, 3, 1, 0).reshape(2 * bins, parts, length), dtype)
    if window is not None:
        kernels = build.apply("Mul", kernels, window)
    channels = build.reshape(signal, batch, 1, samples) if parts == 1 else build.transpose(signal, 0, 2, 1)
    if rest_of_signal := (samples - length) % step.item():  # the compiler can fail on samples that no frame reads
        channels = build.slice(channels, 2, 0, samples - rest_of_signal)
    frames = build.op("Conv", channels, kernels, strides=[step.item()], kernel_shape=[length])
    return [build.reshape(build.transpose(frames, 0, 2, 1), batch, -1, bins, 2)]


DFT = standard_rewrite("DFT rewritten as MatMul", ["DFT"], _dft)
STFT = standard_rewrite("STFT rewritten as Conv", ["STFT"], _stft)
