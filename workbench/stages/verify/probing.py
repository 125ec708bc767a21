"""Run probes on the NPU and on the CPU, and say which are wrong."""

import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import Array
from workbench.records.request.compiler import CompilerOptions
from workbench.records.request.verification import VerifyOptions
from workbench.samples.judging import where_defined
from workbench.samples.meaning import Meaning
from workbench.samples.output_graph import meaning_of
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.prepare import Fitting
from workbench.stages.session import open_session, run_on_cpu
from workbench.stages.verify.activations import Values
from workbench.stages.verify.budget import weights_read
from workbench.stages.verify.compare import compare
from workbench.stages.verify.half import in_half_precision, rounded
from workbench.stages.verify.probes import Probe, ProbeModel, needed_values, probe_model
from workbench.worker.process import TaskFailed, WorkerDied

_LIMITS = VerifyOptions(max_error=0.05, min_agreement=0.9)
_LOOKED_UP = 2e-3
"""The NPU reads these functions from a table, to about this absolute error."""
_FROM_A_TABLE = ("Sigmoid", "Tanh", "Gelu", "Erf", "Softplus", "HardSwish", "Exp", "Elu", "Sin", "Cos", "Log")
_ROUNDING = 1e-4
_QUANTIZATION_STEPS = 2
_MOST_WEIGHTS_AT_ONCE = 24_000_000
_MOST_FAILED_RUNS = 24


@dataclass(frozen=True)
class Miss:
    problem: str
    cosine: float | None = None


@dataclass(frozen=True)
class Failure:
    message: str
    in_compiler: bool = False


Results = dict[Probe, list[Array] | Failure]


class _ProbeFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Prober:
    def __init__(self, context: Context, unit: CompileUnit, values: Values) -> None:
        self._context, self._unit, self.values = context, unit, values
        self._arrays: dict[ir.Value, Array] = {}
        self._failed_runs = 0

    def check(self, probes: Sequence[Probe]) -> dict[Probe, Miss | Failure | None]:
        """None for one that is right. Those that the CPU cannot run alone are left out.

        Both sides get the inputs as half precision holds them, so that a step such as Floor is not blamed for rounding.
        """
        expected = {p: found for p, found in self.on_cpu(probes, round_inputs=True).items() if isinstance(found, list)}
        actual = self._each(list(expected), self._on_npu)
        return {p: found if isinstance(found, Failure) else judge(p, expected[p], found) for p, found in actual.items()}

    def lost_to_rounding(self, probes: Sequence[Probe], tensors: Collection[ir.Value]) -> dict[Probe, Miss]:
        """Those that go wrong on the CPU too, once these tensors are held in half precision."""
        exact, halves = self.on_cpu(probes), self.on_cpu(probes, halves=tensors)
        misses = {}
        for probe in probes:
            expected, actual = exact.get(probe), halves.get(probe)
            if isinstance(expected, list) and isinstance(actual, list):
                held = [rounded(a) if value in tensors else a for value, a in zip(probe.exits, actual, strict=True)]
                misses[probe] = judge(probe, expected, held, tolerant=False)
        return {probe: miss for probe, miss in misses.items() if miss}

    def on_cpu(
        self, probes: Sequence[Probe], *, round_inputs: bool = False, halves: Collection[ir.Value] = ()
    ) -> Results:
        def run(built: ProbeModel) -> Mapping[str, Array]:
            model = in_half_precision(built.model, {name for name, value in built.names.items() if value in halves})
            feeds = {name: rounded(array) if round_inputs else array for name, array in built.feeds.items()}
            return run_on_cpu(self._context, model, feeds, _output_names(built))

        return self._each(probes, run)

    def _on_npu(self, built: ProbeModel) -> Mapping[str, Array]:
        context, unit, options = self._context, self._unit, self._unit.options
        infer_shapes(built.model)
        plain = CompilerOptions(optimize=options.optimize, session_options=options.session_options)
        probes = CompileUnit("probes_ctx.onnx", built.model, Fitting({}), unit.choice, plain, "single nodes")
        try:
            artifact = compile_unit(
                context,
                replace(probes, group=unit.group and replace(unit.group, shares_weights=False)),
                context.new_folder(),
                "verify",
            )
        except FileError:
            raise
        except WorkbenchError as error:
            raise _ProbeFailed(Failure(error.message, in_compiler=True)) from error
        assert artifact.runner
        with open_session(context, artifact.runner, artifact.path, brief=True) as session:
            found = session.run({name: rounded(array) for name, array in built.feeds.items()}, _output_names(built))
        shutil.rmtree(artifact.path.parent, ignore_errors=True)
        return found

    def _each(self, probes: Sequence[Probe], run: Callable[[ProbeModel], Mapping[str, Array]]) -> Results:
        """One probe that fails takes the others with it, so a failed run is halved until it stands alone."""
        if missing := [value for value in needed_values(probes) if value not in self._arrays]:
            self._arrays |= self.values.arrays(missing)
        results: Results = {}
        waiting = _batches([probe for probe in probes if probe.exits])
        while waiting and self._failed_runs < _MOST_FAILED_RUNS:
            built = probe_model(batch := waiting.pop(0), self.values, self._arrays)
            try:
                found = run(built)
                results |= {probe: [found[name] for name in names] for probe, names in built.outputs.items()}
            except (_ProbeFailed, TaskFailed, WorkerDied) as error:
                self._failed_runs += 1
                if half := len(batch) // 2:
                    waiting[:0] = batch[:half], batch[half:]
                else:
                    results[batch[0]] = (
                        error.failure if isinstance(error, _ProbeFailed) else Failure(runtime_words(error.message))
                    )
        return results


def judge(probe: Probe, expected: Sequence[Array], actual: Sequence[Array], *, tolerant: bool = True) -> Miss | None:
    """`tolerant` allows for the NPU's absolute errors, which are no fault even where they exceed a tiny result."""
    for value, wanted, got in zip(probe.exits, expected, actual, strict=True):
        made_by = getattr(value.producer(), "op_type", "")
        slack = _LOOKED_UP if any(node.op_type in _FROM_A_TABLE for node in probe.nodes) else _ROUNDING
        if made_by == "QuantizeLinear" or (made_by.startswith("QLinear") and wanted.itemsize <= 2):
            middle = np.median(wanted)
            wanted, got, slack = wanted - middle, got - middle, _QUANTIZATION_STEPS * 256.0 ** (wanted.itemsize - 1)
        meaning = Meaning(meaning_of(value).parts) if value.dtype != ir.DataType.BOOL else Meaning()
        check = compare("", *where_defined(wanted, got), _LIMITS, meaning)
        is_slight = (
            wanted.dtype.kind == "f" and check.max_abs_diff is not None and check.max_abs_diff <= slack * tolerant
        )
        if check.problem and not is_slight:
            return Miss(check.problem, check.cosine)
    return None


def _output_names(built: ProbeModel) -> list[str]:
    return [name for names in built.outputs.values() for name in names]


def _batches(probes: Sequence[Probe]) -> list[list[Probe]]:
    """The compiler's memory grows with the weights."""
    batches: list[list[Probe]] = []
    held = 0
    for probe in probes:
        weights = sum(map(weights_read, probe.nodes))
        if not batches or held + weights > _MOST_WEIGHTS_AT_ONCE:
            batches.append([])
            held = 0
        batches[-1].append(probe)
        held += weights
    return batches
