import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.graph.steps.models import edited, model_at, numbers
from tests.support import ROOT, workbench
from workbench.api import compile_model
from workbench.base.errors import UsageError, WorkbenchError
from workbench.graph.steps.catalogue import KINDS, read_step
from workbench.graph.steps.parameters import parameters_of
from workbench.graph.steps.spec import Step
from workbench.graph.steps.syntax import format_spec, parse_spec

WORDS = ["0", "1", "-1", "2", "3/4", "1e99", "nan", "9" * 19, "0.5", "x", "y", "h", "mask", "none", "int8", "bool", "*"]


@st.composite
def plausible_steps(draw):
    kind = draw(st.sampled_from(list(KINDS.values())))
    keys = [each.key for each in parameters_of(kind) if each.required or draw(st.integers(0, 3)) == 3]
    spec = format_spec(kind.name, {key: draw(st.sampled_from(WORDS)) for key in keys})
    return Step(draw(st.sampled_from(kind.sides)), spec)


def test_case_spaces_and_underscores_do_not_matter():
    assert read_step(Step("pre", " Image: Model_Order = BGR , mean = 1 / 2 / 3,")) == KINDS["image"](
        model_order="bgr", mean=(1, 2, 3)
    )


@pytest.mark.parametrize(
    ("side", "spec", "words"),
    [
        ("post", "sofmax", "Did you mean softmax?"),
        ("post", "", "no step called ''"),
        ("post", "image", "Use --pre image"),
        ("post", "topk:n=3", "no parameter n. It takes k, axis, on"),
        ("post", "topk:k=0", "k cannot be '0'. Give a whole number from 1"),
        ("post", "topk:k=2.5", "k cannot be '2.5'"),
        ("post", "topk:5", "Write NAME:KEY=VALUE"),
        ("post", "topk:k=1,k=2", "given k twice"),
        ("post", "select", "needs its parameter columns"),
        ("post", "cast:to=real", "one of"),
        ("post", "drop:value=1", "Only an input"),
        ("pre", "image:mean=0.4,0.5", "Lists use /"),
        ("pre", "image:std=1/0/1", "numbers above 0"),
        ("pre", "image:scale=inf", "scale cannot be"),
    ],
)
def test_a_malformed_step_is_wrong_usage_before_any_file_is_touched(tmp_path, side, spec, words):
    with pytest.raises(UsageError) as caught:
        compile_model(tmp_path / "absent.onnx", tmp_path / "out", **{side: [spec]})
    assert words in str(caught.value)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["edit", "compile"])
def test_the_command_line_exits_with_2_for_a_malformed_step(tmp_path, command):
    result = workbench(command, "absent.onnx", "-o", "out", "--post", "topk:k=many", cwd=tmp_path)
    assert (result.returncode, "k cannot be 'many'" in result.stderr) == (2, True)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(["on", "to", "mask"]), st.text(" ,='\":/a\n") | st.text() | st.just("a.onnx")))
def test_any_value_survives_being_written_and_read(values):
    spec = format_spec("rename", values)
    assert parse_spec(spec) == ("rename", values)
    assert not Step("post", spec).is_file


@settings(max_examples=400)
@given(plausible_steps(), st.integers(0, 40), st.text(",:='\"/ -\n0é", max_size=3) | st.text(max_size=3))
def test_any_text_is_a_step_or_a_usage_error(step, place, noise):
    try:
        typed = read_step(Step(step.side, step.spec[:place] + noise + step.spec[place:]))
    except UsageError as error:
        assert error.message and error.advice
    else:
        assert step.side in typed.sides


@settings(max_examples=200)
@given(st.lists(plausible_steps(), min_size=1, max_size=2), st.sampled_from([9, 21]), st.sampled_from(["t", "t, 4"]))
def test_any_steps_give_a_valid_model_or_an_explanation(tmp_path_factory, steps, opset, middle):
    tensor = f"float[n, {middle}, 3]"
    graph = f"g ({tensor} x, int64[n, t] mask) => ({tensor} y) {{ h = Relu(x)  y = MatMul(h, w) }}"
    source = model_at(tmp_path_factory.getbasetemp() / "fuzz", opset, graph, w=numbers(3, 3))
    try:
        edited(source, **{side: [step.spec for step in steps if step.side == side] for side in ("pre", "post")})
    except WorkbenchError as error:
        assert error.message and error.advice


def test_the_help_and_the_manual_name_every_step_and_parameter():
    printed, manual = workbench("steps").stdout, (ROOT / "docs" / "editing.md").read_text("utf-8")
    for kind in KINDS.values():
        assert f"\n{kind.name} (--" in printed and f"`{kind.name}`" in manual
        for parameter in parameters_of(kind):
            assert f" {parameter.key}" in printed and f"`{parameter.key}" in manual


def test_steps_are_checked_and_shown_without_loading_onnx():
    code = """if True:
        import sys
        from workbench.graph.transforms.edits import steps_of
        steps_of([], [])
        assert "workbench.graph.steps.catalogue" not in sys.modules
        steps_of(["image"], ["topk"])
        import workbench.ui.edit.tab
        assert not {"onnx", "numpy"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
