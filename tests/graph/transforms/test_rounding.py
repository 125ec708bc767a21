import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support import run_on_cpu, write_model
from workbench.graph.model.loading import load_model
from workbench.graph.number_formats import BFLOAT16, HALF
from workbench.graph.transforms.rounding import with_rounding

NEGATE = "g (float[n] x) => (float[n] y) { [negate] y = Neg(x) }"
SQUARE_AND_ROOT = "[square] a = Mul(x, x)  [root] y = Sqrt(a)"
LARGE = np.array([300, 2], np.float32)


def simulated(path, feeds, number_format=HALF, on_cpu=()):
    return run_on_cpu(with_rounding(load_model(path), number_format, lambda node: node.name in on_cpu).model, feeds)


@pytest.mark.parametrize(("number_format", "dtype"), [(HALF, np.float16), (BFLOAT16, ml_dtypes.bfloat16)])
@given(arrays(np.float32, 16, elements=st.floats(-60_000, 60_000, width=32, allow_subnormal=False)))
def test_values_are_as_near_as_the_format_holds_them(tmp_path_factory, number_format, dtype, x):
    y = simulated(write_model(tmp_path_factory.mktemp("m") / "m.onnx", NEGATE), {"x": x}, number_format)["y"]
    assert (y == y.astype(dtype).astype(np.float32)).all()
    assert (np.abs(y + x) <= np.abs(x - x.astype(dtype).astype(np.float32))).all()


@pytest.mark.parametrize("opset", [7, 10, 21])
def test_half_precision_saturates_and_bfloat16_does_not(tmp_path, opset):
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    path = write_model(tmp_path / "m.onnx", f"{header} g (float[2] x) => (float[2] y) {{ {SQUARE_AND_ROOT} }}")
    assert simulated(path, {"x": LARGE})["y"].tolist() == [255.875, 2]
    assert simulated(path, {"x": LARGE}, BFLOAT16)["y"].tolist() == [300, 2]


def test_a_tensor_is_exact_only_between_two_nodes_on_the_cpu(tmp_path):
    path = write_model(tmp_path / "m.onnx", f"g (float[2] x) => (float[2] y) {{ {SQUARE_AND_ROOT} }}")
    switchable = with_rounding(load_model(path), HALF, lambda _: False, switchable=True)
    for on_cpu, is_exact in ((["square"], False), (["root"], False), (["square", "root"], True)):
        assert (simulated(path, {"x": LARGE}, on_cpu=on_cpu)["y"][0] == 300) == is_exact
        assert (run_on_cpu(switchable.model, {"x": LARGE} | switchable.switches(on_cpu))["y"][0] == 300) == is_exact


def test_branches_are_rounded_too(tmp_path):
    text = f"""g (float[2] x, bool c) => (float[2] z) {{
        z = If(c)<then_branch = t () => (float[2] y) {{ {SQUARE_AND_ROOT} }},
                  else_branch = e () => (float[2] same) {{ same = Identity(x) }}>
    }}"""
    assert simulated(write_model(tmp_path / "m.onnx", text), {"x": LARGE, "c": np.array(True)})["z"][0] < 256


def test_a_float16_model_is_rounded_although_the_cpu_computes_it_in_float32(tmp_path):
    path = write_model(tmp_path / "m.onnx", f"g (float16[2] x) => (float16[2] y) {{ {SQUARE_AND_ROOT} }}")
    assert simulated(path, {"x": LARGE.astype(np.float16)})["y"][0] < 256


def test_integers_wrap_at_32_bits_but_settings_stay(tmp_path):
    text = """g (int64[3] x, float[1, 1, 3] f) => (int64[2] y, float[1, 1, n] z)
        <int64[1] start = {1}, int64[1] end = {9223372036854775807}, float[3] scales = {1, 1, 1.66667}> {
        y = Slice(x, start, end)  z = Resize(f, , scales)
    }"""
    feeds = {"x": np.array([0, 2**32 + 5, -7]), "f": np.ones((1, 1, 3), np.float32)}
    found = simulated(write_model(tmp_path / "m.onnx", text), feeds)
    assert (found["y"].tolist(), found["z"].shape) == ([5, -7], (1, 1, 5))
