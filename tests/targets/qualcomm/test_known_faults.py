"""Operators that Qualcomm's compiler gets wrong, over drawn attributes and sizes, in the emulator."""

import numpy as np
import onnx_ir as ir
import pytest

import workbench as api
from tests.graph.rewrites.operators import graph_of, normal
from tests.support import run_on_cpu, write_model

_FORMS = 10


def pool(pick, op):
    kernel = [pick(2, 3, 4), pick(2, 3)]
    placing = pick(
        f"pads = {[pick(*range(size)) for size in kernel * 2]}", 'auto_pad = "SAME_UPPER"', 'auto_pad = "SAME_LOWER"'
    )
    counts_padding, ceil_mode = pick(0, 1), pick(0, 1)
    more = ""
    if op == "AveragePool":
        more += f", count_include_pad = {counts_padding}"
    if "auto" not in placing:
        more += f", ceil_mode = {ceil_mode}"
    return f"{op} <kernel_shape = {kernel}, strides = {[pick(1, 2), 2]}, {placing}{more}> (x)", []


def pad(pick):
    return f'Pad <mode = "{pick("edge", "reflect", "wrap")}"> (x, {{}})', [np.array([0, 0, pick(0, 3), pick(1, 2)] * 2)]


def resize(pick):
    mode = pick(
        '"linear"',
        '"cubic"',
        *(f'"nearest", nearest_mode = "{each}"' for each in ("floor", "ceil", "round_prefer_floor")),
    )
    transform = pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    scales = np.array([1, 1, pick(0.6, 1.5, 2), pick(0.75, 1.25, 3)], np.float32)
    return f'Resize <mode = {mode}, coordinate_transformation_mode = "{transform}"> (x, "", {{}})', [scales]


def conv_transpose(pick):
    settings = f"strides = [2, 2], output_padding = {[pick(0, 1), 1]}, dilations = {[pick(1, 2), 1]}"
    settings += f", pads = {[pick(0, 1)] * 4}"
    return f"ConvTranspose <{settings}> (x, {{}})", [normal(4, 2, 3, pick(2, 3))]


def grid_sample(pick):
    settings = f'mode = "{pick("nearest", "linear")}", padding_mode = "{pick("zeros", "border")}"'
    settings += f", align_corners = {pick(0, 1)}"
    return f"GridSample <{settings}> (x, {{}})", [
        np.array([-1.07, -0.57, 0.07, 0.43, 0.93, 0.31], "f").reshape(1, 1, 3, 2)
    ]


DRAWN = {
    "AveragePool": lambda pick: pool(pick, "AveragePool"),
    "MaxPool": lambda pick: pool(pick, "MaxPool"),
    "Pad": pad,
    "Resize": resize,
    "ConvTranspose": conv_transpose,
    "GridSample": grid_sample,
}


@pytest.mark.emulator
@pytest.mark.parametrize("op", DRAWN)
def test_every_drawn_form_is_right(tmp_path, op):
    random = np.random.default_rng(list(op.encode()))

    def pick(*choices):
        return choices[random.integers(len(choices))]

    feeds, weights, lines = {}, {}, []
    for number in range(_FORMS):
        feeds[f"x{number}"] = normal(1, 4, pick(7, 8, 11), pick(6, 9))
        call, arrays = DRAWN[op](pick)
        weights |= {f"w{number}": array for array in arrays}
        lines.append(f"y{number} = " + call.replace("(x", f"(x{number}").replace("{}", f"w{number}"))
    model = graph_of("\n".join(lines), feeds, outputs=[f"y{number}" for number in range(_FORMS)], opset=20, **weights)
    for value, array in zip(model.graph.outputs, run_on_cpu(model, feeds).values(), strict=True):
        value.dtype, value.shape = ir.DataType.FLOAT, ir.Shape(array.shape)
    report = api.compile_model(ir.to_proto(model), tmp_path, verify="full", repair=False, max_error=0.01, handoff=False)
    assert report.placement.cpu_nodes == 0


@pytest.mark.emulator
def test_attention_gives_its_weights_on_the_npu_even_for_a_query_that_sees_nothing(tmp_path):
    source = write_model(
        tmp_path / "m.onnx",
        """<ir_version: 13, opset_import: ["": 25]>
        g (float[1,2,4,8] x, bool[1,1,4,4] mask) => (float[1,2,4,8] y, float[1,2,4,4] weights) {
            y, "", "", weights = Attention <is_causal = 1, left_window_size = 2, qk_matmul_output_mode = 3>
                (x, x, x, mask)
        }""",
    )
    samples = tmp_path / "s.npz"
    np.savez(samples, x=normal(1, 2, 4, 8), mask=~np.eye(4, dtype=bool)[None, None])
    report = api.compile_model(source, tmp_path / "out", samples=samples)
    assert (report.placement.cpu_nodes, len(report.repairs)) == (0, 0)
    assert [each.max_abs_diff < 0.02 for each in report.verification.outputs] == [True, True]
