"""Write a decoder as text, and check that without its cache it computes its first pass."""

import numpy as np
import onnx
import onnx_ir as ir

from tests.graph.rewrites.operators import normal
from tests.support import run_on_cpu
from workbench.graph.kv_cache.detect import find_cache
from workbench.graph.kv_cache.exclude import exclude_kv_cache
from workbench.graph.kv_cache.reference import first_pass_feeds
from workbench.graph.model.naming import name_nodes

DIMS = {"batch": 2, "tokens": 5}
X = normal(2, 5, 32)


def decoder(inputs, outputs, body, *, opset=17, **weights):
    """Every decoder takes the embeddings `x` and gives `y`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    inputs = ", ".join(filter(None, ["float[batch, tokens, 32] x", inputs]))
    proto = onnx.parser.parse_model(f"{header} g ({inputs}) => (float[batch, tokens, 32] y, {outputs}) {{ {body} }}")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items())
    model = ir.from_proto(proto)
    name_nodes(model)
    return model


def check_excluded(model, **feeds):
    """Only `x` and `feeds` may remain as inputs, and only `y` as an output. Returns what was removed."""
    feeds["x"] = X
    found = find_cache(model)
    expected = run_on_cpu(model, feeds | first_pass_feeds(model, DIMS))["y"]
    assert exclude_kv_cache(model) == found
    assert {value.name for value in model.graph.inputs} == feeds.keys()
    actual = run_on_cpu(model, feeds)
    assert list(actual) == ["y"]
    np.testing.assert_allclose(actual["y"], expected, atol=1e-5)
    assert all(any(value.uses() or value.is_graph_output() for value in node.outputs) for node in model.graph)
    assert all(weight.uses() for weight in model.graph.initializers.values())
    assert find_cache(model) is None
    return found
