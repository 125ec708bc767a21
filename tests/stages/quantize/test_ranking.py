"""Ranking keeps to the time that it is given."""

import numpy as np

from tests.graph.rewrites.operators import normal
from tests.support import write_model
from workbench.plans.sources import source_of
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.stages.prepare import prepare
from workbench.stages.quantize.ranking import rank_layers
from workbench.stages.quantize.stage import _begin
from workbench.targets.registry import TARGETS


def test_without_time_for_each_layer_neighbours_are_ranked_together(tmp_path):
    layers = " ".join(f"[layer{n}] x{n + 1} = MatMul(x{n}, w{n})" for n in range(40))
    weights = {f"w{n}": np.linalg.qr(normal(8, 8, seed=n))[0] for n in range(40)}
    weights["w4"][0, 0] = 300  # it leaves its column no digits
    weights["w5"][0] = 0
    model = write_model(tmp_path / "m.onnx", f"g (float[1, 8] x0) => (float[1, 8] x40) {{ {layers} }}", **weights)
    np.savez(tmp_path / "samples.npz", x0=normal(12, 8))
    request = Request.of(source=str(model), samples=str(tmp_path / "samples.npz"), quantize="w8a8")
    with open_context() as context:
        prepared = prepare(source_of(model), request.edits, ())
        search, _ = _begin(context, prepared, request.quantization, request.data, TARGETS["cpu"])
        ranking = rank_layers(context, search.quantizer, search.guard, 8, seconds=0)
    assert (len(ranking), len(set(ranking.values()))) == (40, 32)
    assert {layer.node.name for layer in list(ranking)[:2]} == {"layer4", "layer5"}
