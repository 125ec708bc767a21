"""Run pieces on the NPU and on the CPU, and say which are wrong."""

import contextlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.graph.transforms.rounding import FROM_A_TABLE, TABLE_ERROR, as_half
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import Array
from workbench.graph.transforms.work import weights_read
from workbench.records.request.compiler import CompilerOptions
from workbench.records.request.verification import VerifyOptions
from workbench.samples.judging import MASKED_SCORE, where_defined
from workbench.samples.meaning import Meaning
from workbench.samples.output_graph import meaning_of
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.prepare import Fitting
from workbench.stages.session import open_session, run_on_cpu
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.compare import compare
from workbench.stages.verify.pieces import Piece, PieceModel, needed_values, piece_model
from workbench.stages.verify.simulation import open_simulation
from workbench.worker.process import TaskFailed, WorkerDied

_LIMITS = VerifyOptions(max_error=0.05, min_agreement=0.9)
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


Results = dict[Piece, list[Array] | Failure]


class _PieceFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class PieceRunner:
    def __init__(self, context: Context, unit: CompileUnit, values: Activations) -> None:
        self._context, self._unit, self.values = context, unit, values
        self._arrays: dict[ir.Value, Array] = {}
        self._failed_runs = 0

    def check(self, pieces: Sequence[Piece]) -> dict[Piece, Miss | Failure | None]:
        """None for one that is right. Those that the CPU cannot run alone are left out.

        Both sides get the inputs as half precision holds them, so that a step such as Floor is not blamed for rounding.
        """
        on_cpu = self._each(pieces, self._on_cpu)
        expected = {piece: found for piece, found in on_cpu.items() if isinstance(found, list)}
        actual = self._each(list(expected), self._on_npu)
        return {p: found if isinstance(found, Failure) else judge(p, expected[p], found) for p, found in actual.items()}

    def is_lost_to_rounding(self, piece: Piece) -> bool:
        """Whether it goes wrong in the simulation too, so that the compiler is not to blame."""

        def simulate(built: PieceModel) -> Mapping[str, Array]:
            number_format = self._unit.choice.number_format
            with open_simulation(self._context, built.model, number_format, lambda _: False) as simulation:
                return simulation.run(built.feeds, _output_names(built))

        expected, actual = (self._each([piece], run).get(piece) for run in (self._on_cpu, simulate))
        return isinstance(expected, list) and isinstance(actual, list) and bool(judge(piece, expected, actual))

    def _on_cpu(self, built: PieceModel) -> Mapping[str, Array]:
        return run_on_cpu(self._context, built.model, _held(built.feeds), _output_names(built))

    def _on_npu(self, built: PieceModel) -> Mapping[str, Array]:
        artifact = self._compile(built)
        assert artifact.runner
        with open_session(self._context, artifact.runner, artifact.path, brief=True) as session:
            found = session.run(_held(built.feeds), _output_names(built))
        shutil.rmtree(artifact.path.parent, ignore_errors=True)
        return found

    def _compile(self, built: PieceModel) -> Artifact:
        context, unit = self._context, self._unit
        infer_shapes(built.model)
        plain = CompilerOptions(optimize=unit.options.optimize, session_options=unit.options.session_options)
        group = unit.group and replace(unit.group, shares_weights=False)
        label = "checking small pieces of the model"
        pieces = CompileUnit("pieces_ctx.onnx", built.model, Fitting({}), unit.choice, plain, label, group)
        try:
            return compile_unit(context, pieces, context.new_folder(), "verify")
        except FileError:
            raise
        except WorkbenchError as error:
            raise _PieceFailed(Failure(error.message, in_compiler=True)) from error

    def _each(self, pieces: Sequence[Piece], run: Callable[[PieceModel], Mapping[str, Array]]) -> Results:
        """One piece that fails takes the others with it, so a failed run is halved until it stands alone."""
        if missing := [value for value in needed_values(pieces) if value not in self._arrays]:
            self._arrays |= self.values.arrays(missing)
        results: Results = {}
        waiting = _batches([piece for piece in pieces if piece.exits])
        total, is_long = sum(map(len, waiting)), len(waiting) > 1
        while waiting and self._failed_runs < _MOST_FAILED_RUNS:
            batch = waiting.pop(0)
            built = piece_model(batch, self.values, self._arrays)
            counting = self._context.counting("verify", f"piece {len(results) + 1} of {total}", (len(results), total))
            try:
                with counting if is_long else contextlib.nullcontext():
                    found = run(built)
                results |= {piece: [found[name] for name in names] for piece, names in built.outputs.items()}
            except (_PieceFailed, TaskFailed, WorkerDied) as error:
                self._failed_runs += 1
                if half := len(batch) // 2:
                    waiting[:0] = batch[:half], batch[half:]
                else:
                    results[batch[0]] = (
                        error.failure if isinstance(error, _PieceFailed) else Failure(runtime_words(error.message))
                    )
        return results


def judge(piece: Piece, expected: Sequence[Array], actual: Sequence[Array]) -> Miss | None:
    """The NPU's small absolute errors are no fault, even where they exceed a tiny result."""
    for value, wanted, got in zip(piece.exits, expected, actual, strict=True):
        made_by = getattr(value.producer(), "op_type", "")
        if made_by == "TopK" and value.index() and len(piece.exits) > 1:
            continue  # tied scores have no one order, and the scores themselves are judged
        slack = TABLE_ERROR if any(node.op_type in FROM_A_TABLE for node in piece.nodes) else _ROUNDING
        if made_by == "QuantizeLinear" or (made_by.startswith("QLinear") and wanted.itemsize <= 2):
            middle = np.median(wanted)
            wanted, got, slack = wanted - middle, got - middle, _QUANTIZATION_STEPS * 256.0 ** (wanted.itemsize - 1)
        meaning = Meaning(meaning_of(value).parts) if value.dtype != ir.DataType.BOOL else Meaning()
        check = compare("", *where_defined(wanted, got), _LIMITS, meaning)
        is_slight = wanted.dtype.kind == "f" and check.max_abs_diff is not None and check.max_abs_diff <= slack
        if check.problem and not is_slight:
            return Miss(check.problem, check.cosine)
    return None


def _held(feeds: Mapping[str, Array]) -> dict[str, Array]:
    """A mask stays as large as it is, since some operators go wrong only on that."""
    return {
        name: np.where(array < -MASKED_SCORE, array, as_half(array)) if array.dtype.kind == "f" else array
        for name, array in feeds.items()
    }


def _output_names(built: PieceModel) -> list[str]:
    return [name for names in built.outputs.values() for name in names]


def _batches(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The compiler's memory grows with the weights."""
    batches: list[list[Piece]] = []
    held = 0
    for piece in pieces:
        weights = sum(map(weights_read, piece.nodes))
        if not batches or held + weights > _MOST_WEIGHTS_AT_ONCE:
            batches.append([])
            held = 0
        batches[-1].append(piece)
        held += weights
    return batches
