"""Today's exports in Qualcomm's compiler and emulator."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites.exports import every_form
from tests.graph.rewrites.operators import normal
from tests.support import write_model

pytestmark = pytest.mark.emulator


def test_every_form_is_in_one_partition_and_right(tmp_path, out):
    model, feeds = every_form()
    np.savez(inputs := tmp_path / "inputs.npz", **feeds)
    report = api.compile_model(model, out, inputs=inputs, verify="full", max_error=0.02, repair=False, handoff=False)
    assert (report.verification.status, report.placement.partitions, report.placement.cpu_nodes) == ("passed", 1, 0)


def test_types_that_it_lacks_or_narrows_are_given_as_declared(tmp_path, out):
    text = """<ir_version: 10, opset_import: ["": 22]>
    g (bfloat16[1, 3, 6, 6] x) => (bfloat16[1, 4, 6, 6] y, int64[1, 1, 6, 6] best, double[1, 4, 6, 6] depth) {
        [conv] y = Conv(x, w) [choice] best = ArgMax <axis = 1> (y)
        [up] d = Cast <to = 11> (y) [end] depth = Tanh(d) }"""
    source = write_model(tmp_path / "m.onnx", text, w=normal(4, 3, 1, 1).astype(ml_dtypes.bfloat16))
    report = api.compile_model(source, out, repair=False)
    assert (report.verification.status, report.verification.method) == ("passed", "outputs")
    assert {each.node for each in report.placement.fallbacks} == {"x/Cast", "y/Cast", "up", "end"}
    assert (report.placement.partitions, report.placement.unplanned) == (1, [])
    program = [sys.executable, Path(report.folder, "usage", "run.py")]
    assert "y [1, 4, 6, 6]:" in subprocess.run(program, capture_output=True, text=True, check=True).stdout
