"""Check a graph's operator forms without running the graph, as for a decoder that is too large for that."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.shapes import content_of, infer_shapes
from workbench.graph.transforms.values import Array
from workbench.records.report.report import Verification
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.verify import wording
from workbench.stages.verify.activations import constants_of
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.forms import check_forms
from workbench.stages.verify.passed_forms import PassedForms
from workbench.stages.verify.probes import node_probes
from workbench.stages.verify.probing import Prober
from workbench.stages.verify.repair_loop import repair_until_right
from workbench.stages.verify.repairer import Repairer

_SECONDS = 6.0
_POSITIVE_ONLY = ("Sqrt", "Log", "Pow", "Reciprocal", "Div")


class _Generated:
    """Each node gets seeded values of its own."""

    def __init__(self, model: ir.Model) -> None:
        self.model, self.constants = model, constants_of(model)

    def peak(self, value: ir.Value) -> float:
        return 0

    def arrays(self, values: Collection[ir.Value]) -> dict[ir.Value, Array]:
        return {value: self._array(value) for value in values}

    def _array(self, value: ir.Value) -> Array:
        if (content := content_of(value)) is not None:
            return content
        assert value.shape is not None and value.dtype is not None
        random, shape = np.random.default_rng(0), value.shape.numpy()
        if not value.dtype.is_floating_point():
            return np.asarray(random.integers(0, 2, shape), value.dtype.numpy())
        is_positive = any(reader.op_type in _POSITIVE_ONLY for reader in value.consumers())
        normal = random.standard_normal(shape, np.float32)
        return np.asarray(np.abs(normal) + 0.1 if is_positive else normal, value.dtype.numpy())


def check_operators(
    context: Context, unit: CompileUnit, options: VerifyOptions, on_cpu: Collection[str]
) -> tuple[Verification | None, Repairer]:
    """`on_cpu` are operators that the NPU never gets. There is no verification if nothing here can run a node."""
    found = context.survey(unit.choice, required=True)
    runs_on = found.runs_on
    if runs_on is None:
        return None, Repairer(unit)
    passed = PassedForms(unit, found.versions, runs_on)

    def attempt(repaired: CompileUnit) -> tuple[Verification, list[Fault]]:
        context.progress("verify", ", ".join(filter(None, [repaired.label, "running single nodes"])))
        model = repaired.model.clone()
        infer_shapes(model)
        values = _Generated(model)
        probes = node_probes(values, lambda node: node.op_type in on_cpu)
        faults, forms = check_forms(Prober(context, replace(repaired, model=model), values), probes, _SECONDS, passed)
        result = Verification("load", "passed", ran_on=runs_on, method="nodes", inputs="generated", forms=forms)
        if faults:
            wording.blame(result, faults[0], unit.fitting.user_ops)
        return result, faults

    return repair_until_right(context, unit, options, attempt)
