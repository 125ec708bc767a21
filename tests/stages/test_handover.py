"""Weights that the worker reads from the source's own file."""

import os

import onnx
import pytest

import workbench as api
from tests.models import weights
from tests.support import write_model

BRANCHING = """g (float[1, 64] x, bool flag) => (float[1, 64] y) {
    a = Relu(x)
    y = If(flag) <
        then_branch = one () => (float[1, 64] b) { b = MatMul(a, w) },
        else_branch = other () => (float[1, 64] c) { c = Neg(a) }
    >
}"""


@pytest.mark.parametrize("target", ["cpu", "snapdragon-x-elite"])
def test_a_source_with_a_second_hard_link_compiles(tmp_path, out, target):
    """Package managers such as uv install files that way."""
    model = onnx.load(source := write_model(tmp_path / "m.onnx", BRANCHING))
    branch = next(each.g for each in model.graph.node[1].attribute if each.name == "then_branch")
    branch.initializer.append(onnx.numpy_helper.from_array(weights(64, 64), "w"))
    onnx.save(model, source)
    os.link(source, tmp_path / "link.onnx")
    assert api.compile_model(source, out, target=target, verify="load").status == "done"
