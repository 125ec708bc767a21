"""Models that exporters seldom write: each compiles, or its message names the real cause."""

import numpy as np
import onnx
import pytest

import workbench
from tests.models import weights
from tests.support import write_model

NPU = {"target": "snapdragon-x-elite", "verify": "none"}
SIGNATURE = "g (float[1, 64] x) => (float[1, 64] y)"


def header(opsets='"": 17', ir_version=10):
    return f"<ir_version: {ir_version}, opset_import: [{opsets}]>"


def changed(path, change):
    model = onnx.load(path)
    change(model.graph)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.emulator
def test_a_model_that_lists_its_weights_as_inputs_runs_without_them(tmp_path, out):
    text = "g (float[1, 64] x, float[64, 64] w) => (float[1, 64] y) { a = MatMul(x, w) y = Relu(a) }"
    source = write_model(tmp_path / "m.onnx", text, w=weights(64, 64))
    report = workbench.compile_model(source, out, **NPU | {"verify": "full"})
    assert report.verification.outputs[0].cosine > 0.999
    assert "listed as inputs: 1" in report.edits[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (header('"": 17, "my": 1') + SIGNATURE + "{ y = my.Gate(x) }", "Custom operators"),
        (header('"": 99') + SIGNATURE + "{ y = Relu(x) }", "opset 99; the runtime reads up to"),
        (header(ir_version=30) + SIGNATURE + "{ y = Relu(x) }", "older IR version"),
        (header('"": 6', 3) + SIGNATURE + "{ y = Add(x, x) }", "has opset 6"),
        ("g (float[] x) => (float[1, 64] y) { y = Relu(x) }", "input x declares no shape"),
        ("g (float[2, 64] x) => (float[1, 64] y) { y = Relu(x) }", r"records the shape \[1,64\] for y"),
        ("g (float[0, 64] x) => (float[0, 64] y) { y = Relu(x) }", "is empty"),
    ],
    ids=["custom", "new-opset", "new-ir", "old-opset", "no-rank", "stale-shape", "empty"],
)
def test_what_the_compiler_cannot_take_gets_its_own_remedy(tmp_path, out, text, words):
    with pytest.raises(workbench.JobFailed, match=words):
        workbench.compile_model(write_model(tmp_path / "m.onnx", text), out, **NPU)


@pytest.mark.parametrize("place", ["initializer", "constant"])
def test_a_sparse_model_is_not_called_invalid(tmp_path, place):
    parts = map(onnx.numpy_helper.from_array, (weights(1), np.array([5])), "wi")
    sparse = onnx.helper.make_sparse_tensor(*parts, [64, 64])
    add = {
        "initializer": lambda graph: graph.sparse_initializer.append(sparse),
        "constant": lambda graph: graph.node.insert(0, onnx.helper.make_node("Constant", [], "w", sparse_value=sparse)),
    }
    source = changed(write_model(tmp_path / "m.onnx", SIGNATURE + "{ y = MatMul(x, w) }"), add[place])
    with pytest.raises(workbench.WorkbenchError, match="has sparse tensors"):
        workbench.inspect_model(source)


def test_a_classifier_that_ends_in_a_map_is_told_how_to_export(tmp_path):
    text = "g (float[1, 2] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(x) }"
    with pytest.raises(workbench.WorkbenchError, match="zipmap=False"):
        workbench.inspect_model(write_model(tmp_path / "m.onnx", header('"": 17, "ai.onnx.ml": 3') + text))


def test_a_tensor_with_too_few_bytes_does_not_borrow_its_neighbours(tmp_path):
    def shorten(graph):
        graph.initializer[0].raw_data = graph.initializer[0].raw_data[:8000]

    text = SIGNATURE + "{ a = MatMul(x, v) y = MatMul(a, w) }"
    source = changed(write_model(tmp_path / "m.onnx", text, v=weights(64, 64), w=weights(64, 64)), shorten)
    with pytest.raises(workbench.WorkbenchError, match="v has 8,000 bytes, and its shape needs 16,384"):
        workbench.inspect_model(source)


def test_a_node_that_lacks_its_weights_is_still_described(tmp_path):
    text = header('"": 17, "com.microsoft": 1') + SIGNATURE + "{ y = com.microsoft.MatMulNBits(x) }"
    assert workbench.inspect_model(write_model(tmp_path / "m.onnx", text)).precision == "no weights"
