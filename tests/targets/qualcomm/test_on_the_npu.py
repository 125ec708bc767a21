"""What only Qualcomm's compiler and emulator show: refusals, wrong results, and half precision."""

import json

import numpy as np
import onnx_ir as ir
import pytest

from tests.graph.rewrites.operators import graph_of, normal
from tests.support import workbench
from workbench.graph.transforms.shapes import infer_shapes

# One model for all, since a compile takes seconds. Each line gives one output.
BODY = """
    per_head = SimplifiedLayerNormalization <axis = -1> (heads, gamma)
    square = Mul(large, large) mean = ReduceMean <axes = [-1]> (square) total = Add(mean, epsilon)
        root = Sqrt(total) written_out = Div(large, root)
    skip = com.microsoft.SkipLayerNormalization(large, x, gamma, gamma)
    fast_gelu = com.microsoft.FastGelu(large, gamma)
    bias_gelu = com.microsoft.BiasGelu(x, gamma)
    attention = com.microsoft.Attention <num_heads = 2, mask_filter_value = -3e38> (x, qkv, bias, mask)
    channels = Transpose <perm = [0, 2, 1]> (x) convolved, state = com.microsoft.CausalConvWithState(channels, kernel)
    seen = Cast <to = 9> (mask) flat = Flatten <axis = 2> (seen) found = Gather(flat, places) row = Reshape(found, rows)
        before = LessOrEqual(steps, limit) both = And(row, before) masked = Where(both, x, epsilon)
    half = Cast <to = 10> (mask) set = Cast <to = 9> (half) column = Reshape(set, rows)
        chosen = Where(column, x, epsilon)
    turned = Mul(queries, keys) across = Transpose <perm = [0, 1, 3, 2]> (keys) shared = MatMul(turned, across)
    embedded = Add(items, positions) batch_norm = com.microsoft.SkipLayerNormalization(embedded, items, wide, wide)
    rest = Slice(x, width, end, last) whole = Concat <axis = -1> (x, rest) joined = Neg(whole)
"""
OUTPUTS = [
    "per_head",
    "written_out",
    "skip",
    "fast_gelu",
    "bias_gelu",
    "attention",
    "convolved",
    "masked",
    "chosen",
    "shared",
    "batch_norm",
    "joined",
]


@pytest.mark.emulator
def test_every_fitted_operator_is_placed_and_right(tmp_path):
    mask = np.array([[1, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 1]], np.int32)
    feeds = {
        "x": normal(2, 6, 32),
        "large": 2000 * normal(2, 6, 32, seed=1),
        "heads": normal(1, 16, 4, 32),
        "mask": mask,
    }
    feeds |= {"queries": normal(2, 4, 16, 16), "keys": normal(2, 1, 16, 16), "items": normal(2, 16, 64)}
    weights = {"gamma": normal(32), "qkv": normal(32, 96) / 6, "bias": normal(96), "kernel": normal(32, 1, 3)}
    weights |= {"positions": normal(16, 64), "wide": normal(64)}
    numbers = {"places": np.arange(12).reshape(2, 1, 1, 6), "rows": [2, 6, 1], "steps": np.arange(32), "limit": 20}
    numbers |= {"epsilon": np.float32(1e-6), "width": [32], "end": [2**63 - 1], "last": [2]}
    model = graph_of(BODY, feeds, outputs=OUTPUTS, opset=14, **weights, **numbers)
    infer_shapes(model)
    ir.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", **feeds)
    result = workbench(
        *("compile", tmp_path / "model.onnx", "-o", tmp_path, "--target", "snapdragon-x-elite", "--json"),
        *("--require-full-npu", "--verify", "full", "--inputs", tmp_path / "inputs.npz"),
    )
    assert result.returncode == 0, result.stderr
    checks = json.loads(result.stdout)["verification"]["outputs"]
    assert [check["name"] for check in checks if check["cosine"] >= 0.9999] == OUTPUTS


@pytest.mark.emulator
def test_windowed_attention_with_a_past_compiles_and_is_right(tmp_path):
    """The CPU has no kernel for this opset, so the runtime puts the operator's definition in its place."""
    feeds = {name: normal(2, 3, size, 8, seed=ord(name[0])) for name, size in (("q", 4), ("k", 2), ("v", 2))}
    feeds |= {"keys": normal(2, 3, 8, 8), "values": normal(2, 3, 8, 8, seed=1)}
    body = """[attention] y, all_keys, all_values = Attention <is_causal = 1, left_window_size = 2>
        (q, k, v, "", keys, values) z = Tanh(y)"""
    model = graph_of(body, feeds, outputs=("z", "all_keys", "all_values"), opset=25)
    infer_shapes(model)
    ir.save(model, tmp_path / "model.onnx")
    result = workbench("compile", tmp_path / "model.onnx", "-o", tmp_path, "--json", "--verify", "full")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["repairs"], report["placement"]["nodes"]["attention"]) == ([], "npu")
