"""Paths and tiny real models that many tests use."""

import subprocess
import sys
from pathlib import Path

import onnx
import onnx_ir as ir

from workbench.graph.model.weights import in_memory, tensors_replaced
from workbench.graph.rewrites import run
from workbench.targets.qualcomm.rewrites.catalogue import REWRITES

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
DECODERS = DATA / "decoders"
SHARED = ROOT.parent / "shared"


def write_model(path, text, **initializers):
    """Save a graph written in ONNX's text syntax, with numpy arrays as its initializers."""
    header = "" if text.lstrip().startswith("<") else '<ir_version: 10, opset_import: ["": 17]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in initializers.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def fit(model, **options):
    """With every rewrite that there is."""
    return run.fit(model, REWRITES, **options)


def run_on_cpu(model, feeds):
    """Outputs by name, for a path or an onnx-ir model."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    if isinstance(model, ir.Model):
        with tensors_replaced(model, in_memory):
            model = ir.to_proto(model).SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds), strict=True))


def workbench(*arguments, **options):
    """Run the real command line."""
    command = [sys.executable, "-m", "workbench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=240, check=False, **options)
