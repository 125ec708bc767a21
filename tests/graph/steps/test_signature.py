import numpy as np
import onnx
import pytest

from tests.graph.steps.models import OPSETS, assert_close, edited, model_at, numbers, outputs_after
from tests.support import DECODERS, write_model
from workbench.api import inspect_model
from workbench.base.errors import WorkbenchError

X, SHIFT, WEIGHT = numbers(2, 3), numbers(2, 3, seed=1), numbers(3, 4, seed=2)
FEEDS = {"x": X, "shift": SHIFT}
GRAPH = """g (float[n, 3] x, float[n, 3] shift) => (float[n, 4] y, float[n, 3] size) {
    rectified = Relu(x)  moved = Add(rectified, shift)  y = MatMul(moved, weight)  size = Abs(x)
}"""
RECTIFIED = X.clip(0)
Y = (RECTIFIED + SHIFT) @ WEIGHT


@pytest.fixture(params=(OPSETS[0], OPSETS[-1]))
def source(tmp_path, request):
    return model_at(tmp_path, request.param, GRAPH, weight=WEIGHT)


def test_rename_may_take_an_inner_tensors_or_a_weights_name(source):
    edits = {"pre": ["rename:to=weight"], "post": ["rename:to=moved", "rename:on=size,to='a, b'"]}
    outputs = outputs_after(source, {"weight": X, "shift": SHIFT}, **edits)
    assert list(outputs) == ["moved", "a, b"]
    assert_close(outputs["moved"], Y)


def test_dropping_an_output_removes_what_only_it_needs(source):
    assert list(outputs_after(source, {"x": X}, post=["drop:on=y"])) == ["size"]
    graph = onnx.load(source.with_name("edited.onnx")).graph
    assert ([node.op_type for node in graph.node], len(graph.initializer)) == (["Abs"], 0)


def test_a_dropped_input_becomes_a_constant(source):
    assert_close(outputs_after(source, {"x": X}, pre=["drop:on=shift,value=2"])["y"], (RECTIFIED + 2) @ WEIGHT)


def test_a_pattern_drops_many_outputs():
    assert [each.name for each in inspect_model(DECODERS / "llama-gqa", post=["drop:on=present*"]).outputs] == [
        "logits"
    ]


def test_expose_adds_an_output_that_later_steps_can_use(source):
    outputs = outputs_after(source, FEEDS, post=["expose:on=moved,to=features", "argmax:on=features"])
    assert list(outputs) == ["y", "size", "features"]
    assert_close(outputs["features"], (RECTIFIED + SHIFT).argmax(-1))
    assert_close(outputs["y"], Y)


def test_cut_ends_the_model_at_a_tensor(source):
    outputs = outputs_after(source, {"x": X}, post=["cut:on=rectified"])
    assert list(outputs) == ["rectified"]
    assert_close(outputs["rectified"], RECTIFIED)


def test_cut_starts_the_model_at_a_tensor(source):
    assert_close(outputs_after(source, {"moved": SHIFT, "x": X}, pre=["cut:on=moved"])["y"], SHIFT @ WEIGHT)


def test_shapes_are_inferred_past_the_runtimes_own_operators(tmp_path):
    header = '<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>'
    graph = "g (float[n, 3] x) => (float[n, 3] y) { g = com.microsoft.Gelu(x)  t = Transpose(g)  y = Transpose(t) }"
    source = write_model(tmp_path / "model.onnx", header + graph)
    outputs = outputs_after(source, {"x": X}, post=["expose:on=t"])
    assert np.array_equal(outputs["t"], outputs["y"].T)


def test_a_shape_that_cannot_be_inferred_can_be_stated(tmp_path):
    header = '<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>'
    graph = """g (float[n, 3] x) => (float[n, 3] y) <float[3, 3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}> {
        smooth = com.microsoft.FusedMatMul(x, w)  y = Neg(smooth) }"""
    source = write_model(tmp_path / "model.onnx", header + graph)
    with pytest.raises(WorkbenchError, match="State it"):
        edited(source, post=["expose:on=smooth"])
    outputs = outputs_after(source, {"x": X}, post=["expose:on=smooth,type=float32,shape=n/3"])
    assert np.array_equal(outputs["smooth"], -outputs["y"])


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"post": ["rename:to=size"]}, "cannot use the name size"),
        ({"post": ["drop", "drop"]}, "no output"),
        ({"pre": ["drop:on=shift"]}, "The model reads shift"),
        ({"pre": ["cast:to=uint8", "drop:value=300"]}, "a type that can hold 300, but x is uint8"),
        ({"post": ["expose:on=y"]}, "an output already"),
        ({"post": ["cut:on=movd"]}, "does not have.*moved"),
    ],
)
def test_impossible_edits_are_explained(source, edits, words):
    with pytest.raises(WorkbenchError, match=words):
        edited(source, **edits)


def test_branches_that_use_the_same_names_keep_their_own_shapes(tmp_path):
    def branch(name, sizes):
        return f"""{name} () => (float total) {{
            {sizes}  zeros = ConstantOfShape(sizes)  total = ReduceSum<keepdims = 0>(zeros) }}"""

    first, second = branch("a", "sizes = Shape(x)"), branch("b", "s = Shape<end = 1>(x)  sizes = Abs(s)")
    body = f"{{ sum = If(which) <then_branch = {first}, else_branch = {second}>  h = Add(x, sum)  y = Neg(h) }}"
    source = model_at(tmp_path, 17, "g (float[2, 3] x, bool which) => (float[2, 3] y)" + body)
    assert_close(outputs_after(source, {"x": X, "which": np.array(True)}, post=["expose:on=h"])["h"], X)
    branches = onnx.load(source.with_name("edited.onnx")).graph.node[0].attribute
    zeros = [value.type.tensor_type for each in branches for value in each.g.value_info if value.name == "zeros"]
    assert [len(each.shape.dim) for each in zeros] == [2, 1]


def test_pin_fixes_a_computed_size_and_refuses_other_tensors(tmp_path):
    text = """g (int64[3] lengths) => (int64[n] steps) <int64 zero = {0}, int64 one = {1}> {
        doubled = Add(lengths, lengths)  longest = ReduceMax<keepdims = 0>(doubled)  steps = Range(zero, longest, one)
    }"""
    source = write_model(tmp_path / "m.onnx", text)
    assert outputs_after(source, {}, post=["pin:on=longest,value=4"])["steps"].tolist() == [0, 1, 2, 3]
    with pytest.raises(WorkbenchError, match="expects an inner tensor of 1 number, but doubled is"):
        inspect_model(source, post=["pin:on=doubled,value=4"])
