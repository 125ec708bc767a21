"""Which candidate --quantize auto takes, and quantizing again with some nodes left in float."""

import json

import numpy as np
import onnx
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.support import workbench, write_model
from workbench.graph.model.summary import weight_bytes
from workbench.plans.sources import source_of
from workbench.records.report.latency import Estimate
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.stages.prepare import prepare
from workbench.stages.quantize.stage import quantize
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS


def two_products(folder, between="b = Tanh(a)", **constants):
    text = f"""g (float[1, 64] x) => (float[1, 64] embedding) {{
        [first] a = MatMul(x, u) {between} [second] embedding = MatMul(b, v)
    }}"""
    np.savez(folder / "samples.npz", x=normal(30, 64))
    u, v = (normal(64, 64, seed=seed) / 8 for seed in (1, 2))
    return write_model(folder / "m.onnx", text, u=u, v=v, **constants), folder / "samples.npz"


@pytest.fixture
def quantized(tmp_path):
    """Runs the stage alone. `timing` gives a candidate's latency and size."""
    model, samples = two_products(tmp_path)

    def run(timing=lambda _: None, **options):
        request = Request.of(source=str(model), samples=str(samples), **options)
        prepared = prepare(source_of(model), request.edits, ())
        return quantize(context, prepared, request.quantization, request.data, TargetChoice(TARGETS["cpu"]), timing)

    run.events = []
    with open_context(run.events.append) as context:
        run.notes = context.notes
        yield run


def larger_is_faster(model):
    size = weight_bytes(model)
    return Estimate(1 / size, 1 / size, 1 / size), size


def quantized_products(model):
    products = (node for node in model.graph if node.op_type == "MatMul")
    return {node.name for node in products if not node.inputs[1].is_initializer()}


def chosen_bytes(record):
    [chosen] = [each for each in record.candidates if each.chosen]
    assert chosen.scheme == record.scheme
    return chosen.bytes


@pytest.mark.parametrize(("prefer", "pick"), [("speed", max), ("size", min)])
def test_prefer_decides_where_the_fastest_is_the_largest(quantized, prefer, pick):
    record = quantized(larger_is_faster, quantize="auto", prefer=prefer).record
    assert all(each.passes for each in record.candidates)
    assert chosen_bytes(record) == pick(each.bytes for each in record.candidates)
    assert (record.scheme == "float") == (prefer == "speed")


def test_progress_counts_the_candidates_that_are_timed(quantized):
    count = len(quantized(larger_is_faster, quantize="auto").record.candidates)
    assert f"candidate {count} of {count}" in [getattr(each, "detail", "") for each in quantized.events]


def test_without_a_latency_speed_gives_way_to_size_with_a_note(quantized):
    record = quantized(quantize="auto", prefer="speed").record
    assert chosen_bytes(record) == min(each.bytes for each in record.candidates)
    assert any("the smallest candidate was taken" in note for note in quantized.notes)


def test_prefer_size_takes_the_smallest_candidate_that_passes_the_guard(tmp_path, out):
    model, samples = two_products(tmp_path)
    options = ["--target=cpu", "--verify=none", "--quantize=auto", "--prefer=size", "--json"]
    result = workbench("compile", model, "-o", out, "--samples", samples, *options)
    assert result.returncode == 0, result.stderr
    candidates = json.loads(result.stdout)["quantization"]["candidates"]
    [chosen] = [each for each in candidates if each["chosen"]]
    assert chosen["bytes"] == min(each["bytes"] for each in candidates if each["passes"])
    assert chosen["scheme"] != "float"


def test_keeping_float_leaves_only_those_nodes_unquantized(quantized):
    whole = quantized(quantize="w8a8")
    assert quantized_products(whole.prepared.model) == {"first", "second"}
    assert whole.keeping_float({"no such node"}) is None
    partly = whole.keeping_float({"first"})
    assert quantized_products(partly.prepared.model) == {"second"}
    assert (partly.record.scheme, partly.record.passed) == ("w8a8", True)
    assert chosen_bytes(partly.record) > chosen_bytes(whole.record)
    assert len(partly.record.candidates) == 1
    assert partly.keeping_float({"first"}) is None


def test_keeping_float_changes_nothing_where_float_was_chosen(quantized):
    assert quantized(larger_is_faster, quantize="auto").keeping_float({"first"}) is None


def test_a_job_leaves_in_float_what_the_npu_refuses(tmp_path, out):
    """It takes no tensor of six dimensions."""
    between = "d = Reshape(a, six) t = Tanh(d) [refused] s = Softmax<axis = 2>(t) e = Tanh(s) b = Reshape(e, flat)"
    model, samples = two_products(tmp_path, between, six=np.int64([2] * 6), flat=np.int64([1, 64]))
    report = api.compile_model(model, out, samples=samples, quantize="w8a16", fit=False, verify="none")
    assert (report.quantization.scheme, report.placement.nodes["refused"]) == ("w8a16", "cpu")
    nodes = onnx.load(report.output).graph.node
    [softmax] = [node for node in nodes if node.op_type == "Softmax"]
    assert [node.op_type for node in nodes if softmax.output[0] in node.input] == ["Tanh"]
    assert [node.op_type for node in nodes if softmax.input[0] in node.output] == ["Tanh"]
