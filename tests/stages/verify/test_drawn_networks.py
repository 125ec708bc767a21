"""Whatever is shown green is right on inputs that the check never saw. WORKBENCH_TEST_NETWORKS sets how many."""

import os

import numpy as np
import pytest
from hypothesis import Phase, event, given, settings
from hypothesis import strategies as st

from tests.stages.verify.compiled import errors_in_emulator
from tests.support import run_on_cpu, write_model
from workbench import JobFailed, compile_model

ROWS, WIDTH = 6, 16
LAYERS = {
    "matmul": "{y} = MatMul({x}, w)",
    "relu": "{y} = Relu({x})",
    "tanh": "{y} = Tanh({x})",
    "gate": "{y}a = Sigmoid({x}) {y} = Mul({x}, {y}a)",
    "square": "{y} = Mul({x}, {x})",
    "scale": "{y} = Mul({x}, {k})",
    "shrink": "{y} = Div({x}, {k})",
    "shift and back": "{y}a = Add({x}, {k}) {y}b = Abs({y}a) {y}c = Abs({k}) {y} = Sub({y}b, {y}c)",
    "sine": "{y} = Sin({x})",
    "running sum": "{y} = CumSum({x}, last)",
    "softmax": "{y} = Softmax({x})",
    "layer norm": "{y} = LayerNormalization({x}, gain)",
    "norm by hand": "{y}a = Mul({x}, {x}) {y}b = ReduceMean<axes = [-1]>({y}a) {y}c = Add({y}b, epsilon)"
    " {y}d = Sqrt({y}c) {y} = Div({x}, {y}d)",
    "log of size": "{y}a = Abs({x}) {y}b = Add({y}a, one) {y} = Log({y}b)",
    "residual": "{y}a = MatMul({x}, w) {y} = Add({x}, {y}a)",
    "masked softmax": "{y}m = Cast<to = 1>(mask) {y}a = Sub(one, {y}m) {y}b = Mul({y}a, lowest) {y}c = Add({x}, {y}b)"
    " {y} = Softmax({y}c)",
    "masked log-softmax": "{y}m = Cast<to = 1>(mask) {y}a = Sub(one, {y}m) {y}b = Mul({y}a, lowest)"
    " {y}c = Add({x}, {y}b) {y}d = LogSoftmax({y}c) {y} = Mul({y}d, {y}m)",
    "embedding": "{y}a = Gather(table, ids) {y} = Add({x}, {y}a)",
    "hashed embedding": "{y}a = Mod(key, rows) {y}b = Gather(table, {y}a) {y} = Add({x}, {y}b)",
    "sinusoid": "{y}a = Cast<to = 1>(offset) {y}b = Mul({y}a, frequencies) {y}c = Cos({y}b) {y} = Add({x}, {y}c)",
    "frames": "{y}a = Cast<to = 1>(offset) {y}b = Div({y}a, hop) {y}c = Floor({y}b) {y}d = Cast<to = 7>({y}c)"
    " {y}e = Mod({y}d, rows) {y}f = Gather(table, {y}e) {y} = Add({x}, {y}f)",
}
INPUTS = {"mask": f"int64[1, {WIDTH}]", "ids": f"int64[{ROWS}]", "key": f"int64[{ROWS}]", "offset": "int64[1]"}
CONSTANTS = st.sampled_from([-3000.0, -2.0, 0.01, 7.0, 255.0, 1000.0, 32768.0])
NETWORKS = st.lists(st.tuples(st.sampled_from(sorted(LAYERS)), CONSTANTS), min_size=3, max_size=8)


def write_network(path, layers, random):
    lines = [LAYERS[name].format(x=f"v{n}", y=f"v{n + 1}", k=f"k{n}") for n, (name, _) in enumerate(layers)]
    body = " ".join([*lines, f"y = MatMul(v{len(layers)}, w)"])
    table = random.standard_normal((50, WIDTH), np.float32)
    table[random.integers(50)] *= random.choice([1, 400])
    weights = {f"k{n}": np.float32(constant) for n, (_, constant) in enumerate(layers)} | {
        "w": random.standard_normal((WIDTH, WIDTH), np.float32) / 4,
        "table": table,
        "gain": np.ones(WIDTH, np.float32),
        "frequencies": np.geomspace(1, 1e-3, WIDTH, dtype=np.float32),
        **{name: np.float32(each) for name, each in {"one": 1, "lowest": -1e9, "epsilon": 1e-5, "hop": 3}.items()},
        "last": np.int64(-1),
        "rows": np.int64(50),
    }
    words = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    inputs = [f"float[{ROWS}, {WIDTH}] v0", *(f"{kind} {name}" for name, kind in INPUTS.items() if name in words)]
    text = (
        f'<ir_version: 10, opset_import: ["": 17]> g ({", ".join(inputs)}) => (float[{ROWS}, {WIDTH}] y) {{ {body} }}'
    )
    write_model(path, text, **{name: np.asarray(each) for name, each in weights.items() if name in words})
    return words


def fresh_inputs(words, random):
    feeds = {
        "v0": (random.standard_normal((ROWS, WIDTH)) * random.uniform(0.3, 1.5)).astype(np.float32),
        "mask": (np.arange(WIDTH) < random.integers(4, WIDTH + 1)).astype(np.int64)[None],
        "ids": random.integers(0, 50, ROWS),
        "key": random.integers(0, 2 ** random.choice([10, 20, 45]), ROWS),
        "offset": random.integers(0, 20_000, 1),
    }
    return {name: each for name, each in feeds.items() if name in words}


@pytest.mark.emulator
@settings(max_examples=int(os.environ.get("WORKBENCH_TEST_NETWORKS", 8)), phases=[Phase.generate])
@given(NETWORKS, st.integers(0, 2**16))
def test_a_green_result_is_right_on_fresh_inputs(tmp_path_factory, layers, seed):
    folder, random = tmp_path_factory.mktemp("network"), np.random.default_rng(seed)
    words = write_network(source := folder / "m.onnx", layers, random)
    try:
        report = compile_model(source, folder)
    except JobFailed as failure:
        assert failure.report.verification.status == "failed" or not failure.report.placement.partitions
        event("failed")
        return
    event(report.verification.status + (", after a repair" if report.repairs else ""))
    if report.verification.status == "passed":
        inputs = [fresh_inputs(words, random) for _ in range(4)]
        defined = [feeds for feeds in inputs if np.isfinite(run_on_cpu(source, feeds)["y"]).all()]
        assert max(errors_in_emulator(report, source, defined), default=0) < 0.1
