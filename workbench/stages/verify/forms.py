"""Run each distinct operator form of a graph once: an operator with its attributes, types and shapes."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import onnx_ir as ir

from workbench.graph.number_formats import HALF
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import dtype_of, shape_of
from workbench.records.report.report import FormCounts
from workbench.stages.verify.activations import Values
from workbench.stages.verify.budget import emulator_seconds, weight_seconds
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.passed_forms import PassedForms
from workbench.stages.verify.probes import Probe
from workbench.stages.verify.probing import Failure, Miss, Prober

_LARGEST_EXACT = 2048
_MOST_SETTINGS = 16
_TILE = 32
_LEAST_SHARE = 0.005
"""Of the whole time, what a form may take without being shortened."""
_ELEMENTWISE = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Where", "Cast", "Sqrt", "Exp", "Log", "Erf", "Gelu", "Relu"),
    *("Sigmoid", "Tanh", "Clip", "LeakyRelu", "HardSwish", "HardSigmoid", "Abs", "Neg", "Equal", "Less", "Greater"),
    *("IsNaN", "Transpose", "ReduceMean", "ReduceSum", "ReduceMax", "Softmax", "LogSoftmax"),
)
_ROW_BY_ROW = ("MatMul", "MatMulNBits", "LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization")
_SLIDING = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "InstanceNormalization", "BatchNormalization")


def check_forms(
    prober: Prober,
    probes: Sequence[Probe],
    seconds: float,
    passed: PassedForms | None,
    *,
    compiler_failed: bool = False,
) -> tuple[list[Fault], FormCounts]:
    """A form that is wrong gives a fault for each of its nodes. `passed` is what need not run again."""
    forms: defaultdict[str, list[Probe]] = defaultdict(list)
    for probe in probes:
        if not any(
            prober.values.peak(value) > HALF.largest for value in (*probe.inputs, *probe.exits) if _is_float(value)
        ):
            forms[_form_of(probe, prober.values)].append(probe)  # an overflow is the range scan's to find
    new = [form for form in forms if passed is None or form not in passed]
    chosen = _within(seconds, {form: forms[form][0] for form in new}, prober.values)
    outcomes = prober.check(list(chosen.values()))
    faults, right = [], []
    for form, probe in chosen.items():
        match outcomes.get(probe, Failure("", in_compiler=True)):
            case None:
                right.append(form)
            case Miss(problem):
                faults += [
                    Fault("wrong", each.subject, [each.subject], f"{problem} when run alone") for each in forms[form]
                ]
            case Failure(message, in_compiler) if message and (compiler_failed or not in_compiler):
                faults += [Fault("crash", each.subject, [each.subject], failure_words(message)) for each in forms[form]]
    if passed is not None:
        passed.add(right)
    run = [probe for probe in chosen.values() if probe in outcomes and not isinstance(outcomes[probe], Failure)]
    order = {probe.subject: index for index, probe in enumerate(probes)}
    counts = FormCounts(len(run), sum(bool(probe.shapes) for probe in run), len(forms) - len(new), len(new) - len(run))
    return sorted(faults, key=lambda fault: order[fault.node]), counts


def failure_words(message: str) -> str:
    return f"does not compile or run ({message.partition(chr(10))[0][:200].rstrip('. ')})"


def _is_float(value: ir.Value) -> bool:
    return dtype_of(value) == ir.DataType.FLOAT


def _form_of(probe: Probe, values: Values) -> str:
    def describe(value: ir.Value | None) -> object:
        if value is None:
            return None
        content = content_of(value)
        is_scale = any(reader.op_type.endswith("izeLinear") for reader in value.consumers())
        is_setting = content is not None and content.size <= _MOST_SETTINGS and not is_scale
        is_large_integer = not _is_float(value) and values.peak(value) > _LARGEST_EXACT
        setting = content.tobytes() if is_setting and content is not None else None
        return dtype_of(value), str(shape_of(value)), value in values.constants, is_large_integer, setting

    facts = [
        (
            node.domain,
            node.op_type,
            values.model.opset_imports.get(node.domain),
            sorted(map(str, node.attributes.items())),
            *map(describe, node.inputs),
        )
        for node in probe.nodes
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def _within(seconds: float, probes: dict[str, Probe], values: Values) -> dict[str, Probe]:
    """The cheap ones whole, the others shortened to an equal share of the time that is left, where they can be."""
    chosen, left = {}, seconds
    waiting = sorted(probes, key=lambda form: emulator_seconds(probes[form].nodes))
    for index, form in enumerate(waiting):
        probe, share = probes[form], max(left / (len(waiting) - index), _LEAST_SHARE * seconds)
        cost, fixed = emulator_seconds(probe.nodes), sum(map(weight_seconds, probe.nodes))
        if cost > share:
            probe, kept_share = _shortened(probe, max(share - fixed, 0) / (cost - fixed), values)
            cost = fixed + kept_share * (cost - fixed)
        if left - cost > -seconds / 2:
            chosen[form], left = probe, left - cost
    return chosen


def _shortened(probe: Probe, share: float, values: Values) -> tuple[Probe, float]:
    """With its longest free axis cut by whole tiles, so that a ragged last tile stays. Also the share that is left."""
    op = probe.subject.op_type
    shapes = {
        value: tuple(shape.numpy())
        for value in probe.inputs
        if (shape := shape_of(value)) is not None and shape.is_static()
    }
    fed = [value for value in shapes if value not in values.constants]
    if not fed or op not in (*_ELEMENTWISE, *_ROW_BY_ROW, *_SLIDING):
        return probe, 1
    data = max(fed, key=lambda value: math.prod(shapes[value])) if op in _ELEMENTWISE else fed[0]
    rank = len(shapes[data])
    free = range(2, rank) if op in _SLIDING else range(rank - 2, rank - 1) if op in _ROW_BY_ROW else range(rank)
    if (
        not rank
        or (axis := max((each - rank for each in free if each >= 0), key=shapes[data].__getitem__, default=None))
        is None
    ):
        return probe, 1
    size = shapes[data][axis]
    length = min(size, max(int(size * share) // _TILE * _TILE, _TILE) + size % _TILE)
    alike = [
        v for v, shape in shapes.items() if op in _ELEMENTWISE and len(shape) >= -axis and shape[axis] == size
    ] or [data]
    if length == size or any(value not in fed for value in alike):
        return probe, 1
    cut = {v: (*shapes[v][:axis], length, *shapes[v][len(shapes[v]) + axis + 1 :]) for v in alike}
    return replace(probe, shapes=cut), length / size
