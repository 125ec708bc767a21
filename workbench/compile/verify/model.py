"""Verify one compiled model, in a process that has never seen its source."""

import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx_ir as ir

from workbench.compile.compiler import provider_of, runtime_words
from workbench.compile.handover import hand_over
from workbench.compile.report import Timing, Verification
from workbench.compile.run import Run
from workbench.compile.sources import Source
from workbench.compile.verify.compare import compare
from workbench.compile.verify.inputs import make_inputs, numpy_type
from workbench.compile.verify.overflow import expose_values, first_overflow
from workbench.errors import WorkbenchError
from workbench.files import absolute
from workbench.targets.registry import Target
from workbench.transforms.apply import apply_edits, apply_steps
from workbench.transforms.kv_cache.reference import first_pass_feeds
from workbench.worker.process import TaskFailed, WorkerDied

Runner = Literal["device", "emulator", "cpu"]

_DYNAMIC_ROUNDING = (
    "The model rounds its activations to 8 bits as it runs, which an NPU may skip or do otherwise, so a cosine near "
    "0.98 is to be expected. Lower --min-cosine, or compile the float model."
)
_MAKE_SCORES = ("Softmax", "LogSoftmax", "Gemm")
_NAMES_SCORES = re.compile("logit|score|prob|class", re.IGNORECASE)


def verify_model(run: Run, source: Source, output: Path, target: Target, runner: Runner | None) -> Verification:
    verification = Verification(run.request.verify, ran_on=runner)
    if runner is None:
        verification.reason = f"This machine has no {target.label} and no emulator, so it cannot load the result."
        return verification
    try:
        if run.request.verify == "full":
            _Comparison(run, source, verification).check(output, target)
        else:
            run.stage("verify", "loading")
            with run.worker(fresh=True) as worker:
                worker.call("sessions.load", {"model": output, "provider": provider_of(run, target)})
    except (TaskFailed, WorkerDied) as error:
        failure = "load" if run.request.verify == "load" else "load and run"
        verification.reason = f"The compiled model does not {failure}: {runtime_words(error.message)}"
    verification.status = "failed" if verification.reason else "passed"
    return verification


def check_inputs(run: Run, source: Source) -> None:
    """Refuse an unusable file of inputs now, rather than after a long compile."""
    if run.request.verify == "full":
        run.compute(lambda: _edit_and_feed(run, source))
    else:
        run.note("The file of inputs is not used, since only --verify full runs the model.")


def _edit_and_feed(run: Run, source: Source) -> tuple[ir.Model, dict[str, int], dict[str, Any]]:
    """The edited model, its dimensions, and an array for each of its inputs."""
    edited = source.open()
    dims = apply_edits(edited, run.request.edits, source.folder, propose=True).dims
    feeds, notes = make_inputs(edited, absolute(run.request.inputs) if run.request.inputs else None)
    for note in notes:
        run.note(note)
    return edited, dims, feeds


class _Comparison:
    def __init__(self, run: Run, source: Source, verification: Verification) -> None:
        self._run = run
        self._source = source
        self._verification = verification
        self._files = 0

    def check(self, output: Path, target: Target) -> None:
        run, verification = self._run, self._verification
        run.stage("verify", "running the original")
        edited, reference, feeds, past = run.compute(self._prepare)
        outputs = self._comparable(edited.graph)
        names = list(outputs)
        expected, actual = self._new_files(names), self._new_files(names)
        inputs = self._save(feeds)
        reference_inputs = inputs | self._save(past)
        timed = verification.ran_on == "device"
        cpu_times = self._on_cpu("run", reference, reference_inputs, provider=None, outputs=expected, timed=timed)

        run.stage("verify", "running the compiled model")
        with run.worker(fresh=True) as worker:
            arguments = {"model": output, "inputs": inputs, "outputs": actual, "timed": timed}
            times = worker.call("sessions.run", {**arguments, "provider": provider_of(run, target)})
        if timed:
            verification.device_timing, verification.cpu_timing = Timing(**times), Timing(**cpu_times)

        for name, value in outputs.items():
            made_by = getattr(value.producer(), "op_type", "")
            scores = made_by in _MAKE_SCORES or bool(_NAMES_SCORES.search(name))
            pair = np.load(expected[name]), np.load(actual[name])
            verification.outputs.append(compare(name, *pair, run.request, scores=scores, ranked=made_by == "TopK"))
            run.check_cancelled()
        if wrong := next((check for check in verification.outputs if check.problem), None):
            verification.reason = f"The output {wrong.name} {wrong.problem}."
            if target.is_npu:
                self._find_overflow(reference, reference_inputs)
                if any(node.op_type == "DynamicQuantizeLinear" for node in reference.graph):
                    verification.reason += f" {_DYNAMIC_ROUNDING}"

    def _comparable(self, graph: ir.Graph) -> dict[str, ir.Value]:
        outputs = {v.name or "": v for v in graph.outputs if v.type is None or numpy_type(v) is not None}
        if not outputs:
            raise WorkbenchError("No output is a tensor that numpy can compare.", "Use --verify load.")
        if others := [value.name or "" for value in graph.outputs if value.name not in outputs]:
            self._run.note(f"Not compared, since they are not tensors that numpy can hold: {', '.join(others)}.")
        return outputs

    def _prepare(self) -> tuple[ir.Model, ir.Model, dict[str, Any], dict[str, Any]]:
        """The reference is the user's model with its cache and nothing rewritten; only the user's steps are added."""
        request, source = self._run.request, self._source
        edited, dims, feeds = _edit_and_feed(self._run, source)
        reference = source.open()
        past = first_pass_feeds(reference, dims) if request.edits.exclude_kv_cache else {}
        apply_steps(reference, request.edits, source.folder)
        taken = {value.name for value in reference.graph.inputs}
        return edited, reference, feeds, {name: array for name, array in past.items() if name in taken}

    def _on_cpu(self, task: str, model: ir.Model, inputs: dict[str, Path], **arguments: Any) -> Any:
        graph, folder = hand_over(self._run, model)
        try:
            with self._run.worker(fresh=True, own_python=True) as worker:
                arguments |= {"model": graph, "data_folder": folder, "inputs": inputs}
                return worker.call(f"sessions.{task}", arguments)
        except (TaskFailed, WorkerDied) as error:
            raise WorkbenchError(
                f"The original model does not run on these inputs: {runtime_words(error.message)}",
                "Give real ones with --inputs FILE.npz, or use --verify load.",
            ) from error

    def _find_overflow(self, reference: ir.Model, inputs: dict[str, Path]) -> None:
        self._run.stage("verify", "looking for overflow")
        self._run.compute(lambda: expose_values(reference.graph))
        try:
            peaks = self._on_cpu("peaks", reference, inputs)
        except WorkbenchError:
            return  # keeping every tensor can exhaust memory; the verdict stands without a cause
        if overflow := first_overflow(reference.graph, peaks):
            self._verification.overflow_node = overflow.node
            self._verification.reason = f"{self._verification.reason} {overflow.explanation}"

    def _new_files(self, names: list[str]) -> dict[str, Path]:
        self._files += 1
        return {name: self._run.staging.scratch / f"{self._files}-{index}.npy" for index, name in enumerate(names)}

    def _save(self, arrays: dict[str, Any]) -> dict[str, Path]:
        paths = self._new_files(list(arrays))
        for name, path in paths.items():
            np.save(path, arrays[name])
        return paths
