"""RNN, written out step by step. NPUs' compilers have only LSTM and GRU."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Declined,
    Outputs,
    parameter,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand

_MOST_STEPS = 512
_ACTIVATIONS = ("Tanh", "Relu", "Sigmoid")


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, setting = required(node, 0), node.attributes
    dtype = typed(source, FLOATS)
    is_batch_first, direction = setting.get_int("layout", 0), setting.get_string("direction", "forward")
    steps, batch = sizes(source)[1::-1] if is_batch_first else sizes(source)[:2]
    directions, width, _ = sizes(required(node, 1))
    activations, lengths = setting.get_strings("activations") or ["Tanh"] * directions, parameter(node, 4)
    if steps > _MOST_STEPS:
        raise Declined(f"It has {steps:,} steps, and the rewrite's limit is {_MOST_STEPS}.")
    if not set(activations) <= set(_ACTIVATIONS) or (lengths is not None and (lengths != steps).any()):
        raise Declined("The rewrite reproduces only Tanh, Relu and Sigmoid, on sequences of the full length.")

    def swapped(value: ir.Value) -> ir.Value:
        return build.transpose(value, 1, 0, 2) if is_batch_first else value

    def of_direction(value: ir.Value, index: int, *shape: int) -> ir.Value:
        return build.reshape(build.slice(value, 0, index, index + 1), *shape)

    biases, initial = operand(node, 3), operand(node, 5)
    sequences, finals = [], []
    for index in range(directions):
        weights, recurrence = (
            build.transpose(of_direction(required(node, at), index, width, -1), 1, 0) for at in (1, 2)
        )
        bias = build.sum(of_direction(biases, index, 2, width), 0) if biases else None
        projected = build.add(build.op("MatMul", build.reshape(swapped(source), steps * batch, -1), weights), bias)
        state = of_direction(swapped(initial), index, batch, width) if initial else None
        states = {}
        is_reversed = index > 0 or direction == "reverse"
        order = reversed(range(steps)) if is_reversed else range(steps)
        for step in order:
            carried = build.op("MatMul", state, recurrence) if state else None
            total = build.add(build.slice(projected, 0, step * batch, (step + 1) * batch), carried)
            if limit := setting.get_float("clip"):
                total.dtype = dtype
                total = build.apply("Min", build.apply("Max", total, -limit), limit)
            state = states[step] = build.op(activations[index], total)
        assert state
        sequences.append(
            build.reshape(build.concat([states[step] for step in range(steps)], 0), steps, 1, batch, width)
        )
        finals.append(build.reshape(state, 1, batch, width))
    every = build.concat(sequences, 1)
    return [build.transpose(every, 2, 0, 1, 3) if is_batch_first else every, swapped(build.concat(finals, 0))]


REWRITE = standard_rewrite("RNN written out step by step", ["RNN"], _build)
