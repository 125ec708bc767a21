"""Tables of labels survive a compile."""

import numpy as np
import onnx
import pytest

import workbench as api
from tests.support import run_on_cpu, write_model

LABEL = "y = Tanh(x) i = ArgMax<axis=1, keepdims=0>(y)"
LONG = "a label that is too long to be held inside a C++ string"
MODELS = {
    "initializer": f'<string[3] names = {{"a", "é模", "{LONG}"}}> {{ {LABEL} t = Gather(names, i) }}',
    "constant": f'{{ names = Constant<value_strings = ["a", "é模", "{LONG}"]>() {LABEL} t = Gather(names, i) }}',
    "folded": f"""<string[2] first = {{"a", "é模"}}, string[1] last = {{"{LONG}"}}>
        {{ names = Concat<axis=0>(first, last) {LABEL} t = Gather(names, i) }}""",
    "branches": f"""<float limit = {{0.5}}> {{ {LABEL} top = ReduceMax<keepdims=0>(y) sure = Greater(top, limit)
        t = If(sure) <
            then_branch = a () => (string[1] s) <string[3] names = {{"a", "é模", "{LONG}"}}> {{ s = Gather(names, i) }},
            else_branch = b () => (string[1] s) <string[3] names = {{"?", "??", "???"}}> {{ s = Gather(names, i) }}
        > }}""",
}


def labelling(path, form):
    return write_model(path, f"g (float[1, 3] x) => (string[1] t) {MODELS[form]}")


@pytest.mark.parametrize("weights", ["auto", "external"])
@pytest.mark.parametrize("form", MODELS)
def test_the_cpu_target_gives_the_same_labels(tmp_path, out, form, weights):
    report = api.compile_model(labelling(tmp_path / "m.onnx", form), out, target="cpu", weights=weights)
    labels = [run_on_cpu(report.output, {"x": row[None]})["t"][0] for row in np.eye(3, dtype=np.float32)]
    assert labels == ["a", "é模", LONG]


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("form", "target"), [*((each, "snapdragon-x-elite") for each in MODELS), ("folded", "snapdragon-x")]
)
def test_an_npu_target_keeps_the_labels_and_passes_its_check(tmp_path, out, form, target):
    report = api.compile_model(labelling(tmp_path / "m.onnx", form), out, target=target)
    assert (report.verification.status, report.verification.method, report.repairs) == ("passed", "outputs", [])
    assert report.placement.partitions == 1
    assert LONG.encode() in onnx.load(report.output).SerializeToString()
    assert api.check_output(report.output).status == "passed"
