"""The last step of a vendor's compile, on files of the shape that a session writes."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import helper, numpy_helper

from workbench.base.errors import WorkbenchError
from workbench.stages.compile.vendor_output import finish_context
from workbench.worker.messages.compiling import DataFile

ARRAYS = {"small": np.arange(3, dtype=np.int8), "odd": np.arange(33, dtype=np.uint8), "large": np.arange(500.0)}

SENT = ir.Model(ir.Graph([], [], nodes=[]), ir_version=10)


def session_output(folder, reference, embed_mode=0):
    def graph(name, nodes, *tensors):
        return helper.make_graph(nodes, name, [], [], [numpy_helper.from_array(ARRAYS[key], key) for key in tensors])

    nodes = [
        helper.make_node("EPContext", [], ["y"], embed_mode=embed_mode, ep_cache_context=reference),
        helper.make_node("Loop", [], ["z"], body=graph("body", [], "large")),
    ]
    output = folder / "m_ctx.onnx"
    model = helper.make_model(graph("main", nodes, "small", "odd"))
    onnx.save(model, output, save_as_external_data=True, location="unplaced", size_threshold=0)
    return output, folder / "unplaced"


def test_weights_go_where_the_job_says(tmp_path):
    blob = bytes(range(256))
    output, weights = session_output(tmp_path, blob, embed_mode=1)
    finish_context(output, weights, lambda tensor: DataFile("w/m.data") if tensor.bytes > 10 else None, SENT)
    graph = onnx.load(output).graph
    tensors = [*graph.initializer, *graph.node[1].attribute[0].g.initializer]
    assert {t.name: numpy_helper.to_array(t).tolist() for t in tensors} == {k: v.tolist() for k, v in ARRAYS.items()}
    assert (tmp_path / "w" / "m.data").stat().st_size == 64 + 4000
    assert helper.get_node_attr_value(graph.node[0], "ep_cache_context") == blob
    assert not weights.exists()


def test_an_absolute_path_to_the_binary_becomes_relative(tmp_path):
    (tmp_path / "é.engine").touch()
    output, weights = session_output(tmp_path, str(tmp_path / "é.engine"))
    finish_context(output, weights, lambda _: None, SENT)
    assert helper.get_node_attr_value(onnx.load(output).graph.node[0], "ep_cache_context").decode() == "é.engine"


@pytest.mark.parametrize("reference", ["out/missing.engine", "../outside.engine"])
def test_a_binary_that_would_not_move_with_the_output_fails_the_job(tmp_path, reference):
    (tmp_path / "outside.engine").touch()
    (tmp_path / "out").mkdir()
    with pytest.raises(WorkbenchError, match="did not write into the output folder"):
        finish_context(*session_output(tmp_path / "out", reference), lambda _: None, SENT)
