import numpy as np
import onnx
import onnx_ir as ir
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.graph.steps.models import assert_close, numbers, softmax
from tests.support import run_on_cpu
from workbench.api import edit_model, inspect_model
from workbench.base.errors import WorkbenchError
from workbench.graph.model.creating import Node, create_model
from workbench.graph.model.text import TextError, parse_model

X, WEIGHT = numbers(2, 64), numbers(64, 200, seed=1) / 8
INPUTS = {"x": ("float32", ["batch", 64])}
TEXT = """# A comment
double (float[n, 2] x) => (float[n, 2] y)
<float[2] two = {2, 2}>
{
    a = Mul(x, two)
    y = Relu(a)
}
"""


def projection(weight):
    return create_model([Node("MatMul", ["x", "w"], "y")], INPUTS, ["y"], {"w": weight})


def test_a_created_model_is_standard_and_computes_what_numpy_does(tmp_path):
    nodes = [
        Node("Gemm", ["x", "w", ""], "a", alpha=2),
        Node("Reshape", ["a", "shape"], "b"),
        Node("Mul", ["b", "half"], "c"),
        Node("Softmax", "c", "y", axis=1),
    ]
    model = create_model(nodes, INPUTS, ["y"], {"w": WEIGHT, "shape": [0, 50, 4], "half": 0.5})
    assert inspect_model(model).outputs[0].shape == ("batch", 50, 4)
    edit_model(model, tmp_path / "made.onnx")
    onnx.checker.check_model(tmp_path / "made.onnx", full_check=True)
    assert_close(run_on_cpu(tmp_path / "made.onnx", {"x": X})["y"], softmax((X @ WEIGHT).reshape(2, 50, 4), 1))


def test_steps_leave_a_created_model_as_it_was():
    model = projection(WEIGHT)
    assert inspect_model(model, pre=["cast:to=int8"], post=["topk"], dims={"batch": 3}).outputs[0].shape == (3, 5)
    assert inspect_model(model).outputs[0].shape == ("batch", 200)
    assert_close(run_on_cpu(model, {"x": X})["y"], X @ WEIGHT)


def test_a_large_array_is_not_copied():
    assert np.shares_memory(projection(WEIGHT).graph.initializers["w"].const_value.numpy(), WEIGHT)


def test_a_memory_mapped_slice_stays_in_its_file(tmp_path):
    np.save(tmp_path / "weights.npy", np.stack([0 * WEIGHT, WEIGHT]))
    model = projection(np.load(tmp_path / "weights.npy", mmap_mode="r")[1])
    assert isinstance(model.graph.initializers["w"].const_value, ir.ExternalTensor)
    assert_close(run_on_cpu(model, {"x": X})["y"], X @ WEIGHT)


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda a: a.astype(">f4"), lambda a: a.repeat(2, 1)[:, ::2]])
def test_any_memory_layout_gives_the_same_model(tmp_path, layout):
    edit_model(projection(layout(WEIGHT)), tmp_path / "made.onnx")
    assert_close(run_on_cpu(tmp_path / "made.onnx", {"x": X})["y"], X @ WEIGHT)


@pytest.mark.parametrize(
    ("node", "inputs", "words"),
    [
        (Node("Relo", "x", "y"), INPUTS, "no operator Relo"),
        (Node("Relu", "z", "y"), INPUTS, "reads z, which is not defined"),
        (Node("Relu", "x", "z"), INPUTS, "No node computes the output y"),
        (Node("Relu", "x", "x"), INPUTS, "x is defined twice"),
        (Node("MatMul", ["w", "x"], "y"), {"x": ("float32", [3, 64])}, "MatMul: Incompatible dimensions"),
        (Node("MatMul", ["x", "w"], "y"), {"x": ("int32", [3, 64])}, "inconsistent type"),
        (Node("Softmax", "x", "y", axis="last"), INPUTS, "attribute axis of Softmax"),
        (Node("Relu", "x", "y", slope=1), INPUTS, "slope"),
        (Node("Relu", "x", "y"), {"x": ("real", [1])}, "not a valid type for x"),
        (Node("com.microsoft.Gelu", "x", "y"), INPUTS, "type or shape of y is not known"),
    ],
)
def test_mistakes_in_python_are_explained(node, inputs, words):
    with pytest.raises(WorkbenchError, match=words):
        create_model([node], inputs, ["y"], {"w": WEIGHT})


@pytest.mark.parametrize(
    ("name", "encoding", "newline"), [("a.onnxtxt", "utf-8", "\n"), ("é b.ONNXTXT", "utf-8-sig", "\r\n")]
)
def test_a_text_file_opens_like_any_model(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(TEXT, encoding, newline=newline)
    assert inspect_model(tmp_path / name).operators == {"Mul": 1, "Relu": 1}
    edit_model(tmp_path / name, tmp_path / "made.onnx")
    assert run_on_cpu(tmp_path / "made.onnx", {"x": np.float32([[1, -1]])})["y"].tolist() == [[2, 0]]


def test_a_folder_stands_for_its_text_model_only_if_it_has_no_other(tmp_path):
    (tmp_path / "double.onnxtxt").write_text(TEXT)
    assert inspect_model(tmp_path).nodes == 2
    edit_model(projection(WEIGHT), tmp_path / "model.onnx")
    assert inspect_model(tmp_path).operators == {"MatMul": 1}


def test_text_in_another_encoding_is_named(tmp_path):
    (tmp_path / "a.onnxtxt").write_text(TEXT, "utf-16")
    with pytest.raises(WorkbenchError, match="not UTF-8"):
        inspect_model(tmp_path / "a.onnxtxt")


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("Mul(x, two)", "Mul(x two)", 5, "Expected"),
        ("Relu", "relu", 6, "no operator relu"),
        ("Relu(a)", "Relu(b)", 6, "reads b"),
        ("Relu(a)", "Relu(a, a)", 6, "Relu"),
        ("Relu(a)", "Relu<slope = 1>(a)", 6, "slope"),
        ("y = Relu", "a = Relu", 6, "'a'"),
        ("float[2] two = {2, 2}", "float[3] two = {2, 2, 2}", 5, "Incompatible dimensions"),
        ("{2, 2}", "{2}", 3, "two"),
        ("{2, 2}", "{2, 2, 2}", 3, "two"),
        ("float[n, 2] y", "float[n, 3] y", 6, "differ"),
        ("a)\n}", "a)\n", 6, "Expected|expected"),
    ],
)
def test_a_mistake_in_text_is_found_on_its_line(old, new, line, words):
    with pytest.raises(TextError, match=words) as caught:
        parse_model(TEXT.replace(old, new))
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("text", "words"), [("g (" + "seq(" * 10**5, "nest deeper"), (" " * 2**23, "limit")], ids=["deep", "long"]
)
def test_text_past_a_limit_is_refused(text, words):
    with pytest.raises(TextError, match=words):
        parse_model(text)


@settings(max_examples=300)
@given(st.integers(0, len(TEXT)), st.integers(0, 6), st.text('(){}<>[]=,.:"#-\n\\ 019aex_é\0', max_size=4))
def test_mistyped_text_gives_a_model_or_a_line(start, length, typed):
    text = TEXT[:start] + typed + TEXT[start + length :]
    try:
        model = parse_model(text)
    except TextError as error:
        assert 1 <= error.line <= text.count("\n") + 1
    else:
        assert inspect_model(model).outputs
